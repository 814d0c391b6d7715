#include "daemon/controller/requests/change_jobs.h"

#include <signal.h>

#include "daemon/controller/auth/rights.h"
#include "daemon/controller/core/errands.h"
#include "daemon/controller/core/holds.h"
#include "daemon/controller/jobs/dependency_text.h"
#include "daemon/controller/jobs/reviews.h"
#include "daemon/controller/requests/actions.h"
#include "daemon/controller/requests/crontab.h"
#include "daemon/controller/requests/het_actions.h"
#include "daemon/controller/requests/job_submit.h"
#include "daemon/controller/requests/top.h"
#include "daemon/controller/requests/update.h"
#include "daemon/controller/restore/newer_runs.h"
#include "daemon/controller/tables/job.h"
#include "daemon/controller/tables/jobs.h"
#include "lib/model/filter.h"
#include "lib/wire/channel.h"

enum { LONGEST_NOTICE = 4096 };

/* How far a walk through the request's jobs has come. A filter that names none counts as one reference. */
struct cursor {
    size_t ref;
    uint32_t next_id; /* 0 until that reference has been begun on */
    size_t named;     /* by it; 0 for a filter */
    bool skips_ended;
};

enum stage {
    ASKING, /* the name service about groups, so that a failure of that changes nothing */
    CHANGING,
    ANSWERING,
};

struct changer {
    struct errand errand;
    const struct call *call; /* of this stint, as is the request */
    const ChangeJobs *request;
    struct job_update *update; /* for an UPDATE */
    enum stage stage;
    struct cursor cursor;
    uint32_t last_id; /* jobs that came after the request are left alone */
    size_t changed;
    struct respec respec; /* for a RELEASE */
    struct pass_bar bar;
    struct error last_told;
    Done *done;
};

/* `ref` is NULL for a job that only a filter has chosen. `named` is how many jobs it names. */
static bool change(struct changer *changer, struct job *job, const JobRef *ref, size_t named, struct error *err)
{
    const struct call *call = changer->call;
    if (!caller_may_change(call, job))
        return caller_refuse_job(call, job, err);
    if (!het_allows_action(call, job, ref, err) || !crontab_allows_change(call, job, ref, err))
        return false;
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
        return action_release(call, job, &changer->respec, err);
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
    case CHANGE_JOBS__ACTION__NOTIFY:
        return action_notify(call, job, err);
    case CHANGE_JOBS__ACTION__UPDATE_STEPS:
        return action_update_steps(call, job, ref, err);
    default:
        return FAIL_CODE(err, ERR_DISABLED);
    }
}

static void add_failure(const struct changer *changer, const char *job, const struct error *err)
{
    JobFailure *failure = record_new(&job_failure__descriptor);
    if (err->code == ERR_INVALID_JOB_ID)
        failure->kind = JOB_FAILURE__KIND__UNKNOWN;
    else if (err->code == ERR_ALREADY_DONE || err->code == ERR_JOB_FINISHED)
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
    if (!filter_matches(filter, job->record, job->spec->record) || !filter_has_state_of(filter, job->record))
        return true;
    if (het_passes_over(changer->call, job, ref) || (!ref && !caller_may_see(changer->call, job)))
        return true;
    if (!ref && !filter->n_uids && !caller_may_change(changer->call, job))
        return true;
    bool needs_processes = (request->action == CHANGE_JOBS__ACTION__SIGNAL && request->signal != SIGKILL) ||
                           request->action == CHANGE_JOBS__ACTION__NOTIFY;
    return needs_processes && !job->run && !is_alone;
}

/* Of an array, tasks that have ended are passed over while others have not, and a failure is told once for all the
 * tasks that follow each other with it. False if the job must wait for the name service. */
