#include "daemon/controller/jobs/next_attempt.h"

#include "daemon/controller/jobs/admit.h"
#include "daemon/controller/jobs/cron.h"

/* A job that comes back to the queue after short runs starts at once the first time, and then later and later. */
static void set_delay(const Job *past, Job *next, int64_t now)
{
    enum { SHORT_RUN_S = 60, LONGEST_DELAY_S = 600, MAX_DOUBLINGS = 10 };
    bool was_interrupted =
        past->state == JOB_STATE__PREEMPTED || (past->state == JOB_STATE__NODE_FAIL && !past->launch_failed);
    if (past->start_time && job_elapsed_s(past, past->end_time) >= SHORT_RUN_S)
        return;
    next->short_runs = past->short_runs;
    if (!past->start_time || was_interrupted)
        return;
    next->short_runs++;
    if (past->short_runs)
        next->not_before = now + MIN(LONGEST_DELAY_S, 1 << MIN(past->short_runs, MAX_DOUBLINGS));
}

Job *job_next_attempt(struct controller *controller, const struct job *job)
{
    const Job *past = job->record;
    Job *next = record_new(&job__descriptor);
    struct error unused;
    next->id = past->id;
    next->token = past->token;
    next->array_id = past->array_id;
    next->array_task = past->array_task;
    next->het_id = past->het_id;
    next->het_size = past->het_size;
    next->attempt = past->attempt + 1;
    next->hold = past->hold;
    next->held_by_site = past->held_by_site;
    next->special_exit = past->special_exit;
    record_set_text(&next->restart_cause, past->failure);
    next->failed_prologs = past->prolog_failed ? past->failed_prologs : 0;
    next->submit_time = now_s(controller);
    bool has_not_run = past->launch_failed || past->configuring;
    if (has_not_run) { /* it keeps its place in the queue */
        next->submit_time = past->submit_time;
        next->eligible_time = past->eligible_time;
    }
    next->any_condition = past->any_condition;
    for (size_t i = 0; i < past->n_conditions; i++) /* of a job that was cancelled while it waited */
        RECORD_APPEND(next, conditions, record_clone(past->conditions[i]));
    next->recurs = past->recurs;
    if (past->recurs && !has_not_run)
        next->not_before = cron_next_start(controller, job->spec->record);
    else
        set_delay(past, next, now_s(controller));
    next->time_limit_min = past->time_limit_min;
    if (spec_shape(controller, job->spec, &unused))
        job_apply_spec(next, job->spec);
    return next;
}
