/* decisions: what the scheduler tells its caller about a run, besides which jobs have started. */
#pragma once

#include "lib/sched/books/alloc.h"

/* What a run has done to a job that had started. */
struct preempt_action {
    struct sched_job *job;
    enum preempt_mode mode; /* OFF: the job is no longer suspended */
    uint32_t for_job;
};

/* What kept a job from starting. */
enum hindrance { HINDERED_BY_ROOM, HINDERED_BY_LIMITS, HINDERED_BY_PLAN, HINDERED_BY_LINKS };

/* Why a queued job waits. */
struct pending_cause {
    Reason reason;
    const struct shape *shape; /* the one of the job's that this is about; NULL if the job is not queued */
    const struct limit *limit; /* with OverLimit */
    /* With ReqNodeNotAvail: */
    bool lacks_gpus;     /* GPUs that are out of service are the only cause */
    bool is_kept_out;    /* by a reservation */
    bool by_maintenance; /* which is one */
};

static inline struct pending_cause cause_kept_out_by(const struct sched_reservation *reservation)
{
    return (struct pending_cause){
        .reason = REASON__ReqNodeNotAvail, .is_kept_out = true, .by_maintenance = reservation->maintenance};
}

/* How a limit stands against one more job of a shape. */
struct limit_excess {
    const struct limit *limit;
    double used, wanted;
    const struct allocs *holders; /* the running jobs that the limit counts; NULL for a limit on each job */
    bool has_other_types;         /* the limit is on a type of GPU that the job did not name */
};
