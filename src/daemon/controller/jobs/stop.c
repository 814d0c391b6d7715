#include "daemon/controller/jobs/stop.h"

#include "daemon/controller/core/shutdown.h"
#include "daemon/controller/tables/nodes.h"
#include "daemon/controller/tables/restore.h"

void job_stop(struct controller *controller, struct job *job, JobState outcome, Reason reason)
{
    if (job_is_active(job->record))
        job_apply(controller, job, &(struct job_change){.event = JOB_END, .outcome = outcome, .reason = reason});
}

void job_cancel(struct controller *controller, struct job *job, uid_t by)
{
    Job *record = job->record;
    if (job_phase_after(job_phase(record), JOB_END) == JOB_NO_PHASE)
        return;
    record->canceller_case = JOB__CANCELLER_CANCELLED_BY;
    record->cancelled_by = by;
    Reason reason = job_phase(record) == JOB_PENDING ? record->reason : REASON__None;
    job_apply(controller, job,
              &(struct job_change){.event = JOB_END, .outcome = JOB_STATE__CANCELLED, .reason = reason});
}

struct job_change job_preemption(const struct controller *controller, struct job *job)
{
    SCOPED(buf, cause);
    buf_printf(&cause, "it was preempted for job %u", job->record->preempted_by);
    record_set_text(&job->record->failure, cause.data);
    bool requeues = job->record->preempt_requeues && !shutdown_is_under_way(controller);
    return (struct job_change){.event = requeues ? JOB_REQUEUE : JOB_END, .outcome = JOB_STATE__PREEMPTED};
}

void job_hold_for_site(Job *record)
{
    if (record->hold != REASON__None)
        return;
    record->hold = REASON__JobHeldUser;
    record->held_by_site = true;
}

bool job_may_be_requeued(const struct controller *controller, const struct job *job)
{
    if (job->record->configuring) /* nothing of it has run, and an srun or salloc is still waiting */
        return !shutdown_is_under_way(controller);
    if (!job_has_script(job))
        return false;
    const struct job *leader = job_leader(job);
    const struct live_node *first = leader->run ? node_of_job(controller, leader, 0) : NULL;
    if (first && restore_awaits_node(controller, first->status)) /* it may have finished */
        return false;
    if (leader->spec->record->requeue == CHOICE__YES)
        return true;
    if (job->record->prolog_failed)
        return controller->cluster->settings.hooks.requeue_on_prolog_failure;
    return leader->record->awaits_nodes; /* so nothing of it has run */
}

void job_fail_for_node(struct controller *controller, struct job *job, size_t node_index, Reason reason,
                       const char *cause)
{
    record_set_text(&job->record->failure, cause);
    record_set_text(&job->record->failed_node, job->record->node_allocs[node_index]->node);
    enum job_event event = job_may_be_requeued(controller, job) ? JOB_REQUEUE : JOB_END;
    job_apply(controller, job, &(struct job_change){.event = event, .outcome = JOB_STATE__NODE_FAIL, .reason = reason});
}

/* A script starts on the first node, and an srun or salloc does nothing until it is told that its job has started. */
static bool has_not_begun(const struct job *job, size_t node_index)
{
    const struct job *leader = job_leader(job);
    if (job->spec->record->kind == JOB_KIND__BATCH)
        return job == leader && node_index == 0;
    return leader->client && leader->run && !leader->run->is_handed_over;
}

void job_retry_if_not_begun(struct controller *controller, struct job *job, size_t node_index)
{
    if (job->record->state == JOB_STATE__NODE_FAIL && has_not_begun(job, node_index) &&
        !shutdown_is_under_way(controller))
        job_apply(controller, job, &(struct job_change){.event = JOB_REQUEUE});
}
