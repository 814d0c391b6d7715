#include "daemon/controller/requests/actions.h"

#include <signal.h>

#include "daemon/controller/auth/rights.h"
#include "daemon/controller/core/shutdown.h"
#include "daemon/controller/jobs/lifecycle.h"
#include "daemon/controller/jobs/orders.h"
#include "daemon/controller/jobs/priority.h"
#include "daemon/controller/jobs/reviews.h"
#include "daemon/controller/jobs/run.h"
#include "daemon/controller/jobs/steps.h"
#include "daemon/controller/jobs/stop.h"
#include "daemon/controller/requests/het_submit.h"
#include "daemon/controller/requests/resize.h"
#include "daemon/controller/tables/jobs.h"
#include "daemon/controller/tables/nodes.h"
#include "lib/sched/sched.h"
#include "lib/wire/channel.h"

static bool names_step(const JobRef *ref)
{
    return ref && ref->part_case;
}

static Signal__Target target_of(const ChangeJobs *request, const JobRef *ref)
{
    if (names_step(ref))
        return ref->step == STEP_BATCH ? SIGNAL__TARGET__BATCH_SHELL : SIGNAL__TARGET__ONE_STEP;
    if (request->full)
        return SIGNAL__TARGET__EVERYTHING;
    return request->batch ? SIGNAL__TARGET__BATCH_SHELL : SIGNAL__TARGET__STEPS;
}

/* A signal is not stored, so it cannot wait for an agent to come back. */
static bool reaches_all_nodes(const struct controller *controller, const struct job *job, struct error *err)
{
    for (size_t i = 0; i < job->record->n_node_allocs; i++) {
        const struct live_node *node = node_of_job(controller, job, i);
        if (!job->record->node_allocs[i]->ended && (!node || !node->agent))
            return REFUSE(err, ERR_NODE_UNREACHABLE, "the agent of %s is not running; `berth up` restarts it",
                          job->record->node_allocs[i]->node);
    }
    return true;
}

static bool send_signal(const struct call *call, struct job *job, const JobRef *ref, uint32_t number, struct error *err)
{
    Signal signal = SIGNAL__INIT;
    signal.number = number;
    signal.cancel = number == SIGKILL;
    signal.step = names_step(ref) ? ref->step : 0;
    signal.target = target_of(call->message->change_jobs, ref);
    if (!job_is_active(job->record))
        return FAIL_CODE(err, job_has_ended(job->record) ? ERR_ALREADY_DONE : ERR_JOB_PENDING);
    if (job_phase(job->record) == JOB_SUSPENDED && number != SIGKILL)
        return FAIL_HINTED(err, "Job can not be altered now, try again later",
                           "it is suspended, and takes no signal but KILL");
    if (job->record->configuring)
        return FAIL_HINTED(err, "Job can not be altered now, try again later", "its nodes have yet to wake");
    if (signal.target == SIGNAL__TARGET__ONE_STEP && !step_find(job, signal.step))
        return FAIL_CODE(err, ERR_INVALID_JOB_ID);
    if (!reaches_all_nodes(call->controller, job, err))
        return false;
    for (size_t i = 0; i < job->record->n_node_allocs; i++)
        order_send(call->controller, job, i, ORDER(SIGNAL, signal, &signal));
    if (!names_step(ref) && (number == SIGSTOP || number == SIGCONT)) {
        job->record->stopped = number == SIGSTOP;
        job_touch(call->controller, job);
    }
    return true;
}

bool action_signal(const struct call *call, struct job *job, const JobRef *ref, uint32_t number, struct error *err)
{
    if (number != SIGKILL || (names_step(ref) && ref->step != STEP_BATCH))
        return send_signal(call, job, ref, number, err);
    if (job_has_ended(job->record))
        return FAIL_CODE(err, ERR_ALREADY_DONE);
    job_cancel(call->controller, job, call->caller->uid);
    return true;
}

bool action_hold(const struct call *call, struct job *job, Reason hold, struct error *err)
{
    if (job_has_ended(job->record))
        return FAIL_CODE(err, ERR_JOB_FINISHED);
    if (job->record->hold == REASON__JobHeldAdmin && !caller_oversees(call, job))
        return REFUSE(err, ERR_ACCESS_DENIED, "an administrator has held this job");
    job->record->hold = hold;
    job->record->held_by_site = false;
    if (hold == REASON__None) {
        job->record->not_before = 0;
        job->record->special_exit = false;
    } else {
        sched_dequeue(call->controller->sched, &job->sched);
    }
    job_touch(call->controller, job);
    job_review_soon(call->controller, job);
    return true;
}

bool action_release(const struct call *call, struct job *job, struct respec *respec, struct error *err)
{
    bool was_held = job->record->hold != REASON__None;
    if (!action_hold(call, job, REASON__None, err))
        return false;
    if (was_held && job->spec->record->priority && caller_oversees(call, job))
        job_set_rank(call->controller, respec, job, 0, job->spec->record->nice);
    if (was_held && job_is_active(job->record) && !job->record->priority) { /* as Priority=0 left it */
        job->record->priority = job_priority(call->controller, job);
        job->record->reason = REASON__None;
    }
    return true;
}

