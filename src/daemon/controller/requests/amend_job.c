#include "daemon/controller/requests/amend_job.h"

#include "daemon/controller/auth/rights.h"
#include "daemon/controller/core/commit.h"
#include "daemon/controller/jobs/admit.h"
#include "daemon/controller/jobs/past_jobs.h"
#include "daemon/controller/jobs/reviews.h"
#include "daemon/controller/tables/job.h"
#include "daemon/controller/tables/jobs.h"
#include "daemon/controller/tables/specs.h"
#include "lib/model/job_fields.h"
#include "lib/model/job_state.h"
#include "lib/policy/sacctmgr/transaction.h"
#include "lib/sched/sched.h"

enum { LONGEST_VALUE = 64 << 10 };

/* The job's present spec, from memory or else from the store. */
static bool find_spec(const struct call *call, const JobSpec **spec)
{
    uint32_t id = call->message->amend_job->job_id;
    const struct job *job = job_find(call->controller, id);
    const struct past_job *past = job ? NULL : past_job_find_for(call, id, PAST_SPEC);
    if (!job && !past)
        return false;
    *spec = job ? job->spec->record : past->spec;
    return *spec || FAIL_CODE(call->err, ERR_INVALID_JOB_ID);
}

bool validate_amend_job(const struct call *call)
{
    const AmendJob *request = call->message->amend_job;
    for (size_t i = 0; i < request->n_settings; i++) {
        const Setting *setting = request->settings[i];
        const struct job_field *field = job_field_for_sacctmgr(setting->key);
        if (!field)
            return FAIL_HINTED(
                call->err, "That cannot be changed in a job's record",
                "%s is none of Comment, AdminComment, SystemComment, Extra, DerivedExitCode and NewWCKey",
                setting->key);
        uint32_t status;
        if (field->offset == offsetof(JobSpec, derived_status) &&
            (!parse_u32(setting->value, &status) || status > UINT16_MAX))
            return FAIL(call->err, "DerivedExitCode takes a wait status from 0 to %d, such as 256 for exit code 1",
                        UINT16_MAX);
        if (strlen(setting->value) > LONGEST_VALUE)
            return REFUSE(call->err, ERR_TOO_LONG, "sacctmgr can set a job's %s to %d bytes", field->sacctmgr[0],
                          LONGEST_VALUE);
    }
    return true;
}

bool authorize_amend_job(const struct call *call)
{
    const AmendJob *request = call->message->amend_job;
    const struct job *job = job_find(call->controller, request->job_id);
    const JobSpec *spec;
    if (!find_spec(call, &spec))
        return false;
    if (job ? caller_oversees(call, job) : caller_is_operator(call))
        return true;
    bool is_owner = job ? caller_owns(call, job) : call->caller->uid == spec->uid && !call->caller->is_confined;
    if (!is_owner)
        return REFUSE(call->err, ERR_ACCESS_DENIED, "the job belongs to someone else");
    for (size_t i = 0; i < request->n_settings; i++) {
        const struct job_field *field = job_field_for_sacctmgr(request->settings[i]->key);
        if (field->needs_operator)
            return REFUSE(call->err, ERR_ACCESS_DENIED, "only an operator can set the %s", field->sacctmgr[0]);
    }
    return true;
}

/* The accounts may be large, so they are stored only with the first transaction. Loading makes good their count. */
static void note_transaction(const struct call *call)
{
    SCOPED(arena, arena);
    const AmendJob *request = call->message->amend_job;
    Transaction *transaction =
        transaction_describe_job(&arena, request->job_id, request->settings, request->n_settings);
    Accounts *accounts = call->controller->policy->tree.record;
    transaction->id = ++accounts->last_transaction;
    if (transaction->id == 1)
        batch_put_document(commit_batch(call->controller), accounts);
    transaction->time = now_s(call->controller);
    transaction->actor = (char *)caller_name(call);
    batch_put_transaction(commit_batch(call->controller), transaction);
}

bool handle_amend_job(const struct call *call)
{
    struct controller *controller = call->controller;
    const AmendJob *request = call->message->amend_job;
    struct job *job = job_find(controller, request->job_id);
    const JobSpec *old;
    if (!find_spec(call, &old))
        return false;
    struct spec *spec = spec_new(record_clone(old));
    for (size_t i = 0; i < request->n_settings; i++) {
        const struct job_field *field = job_field_for_sacctmgr(request->settings[i]->key);
        record_set_text((char **)((char *)spec->record + field->offset), request->settings[i]->value);
    }
    if (!job_fields_check_sizes(spec->record, call->err)) {
        spec_put(controller, spec);
        return false;
    }
    if (job)
        spec->record->array_throttle = job->submission->throttle;
    spec_store(controller, spec);
    batch_move_to_spec(commit_batch(controller), request->job_id, spec->id);
    if (job) {
        sched_dequeue(controller->sched, &job->sched);
        spec_put(controller, job->spec);
        job->spec = spec_get(spec);
        if (job_phase(job->record) == JOB_PENDING) /* its priority is worked out from its shapes */
            spec_shape(controller, spec, &(struct error){0});
        job_touch(controller, job);
        job_review_soon(controller, job);
    } else {
        past_job_replace_spec(controller, request->job_id, spec->record);
    }
    spec_put(controller, spec);
    note_transaction(call);
    call_done(call, "");
    return true;
}
