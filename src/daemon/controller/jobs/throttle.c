#include "daemon/controller/jobs/throttle.h"

#include "daemon/controller/jobs/reviews.h"
#include "lib/model/job_state.h"
#include "lib/sched/sched.h"

static void wake_next(struct controller *controller, struct submission *submission)
{
    for (; submission->first_throttled < submission->count; submission->first_throttled++) {
        struct job *job = &submission->jobs[submission->first_throttled];
        bool is_throttled = job_phase(job->record) == JOB_PENDING && job->record->reason == REASON__JobArrayTaskLimit;
        if (is_throttled && !job->in_review) {
            job_review_soon(controller, job);
            return;
        }
    }
}

bool throttle_is_full_for(const struct job *job)
{
    const struct submission *submission = job->submission;
    return submission->throttle && !job->admitted && submission->admitted >= submission->throttle;
}

void throttle_keep_back(struct job *job)
{
    struct submission *submission = job->submission;
    submission->first_throttled = MIN(submission->first_throttled, (uint32_t)(job - submission->jobs));
}

void throttle_admit(struct job *job)
{
    if (!job->admitted)
        job->submission->admitted++;
    job->admitted = true;
}

void throttle_withdraw(struct controller *controller, struct job *job)
{
    struct submission *submission = job->submission;
    sched_dequeue(controller->sched, &job->sched);
    if (job->admitted)
        submission->admitted--;
    job->admitted = false;
    if (submission->admitted < submission->throttle)
        wake_next(controller, submission);
}

void throttle_change(struct controller *controller, struct submission *submission, uint32_t throttle)
{
    submission->throttle = throttle;
    for (struct job *job = submission->jobs; job < submission->jobs + submission->count; job++)
        if (job_phase(job->record) == JOB_PENDING)
            job_review_soon(controller, job);
    for (struct job *job = submission->jobs; job < submission->jobs + submission->count; job++)
        if (job_phase(job->record) == JOB_PENDING)
            throttle_withdraw(controller, job);
}
