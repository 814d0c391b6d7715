/* alloc: resources that something has, or will have, for a span of time.
 *
 * A running job, a booking for a waiting job and a reservation are each one alloc. So one test says whether a job fits,
 * now or at a later time, whatever is in its way. */
#pragma once

#include "lib/policy/assoc_policy.h"
#include "lib/policy/policy.h"
#include "lib/sched/books/occupancy.h"
#include "lib/sched/place/place.h"
#include "lib/sched/sched_job.h"

/* For planning, jobs with no time limit are taken to end after this time.
 *
 * Those with parts of GPUs go first, the youngest first. A job that needs a whole card is then booked where parts come
 * and go, which is where later ones must be kept off. The other jobs go after AFTER_PARTS, the oldest first. */
#define FAR_FUTURE (INT64_C(1) << 56)
#define AFTER_PARTS (FAR_FUTURE + (INT64_C(1) << 33))

/* What an alloc adds to one counter. A counter sums what several jobs use of a licence, or of what a limit counts. */
struct limit_use {
    uint32_t counter;
    double amount, most;
    const struct limit *limit; /* NULL for a licence, and for IMEX channels */
};

struct limit_uses {
    struct limit_use *items;
    size_t count, capacity;
};

enum alloc_kind {
    ALLOC_HELD,       /* by a job that has started */
    ALLOC_BOOKED,     /* for a job that waits, against the jobs behind it */
    ALLOC_PREEMPTING, /* for a job that waits for its victims to go, against all other jobs */
    ALLOC_RESERVED,   /* by a reservation */
    ALLOC_TRIED,      /* for a component of a heterogeneous job, only while its other components are being placed */
};

struct alloc {
    int64_t start, end; /* the end may be NEVER */
    /* The scheduler sets these five. They lie beside the times because a search reads them all for each booking. */
    enum alloc_kind kind;
    bool is_entered; /* of a booking: the latest pass has come to its job, so later jobs must keep clear of it */
    bool is_victim;  /* of a running job, only while victims are being chosen */
    struct sched_job *job;
    size_t rank; /* how many blocked jobs come before this one's */

    const struct assoc_policy *assoc_policy;     /* or NULL */
    const struct sched_reservation *reservation; /* that the alloc is, or runs in; or NULL */
    struct tenant tenant;                        /* zeroed for a reservation */
    uint32_t job_id;
    bool lends_cpus;           /* to any job, while an administrator has this one suspended */
    bool yields_cpus;          /* to the jobs that may preempt this one, while it is suspended for one of them */
    bool is_preempted;         /* the job ends when its grace time does */
    bool backfilled;           /* the job started ahead of its turn */
    const struct shape *shape; /* that the job started under; valid only while the caller holds that shape */
    struct placement placement;
    struct license_want licenses[MAX_LICENSE_KINDS];
    uint32_t channels;          /* of IMEX, that it has; or the least that it would take */
    uint32_t nodes_per_channel; /* if their number follows from its placement; or 0 */

    /* The scheduler sets these too. */
    size_t index; /* in its alloc_index */
    struct limit_uses limit_uses;
    int64_t former_end; /* of a running job, for the rest of the pass that has preempted it; or 0 */
};

void alloc_done(struct alloc *alloc);
/* The copy shares no memory with the original. */
struct alloc alloc_copy(const struct alloc *alloc);
void alloc_list_tres(const struct alloc *alloc, const struct cluster *cluster, struct tres_list *list);
/* 0 if the alloc adds nothing to the counter. */
double alloc_use_of(const struct alloc *alloc, uint32_t counter);
/* What the part keeps from other jobs just now. */
struct pool alloc_withheld(const struct alloc *alloc, const struct part *part);
/* What preempting the running job does. All components of a heterogeneous job have the gentlest of their modes. */
enum preempt_mode alloc_preempt_mode(const struct alloc *alloc);
/* Whether preempting the running job would only suspend it, or already has. */
bool alloc_is_suspendable(const struct alloc *alloc, int64_t now);
/* What preempting the running job would free of the part. */
struct pool alloc_freed_by_preemption(const struct alloc *alloc, const struct part *part, int64_t now);

/* The end for planning: never before `now`, and after FAR_FUTURE for a running job with no time limit. */
static inline int64_t alloc_end(const struct alloc *alloc, int64_t now)
{
    if (alloc->end == NEVER && alloc->kind == ALLOC_HELD)
        return alloc->tenant.terms.gpu_company ? FAR_FUTURE + (UINT32_MAX - alloc->job_id)
                                               : AFTER_PARTS + alloc->job_id;
    return MAX(alloc->end, now);
}

/* Gives the alloc a new start, and keeps its length. */
static inline void alloc_move(struct alloc *alloc, int64_t start)
{
    if (alloc->end != NEVER)
        alloc->end += start - alloc->start;
    alloc->start = start;
}

/* Borrowed allocs. */
struct allocs {
    struct alloc **items;
    size_t count, capacity;
};

void allocs_done(struct allocs *allocs);

/* Whether its job is on its way out already, and needs no preempting. */
static inline bool alloc_is_going(const struct alloc *alloc, int64_t now)
{
    return alloc->is_preempted || alloc->end <= now;
}

struct sched_reservation {
    const char *name;
    struct alloc alloc; /* what the reservation has, and when */
    bool maintenance;   /* it also keeps out the jobs of other reservations */
    bool flexible;      /* its jobs may use other nodes too */
    bool magnetic;      /* jobs that do not name it are tried in it too */
    bool floats;        /* its start moves with the clock */
    size_t number;      /* the scheduler gives each the lowest that is free */
};

/* Whether the reservation's jobs may run outside it. Two reservations that confine their jobs may have been made to
 * overlap, so neither keeps the other's jobs out. */
static inline bool reservation_lets_roam(const struct sched_reservation *reservation)
{
    return reservation->flexible || !reservation->alloc.placement.count;
}
