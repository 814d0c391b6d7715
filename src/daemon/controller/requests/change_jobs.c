#include "daemon/controller/requests/change_jobs.h"

#include <signal.h>

#include "daemon/controller/auth/rights.h"
#include "daemon/controller/requests/actions.h"
#include "daemon/controller/requests/job_submit.h"
#include "daemon/controller/requests/update.h"
#include "daemon/controller/restore/newer_runs.h"
#include "daemon/controller/tables/job.h"
#include "daemon/controller/tables/jobs.h"
#include "lib/model/filter.h"
#include "lib/wire/channel.h"

struct changer {
    const struct call *call;
    const ChangeJobs *request;
    struct job_update *update; /* for an UPDATE */
    Done *done;
};

/* `ref` is NULL for a job that only a filter has chosen. `named` is how many jobs it names. */
static bool change(const struct changer *changer, struct job *job, const JobRef *ref, size_t named, struct error *err)
{
    const struct call *call = changer->call;
    if (!caller_may_change(call, job))
        return caller_refuse_job(call, job, err);
    switch (changer->request->action) {
    case CHANGE_JOBS__ACTION__CANCEL:
        return action_signal(call, job, ref, SIGKILL, err);
    case CHANGE_JOBS__ACTION__SIGNAL:
        return action_signal(call, job, ref, changer->request->signal, err);
    case CHANGE_JOBS__ACTION__HOLD:
        return action_hold(call, job, caller_oversees(call, job) ? REASON__JobHeldAdmin : REASON__JobHeldUser, err);
    case CHANGE_JOBS__ACTION__USER_HOLD:
        return action_hold(call, job, REASON__JobHeldUser, err);
    case CHANGE_JOBS__ACTION__RELEASE:
        return action_hold(call, job, REASON__None, err);
    case CHANGE_JOBS__ACTION__REQUEUE:
        return action_requeue(call, job, false, err);
    case CHANGE_JOBS__ACTION__REQUEUE_HOLD:
        return action_requeue(call, job, true, err);
    case CHANGE_JOBS__ACTION__SUSPEND:
        return action_suspend_or_resume(call, job, JOB_SUSPEND, err);
    case CHANGE_JOBS__ACTION__RESUME:
        return action_suspend_or_resume(call, job, JOB_RESUME, err);
    case CHANGE_JOBS__ACTION__UPDATE:
        return job_update_apply(changer->update, job, named, err);
    default:
        return FAIL_CODE(err, ERR_DISABLED);
    }
}

static void add_failure(const struct changer *changer, const char *job, const struct error *err)
{
    JobFailure *failure = record_new(&job_failure__descriptor);
    if (err->code == ERR_INVALID_JOB_ID)
        failure->kind = JOB_FAILURE__KIND__UNKNOWN;
    else if (err->code == ERR_ALREADY_DONE)
        failure->kind = JOB_FAILURE__KIND__FINISHED;
    record_set_text(&failure->job, job);
    record_set_text(&failure->text, err->text);
    record_set_text(&failure->hint, err->hint);
    RECORD_APPEND(changer->done, failures, failure);
}

static bool any_is_live(const struct job_set *jobs)
{
    VEC_EACH (job, jobs)
        if (!job_has_ended((*job)->record))
            return true;
    return false;
}

/* Whether the job is left alone with no word of it. */
static bool is_passed_over(const struct changer *changer, const struct job *job, const JobRef *ref, bool is_alone)
{
    const ChangeJobs *request = changer->request;
    const JobFilter *filter = request->filter;
    if (!filter_matches(filter, job->record, job->spec->record) ||
        !filter_has_state(filter, job_shown_state(job->record)))
        return true;
    if (!ref && !caller_may_see(changer->call, job))
        return true;
    if (!ref && !filter->n_uids && !caller_may_change(changer->call, job))
        return true;
    bool needs_processes = request->action == CHANGE_JOBS__ACTION__SIGNAL && request->signal != SIGKILL;
    return needs_processes && !job->run && !is_alone;
}

/* Of an array, tasks that have ended are passed over while others have not, and a failure is told once for all the
 * tasks that follow each other with it. */
