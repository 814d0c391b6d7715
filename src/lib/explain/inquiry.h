/* inquiry: a question about a waiting job, and what may be told to whoever asks it. */
#pragma once

#include "lib/explain/shortage.h"
#include "lib/sched/sched.h"
#include "lib/sched/whatif.h"

/* A job that waits, and what the caller knows beside the scheduler. For a heterogeneous job it is about the first
 * component, and has the one shape of the whole. */
struct inquiry {
    struct sched *sched;
    int64_t now;
    uint32_t id, priority; /* as if it were not held */
    const JobSpec *spec;
    const struct sched_job *job;
    struct shape *const *shapes;
    size_t shape_count;

    const void *context;
    /* Fills in the job and its spec. False if there is none. */
    bool (*find_job)(const void *context, uint32_t id, JobInfo *info);
    /* Why the node is out of service, such as "drained (fan)"; or with a `gpu` of 0 or more, why that is. */
    void (*describe_outage)(const void *context, uint32_t node, int gpu, struct buf *out);
    bool (*may_use)(const void *context, const JobSpec *spec, const struct partition *partition);
    /* Whether nothing of that job may be told, not even its id. NULL if every job may be. */
    bool (*is_private)(const void *context, uint32_t id);
    bool hides_reservations, hides_nodes;
};

/* A what-if in which the job does not wait. */
struct whatif *inquiry_without_job(const struct inquiry *inquiry);

bool inquiry_hides(const struct inquiry *inquiry, uint32_t id);
/* As format_job_ids(), with "other users' jobs" for the private ones. Returns whether that is a plural. */
bool format_known_jobs(struct buf *out, const struct inquiry *inquiry, const struct numbers *ids);
/* A running job, as it may be shown. Its label is in the arena. */
struct holder holder_of(const struct inquiry *inquiry, const struct alloc *alloc, struct arena *arena);
/* Takes the private jobs out of the blockers' lists. */
void explain_hide_private(const struct inquiry *inquiry, Explanation *explanation);
