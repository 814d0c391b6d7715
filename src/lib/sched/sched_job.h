/* sched_job: the scheduler's part of a job, which the caller embeds in its own record of the job. */
#pragma once

#include "lib/base/util.h"

struct alloc;
struct sched;
struct ticket;

/* Zeroed means that the job is neither queued nor running. It must not move while it is either. */
struct sched_job {
    struct alloc *alloc; /* what the job holds; NULL unless it has started */
    /* The caller sets these two before it queues the job. */
    int64_t eligible_since, ages_since;

    /* The rest is the scheduler's. */
    struct sched *sched;    /* in which the job was last queued */
    struct ticket *tickets; /* one for each shape under which the job waits */
    size_t ticket_count;
    int64_t holds_out_since; /* when the job first turned down a placement with worse links; or 0 */
};

struct sched_starts {
    struct sched_job **items;
    size_t count, capacity;
};
