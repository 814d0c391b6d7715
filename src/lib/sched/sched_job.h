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
    /* The caller joins the components of a heterogeneous job in a ring, in their order. NULL for any other job. */
    struct sched_job *next_component;

    /* The rest is the scheduler's. */
    struct sched *sched;    /* in which the job was last queued */
    struct ticket *tickets; /* one for each shape under which the job waits */
    size_t ticket_count;
    int64_t holds_out_since; /* when the job first turned down a placement with worse links; or 0 */
};

/* Each component of a heterogeneous job, ending with `job` itself, which may be a copy. None for any other job. */
#define EACH_COMPONENT(component, job)                                                                                 \
    for (struct sched_job *component = (job)->next_component; component;                                               \
         component = component->next_component == (job)->next_component ? NULL : component->next_component)

/* Of a heterogeneous job that is queued, the first component, which has the ticket for all. Otherwise `job`. */
static inline struct sched_job *sched_job_in_queue(const struct sched_job *job)
{
    EACH_COMPONENT (component, job)
        if (component->ticket_count)
            return component;
    return (struct sched_job *)job;
}

/* Makes `first` and the `count` jobs of the array `others` the components of one job. */
static inline void sched_job_join(struct sched_job *first, struct sched_job *others, size_t count)
{
    first->next_component = count ? others : NULL;
    for (size_t i = 0; i < count; i++)
        others[i].next_component = i + 1 < count ? &others[i + 1] : first;
}

struct sched_starts {
    struct sched_job **items;
    size_t count, capacity;
};
