#include "daemon/controller/jobs/throttle.h"

#include "daemon/controller/jobs/reviews.h"
#include "daemon/controller/tables/jobs.h"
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

static void give_up_place(struct controller *controller, struct job *job)
{
    sched_dequeue(controller->sched, &job->sched);
    if (job->admitted)
        job->submission->admitted--;
    job->admitted = false;
}

void throttle_withdraw(struct controller *controller, struct job *job)
{
    give_up_place(controller, job);
    if (job->submission->admitted < job->submission->throttle)
        wake_next(controller, job->submission);
}

struct rethrottling {
    struct review_source source;
    uint32_t next_id;
};

static bool withdraw_next(struct controller *controller, struct review_source *source)
{
    struct job *job = job_find(controller, CONTAINER_OF(source, struct rethrottling, source)->next_id++);
    if (!job)
        return false;
    if (job_phase(job->record) == JOB_PENDING) {
        give_up_place(controller, job);
        job_review_soon(controller, job);
    }
    return job + 1 < job->submission->jobs + job->submission->count;
}

static void release(struct review_source *source)
{
    free(CONTAINER_OF(source, struct rethrottling, source));
}

void throttle_change(struct controller *controller, struct submission *submission, uint32_t throttle)
{
    struct rethrottling *rethrottling = xcalloc(1, sizeof(*rethrottling));
    *rethrottling = (struct rethrottling){{.step = withdraw_next, .release = release}, submission->id};
    submission->throttle = throttle;
    reviews_add_source(controller, &rethrottling->source);
}