static bool visit(struct changer *changer, struct job *job, const JobRef *ref)
{
    const struct cursor *cursor = &changer->cursor;
    struct error err;
    if (is_passed_over(changer, job, ref, cursor->named == 1) || (cursor->skips_ended && job_has_ended(job->record)))
        return true;
    if (changer->update)
        job_update_ask_groups(changer->update, job);
    if (changer->stage == ASKING)
        return !name_inquiry_is_full(changer->call->names);
    if (changer->call->names->awaited)
        return false;
    if (change(changer, job, ref, cursor->named, &err)) {
        changer->changed++;
        return true;
    }
    call_names_are_known(changer->call, &err); /* or that is the cause */
    if (!streq(err.text, changer->last_told.text)) {
        SCOPED(buf, name);
        if (job->record->het_id && ref && !ref->component_case)
            buf_number(&name, ref->id);
        else
            job_format_id(&name, job->record);
        add_failure(changer, name.data, &err);
        changer->last_told = err;
    }
    return true;
}

/* Whose a run is that began after a backup may not be known. */
static bool cancel_newer_run(const struct changer *changer, const JobRef *ref)
{
    if (changer->request->action != CHANGE_JOBS__ACTION__CANCEL || ref->n_tasks || ref->part_case ||
        ref->component_case)
        return false;
    return caller_is_operator(changer->call) && newer_runs_kill_job(changer->call->controller, ref->id);
}

static void tell_of_unknown(const struct changer *changer, const JobRef *ref)
{
    SCOPED(buf, name);
    struct error err;
    buf_number(&name, ref->id);
    if (ref->n_tasks)
        buf_printf(&name, "_%u", ref->tasks[0]);
    if (ref->component_case)
        buf_printf(&name, "+%u", ref->offset);
    error_set_code(&err, ERR_INVALID_JOB_ID);
    add_failure(changer, name.data, &err);
}

static void begin_ref(struct changer *changer, const JobRef *ref)
{
    SCOPED(job_set, jobs);
    ChangeJobs__Action action = changer->request->action;
    bool revives = action == CHANGE_JOBS__ACTION__REQUEUE || action == CHANGE_JOBS__ACTION__REQUEUE_HOLD;
    if (ref)
        jobs_named(changer->call->controller, ref, &jobs);
    changer->cursor.next_id = 1;
    changer->cursor.named = jobs.count;
    changer->cursor.skips_ended = !revives && (!ref || any_is_live(&jobs));
    changer->last_told.text[0] = '\0';
    if (ref && !jobs.count && changer->stage == CHANGING && !cancel_newer_run(changer, ref))
        tell_of_unknown(changer, ref);
}

/* False if it has had to stop before the reference's last job. */
static bool walk_ref(struct changer *changer, const JobRef *ref, size_t *done)
{
    enum { AT_ONCE = 64 };
    struct controller *controller = changer->call->controller;
    SCOPED(job_set, jobs);
    do {
        jobs.count = 0;
        if (ref)
            jobs_named_from(controller, ref, changer->cursor.next_id, AT_ONCE, &jobs);
        else
            jobs_from(controller, changer->cursor.next_id, AT_ONCE, &jobs);
        VEC_EACH (job, &jobs) {
            uint32_t id = (*job)->record->id;
            if (id > changer->last_id)
                return true;
            if (!hold_allows_more(controller, (*done)++) || !visit(changer, *job, ref))
                return false;
            changer->cursor.next_id = id + 1;
        }
    } while (jobs.count >= AT_ONCE);
    return true;
}

/* False if it has had to stop before the last job. */
static bool walk(struct changer *changer)
{
    const JobFilter *filter = changer->request->filter;
    struct cursor *cursor = &changer->cursor;
    for (size_t done = 0; cursor->ref < MAX(filter->n_jobs, 1); *cursor = (struct cursor){.ref = cursor->ref + 1}) {
        JobRef widened =
            filter->n_jobs ? het_widen_ref(changer->call, filter->jobs[cursor->ref]) : (JobRef)JOB_REF__INIT;
        const JobRef *ref = filter->n_jobs ? &widened : NULL;
        if (!hold_allows_more(changer->call->controller, done))
            return false;
        if (!cursor->next_id)
            begin_ref(changer, ref);
        done += ref && !cursor->named;
        if (!walk_ref(changer, ref, &done))
            return false;
    }
    return true;
}

