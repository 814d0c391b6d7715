#include "daemon/controller/jobs/relaunch.h"

#include "daemon/controller/jobs/lifecycle.h"
#include "daemon/controller/jobs/orders.h"
#include "daemon/controller/jobs/outcome.h"
#include "daemon/controller/jobs/steps.h"
#include "daemon/controller/jobs/stop.h"
#include "daemon/controller/nodes/needs.h"
#include "daemon/controller/tables/jobs.h"
#include "daemon/controller/tables/nodes.h"

/* The node had all that a launch needs when the job started, but it or the config may have changed since. Returns
 * whether the job has lost the node for that. */
static bool lose_if_lacking(struct controller *controller, struct job *job, size_t node_index)
{
    SCOPED(arena, arena);
    const struct live_node *node = node_of_job(controller, job, node_index);
    const struct launch_need *lack = node ? node_find_lack(controller, node) : NULL;
    if (!lack)
        return false;
    const char *cause = arena_printf(&arena, "the release of its node %s lacks %s", node->status->name, lack->feature);
    job_lose_node(controller, job, node_index, true, cause);
    return true;
}

/* Its script has not run. It gives its nodes back, and is kept in case the store can be mended. */
static void hold_for_damage(struct controller *controller, struct job *job)
{
    record_set_text(&job->record->failure, "its script is damaged in the store");
    job_hold_for_site(job->record);
    job_apply(controller, job, &(struct job_change){.event = JOB_REQUEUE, .outcome = JOB_STATE__REQUEUED});
}

void job_launch_again(struct controller *controller, struct job *job, size_t node_index)
{
    const Job *record = job->record;
    if (record->preparing)
        return;
    if (job_is_active(record) && node_index == 0 && job->run->script_is_damaged)
        hold_for_damage(controller, job);
    if (!job_is_active(record)) {
        if (record->launch_failed)
            job_retry_if_not_begun(controller, job, node_index);
        job_end_on_node(controller, job, node_index, &(Report)REPORT__INIT);
        return;
    }
    /* Nothing is run from a record that is only a guess, unless a person has let it go since. */
    if (record->adopted || (job->spec->record->rebuilt && record->start_time < controller->started_at)) {
        job_lose_node(controller, job, node_index, true,
                      "its node has lost it, and its record is not whole enough to launch");
        return;
    }
    if (lose_if_lacking(controller, job, node_index))
        return;
    order_launch(controller, job, node_index);
    steps_send(controller, job, node_index);
}

/* A job that is put back a second time is held, or it would go round without end. */
static void turn_back(struct controller *controller, struct job *job, const char *failure)
{
    Job *record = job->record;
    record_set_text(&record->failure, failure);
    record->prolog_failed = true;
    if (record->attempt)
        job_hold_for_site(record);
    struct job_change change = {.event = JOB_END, .outcome = JOB_STATE__CANCELLED, .reason = REASON__JobLaunchFailure};
    if (job_may_be_requeued(controller, job)) {
        change.event = JOB_REQUEUE;
        change.outcome = JOB_STATE__REQUEUED;
    }
    job_apply(controller, job, &change);
}

void job_end_prolog(struct controller *controller, const Attempt *attempt, const char *failure)
{
    struct job *job = job_find(controller, attempt->job_id);
    if (!job || !job->run || job->record->attempt != attempt->number || !job->record->preparing)
        return;
    if (failure && job_is_active(job->record))
        turn_back(controller, job, failure);
    for (size_t i = 0; job_is_active(job->record) && i < job->record->n_node_allocs; i++)
        if (!job->record->node_allocs[i]->ended)
            lose_if_lacking(controller, job, i);
    if (!job->run)
        return;
    job->record->preparing = false;
    job_touch(controller, job);
    if (job_is_active(job->record)) {
        job_launch(controller, job);
        return;
    }
    /* The end on the last node may replace the record. */
    for (size_t left = job->record->n_node_allocs; left-- && job->run;)
        if (!job->record->node_allocs[left]->ended)
            job_end_on_node(controller, job, left, &(Report)REPORT__INIT);
}