bool action_requeue(const struct call *call, struct job *job, bool hold, struct error *err)
{
    const JobSpec *spec = job->spec->record;
    if (spec->kind != JOB_KIND__BATCH)
        return FAIL(err, "Only batch jobs are accepted or processed");
    if (spec->requeue != CHOICE__YES || shutdown_is_under_way(call->controller))
        return REFUSE(err, ERR_DISABLED, "the job has --no-requeue, or the site has JobRequeue=0");
    if (job_phase(job->record) == JOB_PENDING)
        return FAIL_CODE(err, ERR_JOB_PENDING);
    /* Its own request may have crossed the cancellation, which must not be lost. */
    if (job->record->short_runs && job->record->state == JOB_STATE__CANCELLED && job->record->completing)
        return REFUSE(err, ERR_ALREADY_DONE,
                      "it keeps being requeued, and has been cancelled; try again once it has gone");
    if (!job_has_script(job))
        return REFUSE(err, ERR_DISABLED, "its script is no longer kept");
    if (!het_may_revive(call->controller, job, err))
        return false;
    EACH_OF_HET (component, job) {
        if (hold && component->record->hold != REASON__JobHeldAdmin)
            component->record->hold = REASON__JobHeldUser;
        if (hold)
            component->record->special_exit = call->message->change_jobs->special_exit;
    }
    if (job_phase(job->record) == JOB_SUSPENDED && !job->record->preempted_by) /* an operator has stopped it */
        job->record->hold = REASON__JobHeldAdmin;
    struct job_change change = {.event = JOB_REQUEUE};
    if (job_is_active(job->record))
        change.outcome = JOB_STATE__REQUEUED;
    job_apply(call->controller, job, &change);
    return true;
}

bool action_suspend_or_resume(const struct call *call, struct job *job, enum job_event event, struct error *err)
{
    const Job *record = job->record;
    if (!caller_oversees(call, job))
        return REFUSE(err, ERR_ACCESS_DENIED, "only an administrator can suspend or resume a job");
    if (job_phase(record) == JOB_PENDING)
        return FAIL_CODE(err, ERR_JOB_PENDING);
    if (job_has_ended(record))
        return FAIL_CODE(err, ERR_ALREADY_DONE);
    if (event == JOB_SUSPEND && job_phase(record) == JOB_SUSPENDED && !record->preempted_by)
        return true;
    if (job_phase_after(job_phase(record), event) == JOB_NO_PHASE)
        return FAIL_CODE(err, event == JOB_SUSPEND ? ERR_JOB_NOT_RUNNING : ERR_JOB_NOT_SUSPENDED);
    if (record->preempted_by)
        return REFUSE(err, ERR_DISABLED, "it has been preempted for job %u%s", record->preempted_by,
                      record->preempt_end ? "" : ", and resumes when its CPUs are free");
    EACH_OF_HET (component, job) {
        if (job_phase_after(job_phase(component->record), event) == JOB_NO_PHASE)
            continue;
        sched_lend_cpus(call->controller->sched, &component->sched, event == JOB_SUSPEND);
        job_apply(call->controller, component, &(struct job_change){.event = event});
    }
    return true;
}

static bool nodes_take_changes(const struct controller *controller, const struct job *job, struct error *err)
{
    for (size_t i = 0; i < job->record->n_node_allocs; i++)
        if (!run_takes_changes_on(controller, job, i, err))
            return false;
    return true;
}

bool action_notify(const struct call *call, struct job *job, struct error *err)
{
    const Job *record = job->record;
    if (job_has_ended(record))
        return FAIL_CODE(err, ERR_ALREADY_DONE);
    if (!job_is_active(record) || record->preparing)
        return REFUSE(err, ERR_DISABLED, "the job has not started");
    const struct live_node *first = node_of_job(call->controller, job, 0);
    if (!first || !first->agent)
        return REFUSE(err, ERR_NODE_UNREACHABLE, "the agent of %s is not running", record->node_allocs[0]->node);
    if (!run_takes_changes_on(call->controller, job, 0, err))
        return false;
    order_send(call->controller, job, 0, ORDER(NOTICE, notice, call->message->change_jobs->notice));
    return true;
}

static bool is_meant(const JobRef *ref, const Step *step)
{
    return !names_step(ref) || ref->step == step->id;
}

bool action_update_steps(const struct call *call, struct job *job, const JobRef *ref, struct error *err)
{
    const ChangeJobs *request = call->message->change_jobs;
    if (names_step(ref) && (!job->run || !step_find(job, ref->step)))
        return REFUSE(err, ERR_INVALID_JOB_ID, "no such step is running; `squeue -s` lists those that are");
    if (!job->run)
        return true;
    VEC_EACH (step, &job->run->steps) {
        bool has_limit = (*step)->time_limit_min && (*step)->time_limit_min != UNLIMITED;
        if (is_meant(ref, *step) && request->time_change_min && !has_limit)
            return REFUSE(err, ERR_INVALID_TIME_LIMIT, "step %u has no time limit to add to or take from", (*step)->id);
        if (is_meant(ref, *step) && !time_limit_can_move((*step)->time_limit_min, request->time_change_min, err))
            return false;
    }
    if (!nodes_take_changes(call->controller, job, err))
        return false;
    VEC_EACH (step, &job->run->steps) {
        uint32_t minutes = request->values->time_limit_min;
        if (request->time_change_min)
            minutes = time_limit_moved((*step)->time_limit_min, request->time_change_min);
        if (is_meant(ref, *step))
            step_set_time_limit(call->controller, job, *step, minutes);
    }
    return true;
}
