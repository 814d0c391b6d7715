/* scancel, and scontrol's commands on jobs. */
#include <signal.h>

#include "daemon/controller/machines/machines.h"
#include "daemon/controller/restore/recovery.h"
#include "lib/model/filter.h"

struct changer {
    struct controller *controller;
    struct peer *peer;
    const ChangeJobs *request;
    struct update update;
    Done *done;
};

static bool send_signal(struct changer *changer, struct job *job, const JobRef *ref, struct error *err)
{
    const ChangeJobs *request = changer->request;
    bool cancel = request->action == CHANGE_JOBS__ACTION__CANCEL, of_step = ref && ref->part_case, known = !of_step;
    Signal signal = SIGNAL__INIT;
    signal.number = cancel ? SIGKILL : request->signal;
    signal.cancel = signal.number == SIGKILL;
    signal.step = of_step ? ref->step : 0;
    signal.target = of_step && ref->step == STEP_BATCH ? SIGNAL__TARGET__BATCH_SHELL
                    : of_step                          ? SIGNAL__TARGET__ONE_STEP
                    : request->full                    ? SIGNAL__TARGET__EVERYTHING
                    : request->batch                   ? SIGNAL__TARGET__BATCH_SHELL
                                                       : SIGNAL__TARGET__STEPS;
    if (!job_is_active(job->record))
        return FAIL_CODE(err, job_has_ended(job->record) ? ERR_ALREADY_DONE : ERR_JOB_PENDING);
    VEC_EACH (step, &job->run->steps)
        known |= (*step)->id == signal.step;
    if (job->record->state == JOB_STATE__SUSPENDED && signal.number != SIGKILL)
        return FAIL_HINTED(err, "Job can not be altered now, try again later",
                           "it is suspended, and takes no signal but KILL");
    if (!known && signal.target == SIGNAL__TARGET__ONE_STEP)
        return FAIL_CODE(err, ERR_INVALID_JOB_ID);
    /* A signal is not stored, so it cannot wait for an agent to come back. */
    for (size_t i = 0; i < job->record->n_node_allocs; i++) {
        const struct node_state *node = node_find(changer->controller, job->record->node_allocs[i]->node);
        if (!job->record->node_allocs[i]->ended && (!node || !node->agent))
            return REFUSE(err, ERR_NODE_UNREACHABLE, "the agent of %s is not running; `berth up` restarts it",
                          job->record->node_allocs[i]->node);
    }
    for (size_t i = 0; i < job->record->n_node_allocs; i++)
        order_send(changer->controller, job, i, ORDER(SIGNAL, signal, &signal));
    return true;
}

static bool cancel_or_signal(struct changer *changer, struct job *job, const JobRef *ref, struct error *err)
{
    const ChangeJobs *request = changer->request;
    bool fatal = request->action == CHANGE_JOBS__ACTION__CANCEL || request->signal == SIGKILL;
    if (!fatal || (ref && ref->part_case && ref->step != STEP_BATCH))
        return send_signal(changer, job, ref, err);
    if (job_has_ended(job->record))
        return FAIL_CODE(err, ERR_ALREADY_DONE);
    job_cancel(changer->controller, job, changer->peer->uid);
    return true;
}

static bool set_hold(struct changer *changer, struct job *job, Reason hold, struct error *err)
{
    if (job_has_ended(job->record))
        return FAIL_CODE(err, ERR_JOB_FINISHED);
    if (job->record->hold == REASON__JobHeldAdmin && !changer->update.by_admin)
        return REFUSE(err, ERR_ACCESS_DENIED, "an administrator has held this job");
    job->record->hold = hold;
    job->record->held_by_site = false;
    if (hold == REASON__None)
        job->record->not_before = 0;
    job_touch(changer->controller, job);
    job_review_soon(changer->controller, job);
    return true;
}