static void change_each(const struct changer *changer, const struct job_set *jobs, const JobRef *ref)
{
    ChangeJobs__Action action = changer->request->action;
    bool revives = action == CHANGE_JOBS__ACTION__REQUEUE || action == CHANGE_JOBS__ACTION__REQUEUE_HOLD;
    bool skips_ended = !revives && (!ref || any_is_live(jobs));
    struct error err, last_told = {.text = ""};
    VEC_EACH (job, jobs) {
        if (skips_ended && job_has_ended((*job)->record))
            continue;
        if (is_passed_over(changer, *job, ref, ref && jobs->count == 1))
            continue;
        if (change(changer, *job, ref, ref ? jobs->count : 0, &err))
            continue;
        call_names_are_known(changer->call, &err); /* or that is the cause */
        if (streq(err.text, last_told.text))
            continue;
        SCOPED(buf, name);
        job_format_id(&name, (*job)->record);
        add_failure(changer, name.data, &err);
        last_told = err;
    }
}

/* Whose a run is that began after a backup may not be known. */
static bool cancel_newer_run(const struct changer *changer, const JobRef *ref)
{
    if (changer->request->action != CHANGE_JOBS__ACTION__CANCEL || ref->n_tasks || ref->part_case)
        return false;
    return caller_is_operator(changer->call) && newer_runs_kill_job(changer->call->controller, ref->id);
}

static void change_named(const struct changer *changer, const JobRef *ref)
{
    SCOPED(job_set, jobs);
    SCOPED(buf, name);
    struct error err;
    jobs_named(changer->call->controller, ref, &jobs);
    change_each(changer, &jobs, ref);
    if (jobs.count || cancel_newer_run(changer, ref))
        return;
    buf_number(&name, ref->id);
    if (ref->n_tasks)
        buf_printf(&name, "_%u", ref->tasks[0]);
    error_set_code(&err, ERR_INVALID_JOB_ID);
    add_failure(changer, name.data, &err);
}

bool validate_change_jobs(const struct call *call)
{
    const ChangeJobs *request = call->message->change_jobs;
    if (!request->filter || request->signal >= NSIG)
        return FAIL_CODE(call->err, ERR_INCOMPLETE_REQUEST);
    if (!filter_check_nodes(request->filter, call->controller->cluster, call->err))
        return false;
    if (request->action == CHANGE_JOBS__ACTION__UPDATE)
        return job_update_validate(request, call->err);
    return true;
}

/* A script must not be left believing that jobs which it could not see have been changed. */
bool authorize_change_jobs(const struct call *call)
{
    const JobFilter *filter = call->message->change_jobs->filter;
    if (filter->n_jobs || !caller_is_kept_from(call, PRIVATE_JOBS))
        return true;
    if (call->caller->is_node_root && !filter->n_nodes)
        return REFUSE(call->err, ERR_ACCESS_DENIED, "jobs are private (PrivateData); add -w %s for those on this node",
                      call->caller->via->name);
    return caller_may_ask_about_jobs(call, filter);
}

static bool concerns_job_submit(ChangeJobs__Action action)
{
    return action == CHANGE_JOBS__ACTION__HOLD || action == CHANGE_JOBS__ACTION__USER_HOLD ||
           action == CHANGE_JOBS__ACTION__RELEASE || action == CHANGE_JOBS__ACTION__UPDATE;
}

bool handle_change_jobs(const struct call *call)
{
    const ChangeJobs *request = call->message->change_jobs;
    if (concerns_job_submit(request->action)) {
        caller_level(call); /* which decides the kind of a hold */
        if (*call->controller->cluster->settings.hooks.job_submit)
            caller_name(call);
        if (!call_names_are_known(call, call->err))
            return false;
        if (job_submit_ask(call))
            return true;
    }
    struct changer changer = {.call = call, .request = request};
    if (request->action == CHANGE_JOBS__ACTION__UPDATE) {
        changer.update = job_update_new(call);
        job_update_ask_groups(changer.update);
        if (!call_names_are_known(call, call->err)) {
            job_update_free(changer.update);
            return false;
        }
    }
    changer.done = record_new(&done__descriptor);
    for (size_t i = 0; i < request->filter->n_jobs; i++)
        change_named(&changer, request->filter->jobs[i]);
    if (!request->filter->n_jobs) {
        SCOPED(job_set, jobs);
        jobs_all(call->controller, &jobs);
        change_each(&changer, &jobs, NULL);
    }
    job_update_free(changer.update);
    call_answer(call, MESSAGE(DONE, done, changer.done));
    record_free(changer.done);
    return true;
}
