/* What is done to a running job for another's sake, or at a set time. */
#include "daemon/controller/internal.h"

/* With no GraceTime, a job that asked for a --signal still has a moment to act on it. */
enum { LEAST_NOTICE_S = 2 };

void job_make_way(struct controller *controller, struct job *job)
{
    SCOPED(buf, cause);
    Job *record = job->record;
    buf_printf(&cause, "it was preempted for job %u", record->preempted_by);
    record_set_text(&record->failure, cause.data);
    record->requeue_next = record->preempt_requeues && !controller->closer;
    job_stop(controller, job, JOB_STATE__PREEMPTED, REASON__None);
}

static void doom(struct controller *controller, struct job *job, enum preempt_mode mode)
{
    const JobSpec *spec = job->spec->record;
    Job *record = job->record;
    int64_t grace_s = MAX(job->sched.alloc->assoc_policy->grace_s, spec->warn_signal ? LEAST_NOTICE_S : 0);
    record->preempt_requeues = mode == PREEMPT_REQUEUE && spec->kind == JOB_KIND__BATCH && spec->requeue == CHOICE__YES;
    record->preempt_end = record->preempt_time + grace_s;
    if (!grace_s || record->preparing || record->state == JOB_STATE__SUSPENDED) {
        job_make_way(controller, job);
        return;
    }
    record->preempt_end++; /* since the time was rounded down */
    job_touch(controller, job);
    job_send_control(controller, job);
}

void job_take_preempt_action(struct controller *controller, const struct preempt_action *action)
{
    struct job *job = CONTAINER_OF(action->job, struct job, sched);
    Job *record = job->record;
    if (!job_is_active(record))
        return;
    record->preempted_by = action->for_job;
    record->preempt_time = action->for_job ? now_s(controller) : record->preempt_time;
    if (action->mode == PREEMPT_CANCEL || action->mode == PREEMPT_REQUEUE)
        doom(controller, job, action->mode);
    else if ((action->mode == PREEMPT_SUSPEND) != (record->state == JOB_STATE__SUSPENDED))
        job_set_suspended(controller, job, action->mode == PREEMPT_SUSPEND);
}

static void watch_times(struct controller *controller, struct job *job)
{
    Job *record = job->record;
    int64_t now = now_s(controller), grace_end = record->preempt_end ? record->preempt_end : NEVER,
            reserved_until = record->reserved_until ? record->reserved_until : NEVER;
    if (job_is_active(record) && now >= grace_end)
        job_make_way(controller, job);
    if (job_is_active(record) && now >= reserved_until) {
        record_set_text(&record->failure, "its reservation ended");
        job_stop(controller, job, JOB_STATE__TIMEOUT, REASON__TimeLimit);
    }
    int64_t wake = NEVER;
    if (job_is_active(record))
        wake = MIN(MIN(grace_end, reserved_until), mail_about_time(controller, job));
    if (job->run && job->run->launch_again_at)
        wake = MIN(wake, job->run->launch_again_at);
    job_set_timer(controller, job, wake);
}

void job_watch(struct controller *controller, struct job *job)
{
    struct run *run = job->run;
    if (run && run->launch_again_at && (now_s(controller) >= run->launch_again_at || job->record->completing)) {
        run->launch_again_at = 0;
        if (!job->record->node_allocs[0]->ended)
            share_launch_again(controller, job, 0);
    }
    if (job->record->state != JOB_STATE__PENDING) /* else it has just been requeued */
        watch_times(controller, job);
}
