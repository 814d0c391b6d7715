/* What a job has or will have for a span of time, and an index of those by node and by gauge. */
#pragma once

#include "lib/policy/assoc_policy.h"
#include "lib/policy/policy.h"
#include "lib/sched/place/place.h"

/* Jobs with no time limit are taken to end after this, the oldest first. */
#define FAR (INT64_C(1) << 56)

/* A gauge adds up what several jobs use of one thing: a licence, or whatever a limit counts. */
struct limit_use {
    uint32_t counter;
    double amount, most;
    const struct limit *limit; /* NULL for a licence */
};

enum alloc_kind {
    ALLOC_HELD,     /* by a job that has started */
    ALLOC_BOOKED,   /* for a job that waits, against the jobs behind it */
    ALLOC_PROMISED, /* for a job that has preempted others, against all */
    ALLOC_RESERVED, /* by a reservation */
};

struct alloc {
    int64_t start, end; /* the second may be NEVER */
    /* The scheduler's. */
    enum alloc_kind kind;
    bool marked; /* as a victim, while those are being chosen */
    struct sched_job *job;
    size_t rank;         /* counts the waiting jobs that come before a booking */
    uint64_t planned_in; /* the pass that last entered a booking */

    const struct assoc_policy *assoc_policy;     /* or NULL */
    const struct sched_reservation *reservation; /* that it is, or runs in; or NULL */
    uint32_t job_id;
    bool lends_cpus;   /* to any job, while an administrator has it suspended */
    bool yields_cpus;  /* to those that may preempt it, while it is suspended for one of them */
    bool is_preempted; /* it has been preempted, and ends when its grace does */
    bool backfilled;
    const struct shape *shape; /* that it started under; valid only while the caller holds that shape */
    struct placement placement;
    struct license_want licenses[MAX_LICENSE_KINDS];

    /* The scheduler's too, but needed less often. */
    size_t index;
    VEC(struct limit_use) limit_uses;
};

/* For planning: never before now, and FAR or more for a running job with no time limit. */
static inline int64_t alloc_end(const struct alloc *alloc, int64_t now)
{
    return alloc->end == NEVER && alloc->kind == ALLOC_HELD ? FAR + alloc->job_id : MAX(alloc->end, now);
}

void alloc_done(struct alloc *alloc);
/* With a placement of its own. */
struct alloc alloc_copy(const struct alloc *alloc);
/* What the part keeps from other jobs just now. */
struct pool alloc_withheld(const struct alloc *alloc, const struct part *part);
/* 0 if it draws nothing on the gauge. */
double alloc_use_of(const struct alloc *alloc, uint32_t counter);
void alloc_list_tres(const struct alloc *alloc, const struct cluster *cluster, struct tres_list *list);

struct allocs {
    struct alloc **items;
    size_t count, capacity;
};

void allocs_done(struct allocs *allocs);

struct tenant {
    struct alloc *alloc;
    const struct part *part;
    /* Kept at hand; the end is as for planning. */
    uint64_t gpus;
    int64_t start, end;
    uint32_t cpus;
};

struct tenants {
    struct tenant *items;
    size_t count, capacity;
};

struct counter {
    struct allocs holders;
    double sum;
};

/* The end of one part of a holding. */
struct ending {
    int64_t time;
    const struct alloc *alloc;
    uint32_t node;
    uint16_t gpus, cpus;
};

/* It borrows the holdings, whose placements, draws and ends must not change meanwhile. */
struct ledger {
    struct allocs all;
    struct tenants *nodes;
    size_t node_count;
    VEC(struct counter) counters;
    VEC(struct ending) endings; /* in order */
};

void ledger_init(struct ledger *ledger, size_t node_count);
void ledger_done(struct ledger *ledger);
void ledger_add(struct ledger *ledger, struct alloc *alloc);
/* Does nothing for a holding that is not there. */
void ledger_remove(struct ledger *ledger, struct alloc *alloc);
void ledger_set_end(struct ledger *ledger, struct alloc *alloc, int64_t end);
const struct counter *ledger_counter(const struct ledger *ledger, uint32_t counter);