static bool requeue(struct changer *changer, struct job *job, bool hold, struct error *err)
{
    const JobSpec *spec = job->spec->record;
    if (spec->kind != JOB_KIND__BATCH)
        return FAIL(err, "Only batch jobs are accepted or processed");
    if (spec->requeue != CHOICE__YES || changer->controller->closer)
        return REFUSE(err, ERR_DISABLED, "the job has --no-requeue, or the site has JobRequeue=0");
    if (job->record->state == JOB_STATE__PENDING)
        return FAIL_CODE(err, ERR_JOB_PENDING);
    /* Its own request may have crossed the cancellation, which must not be lost. */
    if (job->record->short_runs && job->record->state == JOB_STATE__CANCELLED && job->record->completing)
        return REFUSE(err, ERR_ALREADY_DONE,
                      "it keeps being requeued, and has been cancelled; try again once it has gone");
    if (!job->family->payload_size)
        return REFUSE(err, ERR_DISABLED, "its script is no longer kept");
    if (!job->run && spec_shape(changer->controller, job->spec, err) &&
        !spec_has_quota(changer->controller, job->spec, 1, err))
        return false;
    if (hold && job->record->hold != REASON__JobHeldAdmin)
        job->record->hold = REASON__JobHeldUser;
    job_requeue(changer->controller, job);
    return true;
}

static bool suspend_or_resume(struct changer *changer, struct job *job, bool suspend, struct error *err)
{
    Job *record = job->record;
    if (!changer->update.by_admin)
        return REFUSE(err, ERR_ACCESS_DENIED, "only an administrator can suspend or resume a job");
    if (record->state == JOB_STATE__PENDING)
        return FAIL_CODE(err, ERR_JOB_PENDING);
    if (record->state != (suspend ? JOB_STATE__RUNNING : JOB_STATE__SUSPENDED))
        return FAIL_CODE(err, job_has_ended(record) ? ERR_ALREADY_DONE
                              : suspend             ? ERR_JOB_NOT_RUNNING
                                                    : ERR_JOB_NOT_SUSPENDED);
    if (record->preempted_by)
        return REFUSE(err, ERR_DISABLED, "it has been preempted for job %u%s", record->preempted_by,
                      record->preempt_end ? "" : ", and resumes when its CPUs are free");
    sched_lend_cpus(changer->controller->sched, &job->sched, suspend);
    job_set_suspended(changer->controller, job, suspend);
    return true;
}

static bool change(struct changer *changer, struct job *job, const JobRef *ref, struct error *err)
{
    ChangeJobs__Action action = changer->request->action;
    if (!peer_may_change(changer->controller, changer->peer, job))
        return REFUSE(err, ERR_ACCESS_DENIED, "the job belongs to %s",
                      peer_may_see(changer->controller, changer->peer, job) ? job->spec->record->user : "someone else");
    changer->update.by_admin = peer_oversees(changer->controller, changer->peer, job);
    switch (action) {
    case CHANGE_JOBS__ACTION__CANCEL:
    case CHANGE_JOBS__ACTION__SIGNAL:
        return cancel_or_signal(changer, job, ref, err);
    case CHANGE_JOBS__ACTION__HOLD:
        return set_hold(changer, job, changer->update.by_admin ? REASON__JobHeldAdmin : REASON__JobHeldUser, err);
    case CHANGE_JOBS__ACTION__USER_HOLD:
        return set_hold(changer, job, REASON__JobHeldUser, err);
    case CHANGE_JOBS__ACTION__RELEASE:
        return set_hold(changer, job, REASON__None, err);
    case CHANGE_JOBS__ACTION__REQUEUE:
    case CHANGE_JOBS__ACTION__REQUEUE_HOLD:
        return requeue(changer, job, action == CHANGE_JOBS__ACTION__REQUEUE_HOLD, err);
    case CHANGE_JOBS__ACTION__SUSPEND:
    case CHANGE_JOBS__ACTION__RESUME:
        return suspend_or_resume(changer, job, action == CHANGE_JOBS__ACTION__SUSPEND, err);
    case CHANGE_JOBS__ACTION__UPDATE:
        return job_update(changer->controller, job, &changer->update, err);
    default:
        return FAIL_CODE(err, ERR_DISABLED);
    }
}

static void add_failure(struct changer *changer, const char *job, const struct error *err)
{
    JobFailure *failure = record_new(&job_failure__descriptor);
    failure->kind = err->code == ERR_INVALID_JOB_ID ? JOB_FAILURE__KIND__UNKNOWN
                    : err->code == ERR_ALREADY_DONE ? JOB_FAILURE__KIND__FINISHED
                                                    : JOB_FAILURE__KIND__OTHER;
    record_set_text(&failure->job, job);
    record_set_text(&failure->text, err->text);
    record_set_text(&failure->hint, err->hint);
    RECORD_APPEND(changer->done, failures, failure);
}

static bool is_selected(const JobFilter *filter, const struct job *job)
{
    return filter_matches(filter, job->record, job->spec->record) &&
           filter_has_state(filter, job_shown_state(job->record));
}

