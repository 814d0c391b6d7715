/* What a job has or will have for a span of time, and an index of those by node and by gauge. */
#pragma once

#include "lib/policy/policy.h"
#include "lib/sched/place/place.h"

/* Jobs with no time limit are taken to end after this, the oldest first. */
#define FAR (INT64_C(1) << 56)

/* A gauge adds up what several jobs use of one thing: a licence, or whatever a limit counts. */
struct draw {
    uint32_t gauge;
    double amount, most;
    const struct cap *cap; /* NULL for a licence */
};

enum tenure {
    TENURE_HELD,     /* by a job that has started */
    TENURE_BOOKED,   /* for a job that waits, against the jobs behind it */
    TENURE_CLAIMED,  /* for a job that has preempted others, against all */
    TENURE_RESERVED, /* by a reservation */
};

struct holding {
    int64_t start, end; /* the second may be NEVER */
    /* The scheduler's. */
    enum tenure tenure;
    bool marked; /* as a victim, while those are being chosen */
    struct sched_job *job;
    size_t rank;         /* counts the waiting jobs that come before a booking */
    uint64_t planned_in; /* the pass that last entered a booking */

    const struct standing *standing; /* or NULL */
    const struct reserve *reserve;   /* that it is, or runs in; or NULL */
    uint32_t job_id;
    bool lends_cpus;  /* to any job, while an administrator has it suspended */
    bool yields_cpus; /* to those that may preempt it, while it is suspended for one of them */
    bool doomed;      /* it has been preempted, and ends when its grace does */
    bool backfilled;
    const struct shape *shape; /* that it started under; valid only while the caller holds that shape */
    struct placement placement;
    struct license_want licenses[MOST_LICENSE_KINDS];

    /* The scheduler's too, but needed less often. */
    size_t index;
    VEC(struct draw) draws;
};

/* For planning: never before now, and FAR or more for a running job with no time limit. */
static inline int64_t holding_end(const struct holding *holding, int64_t now)
{
    return holding->end == NEVER && holding->tenure == TENURE_HELD ? FAR + holding->job_id : MAX(holding->end, now);
}

void holding_done(struct holding *holding);
/* With a placement of its own. */
struct holding holding_copy(const struct holding *holding);
/* What the part keeps from other jobs just now. */
struct pool holding_withheld(const struct holding *holding, const struct part *part);
/* 0 if it draws nothing on the gauge. */
double holding_drawn(const struct holding *holding, uint32_t gauge);
void holding_list_tres(const struct holding *holding, const struct cluster *cluster, struct tres_list *list);

struct holdings {
    struct holding **items;
    size_t count, room;
};

void holdings_done(struct holdings *holdings);

struct tenant {
    struct holding *holding;
    const struct part *part;
    /* Kept at hand; the end is as for planning. */
    uint64_t gpus;
    int64_t start, end;
    uint32_t cpus;
};

struct tenants {
    struct tenant *items;
    size_t count, room;
};

struct gauge {
    struct holdings holders;
    double sum;
};

/* The end of one part of a holding. */
struct ending {
    int64_t time;
    const struct holding *holding;
    uint32_t node;
    uint16_t gpus, cpus;
};

/* It borrows the holdings, whose placements, draws and ends must not change meanwhile. */
struct ledger {
    struct holdings all;
    struct tenants *nodes;
    size_t node_count;
    VEC(struct gauge) gauges;
    VEC(struct ending) endings; /* in order */
};

void ledger_init(struct ledger *ledger, size_t node_count);
void ledger_done(struct ledger *ledger);
void ledger_add(struct ledger *ledger, struct holding *holding);
/* Does nothing for a holding that is not there. */
void ledger_remove(struct ledger *ledger, struct holding *holding);
void ledger_set_end(struct ledger *ledger, struct holding *holding, int64_t end);
const struct gauge *ledger_gauge(const struct ledger *ledger, uint32_t gauge);
