#include "lib/model/job_state.h"

#include <assert.h>

// clang-format off
static const enum job_phase next_phase[JOB_PHASES][JOB_EVENTS] = {
    [JOB_PENDING] = {
        [JOB_START] = JOB_RUNNING,
        [JOB_END] = JOB_FINISHED,
        [JOB_FOUND_RUNNING] = JOB_RUNNING,
        [JOB_FOUND_SUSPENDED] = JOB_SUSPENDED,
    },
    [JOB_RUNNING] = {
        [JOB_SUSPEND] = JOB_SUSPENDED,
        [JOB_END] = JOB_COMPLETING,
        [JOB_REQUEUE] = JOB_REQUEUEING,
    },
    [JOB_SUSPENDED] = {
        [JOB_RESUME] = JOB_RUNNING,
        [JOB_END] = JOB_COMPLETING,
        [JOB_REQUEUE] = JOB_REQUEUEING,
    },
    [JOB_COMPLETING] = {
        [JOB_REQUEUE] = JOB_REQUEUEING,
        [JOB_GONE] = JOB_FINISHED,
    },
    [JOB_REQUEUEING] = {
        [JOB_END] = JOB_COMPLETING,
        [JOB_REQUEUE] = JOB_REQUEUEING,
        [JOB_GONE] = JOB_PENDING,
    },
    [JOB_FINISHED] = {
        [JOB_REQUEUE] = JOB_PENDING,
        [JOB_FOUND_RUNNING] = JOB_RUNNING,
        [JOB_FOUND_SUSPENDED] = JOB_SUSPENDED,
    },
};
// clang-format on

enum job_phase job_phase_after(enum job_phase phase, enum job_event event)
{
    assert(phase < JOB_PHASES && event < JOB_EVENTS);
    return next_phase[phase][event];
}

enum job_phase job_phase(const Job *job)
{
    if (job->state == JOB_STATE__PENDING)
        return JOB_PENDING;
    if (job->state == JOB_STATE__RUNNING)
        return JOB_RUNNING;
    if (job->state == JOB_STATE__SUSPENDED)
        return JOB_SUSPENDED;
    if (!job->completing)
        return JOB_FINISHED;
    return job->requeue_next ? JOB_REQUEUEING : JOB_COMPLETING;
}

void job_set_phase(Job *job, enum job_phase phase, JobState outcome)
{
    if (phase == JOB_PENDING)
        job->state = JOB_STATE__PENDING;
    else if (phase == JOB_RUNNING)
        job->state = JOB_STATE__RUNNING;
    else if (phase == JOB_SUSPENDED)
        job->state = JOB_STATE__SUSPENDED;
    else
        job->state = outcome;
    job->completing = phase == JOB_COMPLETING || phase == JOB_REQUEUEING;
    job->requeue_next = phase == JOB_REQUEUEING;
    assert(job_phase(job) == phase);
}
