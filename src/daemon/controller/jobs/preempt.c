#include "daemon/controller/jobs/preempt.h"

#include "daemon/controller/jobs/lifecycle.h"
#include "daemon/controller/jobs/orders.h"
#include "daemon/controller/jobs/stop.h"
#include "daemon/controller/tables/jobs.h"

/* With no GraceTime, a job that asked for a --signal still has a moment to act on it. */
enum { LEAST_NOTICE_S = 2 };

void job_make_way(struct controller *controller, struct job *job)
{
    struct job_change change = job_preemption(controller, job);
    job_apply(controller, job, &change);
}

static void begin_grace(struct controller *controller, struct job *job, enum preempt_mode mode)
{
    const JobSpec *spec = job->spec->record;
    Job *record = job->record;
    int64_t grace_s = MAX(job->sched.alloc->assoc_policy->grace_s, spec->warn_signal ? LEAST_NOTICE_S : 0);
    record->preempt_requeues = mode == PREEMPT_REQUEUE && spec->kind == JOB_KIND__BATCH &&
                               job_leader(job)->spec->record->requeue == CHOICE__YES;
    record->preempt_requeues |= record->configuring; /* nothing of it has run */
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
    if (action->for_job)
        record->preempt_time = now_s(controller);
    if (action->mode == PREEMPT_CANCEL || action->mode == PREEMPT_REQUEUE)
        begin_grace(controller, job, action->mode);
    else if (action->mode == PREEMPT_SUSPEND && job_phase(record) == JOB_RUNNING)
        job_apply(controller, job, &(struct job_change){.event = JOB_SUSPEND});
    else if (action->mode == PREEMPT_OFF && job_phase(record) == JOB_SUSPENDED)
        job_apply(controller, job, &(struct job_change){.event = JOB_RESUME});
}