/* False if the name service has failed, or must be waited for. */
static bool do_stint(struct changer *changer)
{
    const struct call *call = changer->call;
    if (changer->stage == ASKING) {
        struct cursor start = changer->cursor;
        bool has_asked_all = walk(changer);
        if (!call_names_are_known(call, call->err)) {
            changer->cursor = start;
            return false;
        }
        if (!has_asked_all)
            return true;
        changer->stage = CHANGING;
        changer->cursor = (struct cursor){0};
    }
    if (changer->stage == CHANGING && walk(changer))
        changer->stage = ANSWERING;
    if (changer->stage == CHANGING && changer->changed && !call->names->awaited)
        pass_bar_place(call->controller, &changer->bar);
    else
        pass_bar_lift(call->controller, &changer->bar);
    return !call->names->awaited;
}

static void release(struct controller *controller, struct errand *errand)
{
    struct changer *changer = CONTAINER_OF(errand, struct changer, errand);
    pass_bar_lift(controller, &changer->bar);
    job_update_free(changer->update);
    record_free(changer->done);
    free(changer);
}

static struct changer *changer_new(const struct call *call)
{
    struct changer *changer = xcalloc(1, sizeof(*changer));
    changer->errand = (struct errand){.release = release, .outlives_caller = true};
    changer->last_id = jobs_last_id(call->controller);
    changer->done = record_new(&done__descriptor);
    if (call->message->change_jobs->action == CHANGE_JOBS__ACTION__UPDATE)
        changer->update = job_update_new(call);
    changer->stage = changer->update && job_update_needs_groups(changer->update) ? ASKING : CHANGING;
    return changer;
}

/* After a change to many jobs the answer has a turn of its own, by when they have been reviewed. */
static bool go_on(const struct call *call)
{
    struct changer *changer = CONTAINER_OF(call->peer->errand, struct changer, errand);
    bool has_waited = changer->stage == ANSWERING;
    changer->call = call;
    changer->request = call->message->change_jobs;
    if (changer->update)
        job_update_begin_stint(changer->update, call);
    bool has_names = do_stint(changer);
    if (changer->update)
        job_update_end_stint(changer->update);
    if (!has_names)
        return false;
    changer->done->count = (uint32_t)changer->changed;
    if (changer->stage == ANSWERING && (has_waited || hold_is_few(call->controller, changer->changed)))
        call_answer(call, MESSAGE(DONE, done, changer->done));
    else
        call_await_turn(call);
    return true;
}

bool validate_change_jobs(const struct call *call)
{
    const ChangeJobs *request = call->message->change_jobs;
    if (!request->filter || request->signal >= NSIG)
        return FAIL_CODE(call->err, ERR_INCOMPLETE_REQUEST);
    if (!filter_check_nodes(request->filter, call->controller->cluster, call->err))
        return false;
    if (strlen(request->notice) > LONGEST_NOTICE)
        return REFUSE(call->err, ERR_TOO_LONG, "a message can have %d bytes", LONGEST_NOTICE);
    if (request->action == CHANGE_JOBS__ACTION__UPDATE || request->action == CHANGE_JOBS__ACTION__UPDATE_STEPS)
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
    if (request->action == CHANGE_JOBS__ACTION__TOP)
        return handle_top(call);
    if (call->peer->errand)
        return go_on(call);
    if (concerns_job_submit(request->action)) {
        caller_level(call); /* which decides the kind of a hold */
        if (*call->controller->cluster->settings.hooks.job_submit)
            caller_name(call);
        if (!call_names_are_known(call, call->err))
            return false;
        if (job_submit_ask(call))
            return true;
    }
    bool is_update = request->action == CHANGE_JOBS__ACTION__UPDATE;
    if (is_update && !conditions_have_targets(call, request->values->dependency))
        return false;
    call->peer->errand = &changer_new(call)->errand;
    return go_on(call);
}