/* Of an array, tasks that have ended are passed over while others have not, and each kind of failure is told once. */
static void change_each(struct changer *changer, const struct job_set *jobs, const JobRef *ref)
{
    struct error err, last = {.text = ""};
    bool revives = changer->request->action == CHANGE_JOBS__ACTION__REQUEUE ||
                   changer->request->action == CHANGE_JOBS__ACTION__REQUEUE_HOLD;
    bool any_live = !ref;
    changer->update.job_count = ref ? jobs->count : 0;
    VEC_EACH (job, jobs)
        any_live |= !job_has_ended((*job)->record);
    VEC_EACH (job, jobs) {
        const Job *record = (*job)->record;
        if ((any_live && !revives && job_has_ended(record)) || !is_selected(changer->request->filter, *job))
            continue;
        if (!ref && !peer_may_see(changer->controller, changer->peer, *job))
            continue;
        if (!ref && !peer_may_change(changer->controller, changer->peer, *job) && !changer->request->filter->n_uids)
            continue;
        if (changer->request->action == CHANGE_JOBS__ACTION__SIGNAL && changer->request->signal != SIGKILL &&
            (!ref || jobs->count > 1) && !(*job)->run)
            continue;
        SCOPED(buf, name);
        job_format_id(&name, record);
        if (change(changer, *job, ref, &err))
            continue;
        names_are_known(changer->controller, &err); /* or that is the cause */
        if (!streq(err.text, last.text)) {
            add_failure(changer, name.data, &err);
            last = err;
        }
    }
}

/* Whose such a run is may not be known. */
static bool cancel_newer_run(struct changer *changer, const JobRef *ref)
{
    if (changer->request->action != CHANGE_JOBS__ACTION__CANCEL || ref->n_tasks || ref->part_case)
        return false;
    return peer_level(changer->controller, changer->peer) && recovery_kill_job(changer->controller, ref->id);
}

static void change_named(struct changer *changer, const JobRef *ref)
{
    SCOPED(job_set, jobs);
    SCOPED(buf, name);
    struct error err;
    jobs_named(changer->controller, ref, &jobs);
    change_each(changer, &jobs, ref);
    if (jobs.count || cancel_newer_run(changer, ref))
        return;
    buf_number(&name, ref->id);
    if (ref->n_tasks)
        buf_printf(&name, "_%u", ref->tasks[0]);
    error_set_code(&err, ERR_INVALID_JOB_ID);
    add_failure(changer, name.data, &err);
}

/* A script must not be left believing that jobs which it could not see have been changed. */
static bool may_select(const struct call *call, const JobFilter *filter)
{
    if (!peer_is_kept_from(call->controller, call->peer, PRIVATE_JOBS))
        return true;
    if (call->peer->is_node_root && !filter->n_nodes)
        return REFUSE(call->err, ERR_ACCESS_DENIED, "jobs are private (PrivateData); add -w %s for those on this node",
                      call->peer->via->name);
    return peer_may_ask_about_jobs(call->controller, call->peer, filter, call->err);
}

bool handle_change_jobs(const struct call *call)
{
    const ChangeJobs *request = call->message->change_jobs;
    if (!request->filter || request->signal >= NSIG)
        return FAIL_CODE(call->err, ERR_INCOMPLETE_REQUEST);
    if (!filter_check_nodes(request->filter, call->controller->cluster, call->err))
        return false;
    bool about_hold = request->action >= CHANGE_JOBS__ACTION__HOLD && request->action <= CHANGE_JOBS__ACTION__RELEASE;
    if ((about_hold || (request->action == CHANGE_JOBS__ACTION__UPDATE && request->values)) && vetting_begin(call))
        return true;
    if (!request->filter->n_jobs && !may_select(call, request->filter))
        return false;
    struct changer changer = {
        .controller = call->controller,
        .peer = call->peer,
        .request = request,
        .update = {.request = request},
        .done = record_new(&done__descriptor),
    };
    for (size_t i = 0; i < request->filter->n_jobs; i++)
        change_named(&changer, request->filter->jobs[i]);
    if (!request->filter->n_jobs) {
        SCOPED(job_set, jobs);
        jobs_all(call->controller, &jobs);
        change_each(&changer, &jobs, NULL);
    }
    update_finish(call->controller, &changer.update);
    peer_send(call->controller, call->peer, MESSAGE(DONE, done, changer.done));
    record_free(changer.done);
    return true;
}
