#include "daemon/controller/requests/await_end.h"

#include "daemon/controller/auth/rights.h"
#include "daemon/controller/jobs/past_jobs.h"
#include "daemon/controller/tables/job.h"
#include "daemon/controller/tables/jobs.h"
#include "lib/wire/channel.h"

bool authorize_await_end(const struct call *call)
{
    const struct controller *controller = call->controller;
    const struct job *job = job_find(controller, call->message->await_end); /* NULL if it has left memory */
    if (call->caller->is_confined && !(job && caller_is_on_node_of(call, job)))
        return REFUSE(call->err, ERR_ACCESS_DENIED, "this machine speaks only for the jobs that run on it");
    if (job)
        return caller_may_see(call, job) || FAIL_CODE(call->err, ERR_INVALID_JOB_ID);
    if (!caller_is_kept_from_records(call, PRIVATE_JOBS))
        return true;
    const struct past_job *past = past_job_find_for(call, call->message->await_end, PAST_SPEC);
    if (!past)
        return false;
    const JobSpec *spec = past->spec;
    if (spec && (spec->uid == call->caller->uid || caller_coordinates(call, spec->account)))
        return true;
    return FAIL_CODE(call->err, ERR_INVALID_JOB_ID);
}

bool handle_await_end(const struct call *call)
{
    struct controller *controller = call->controller;
    const struct job *job = job_find(controller, call->message->await_end);

    if (job && job->submission->unfinished) {
        call_park(call, job->submission->id);
        return true;
    }
    const struct past_job *past = job ? NULL : past_job_find_for(call, call->message->await_end, PAST_RECORDS);
    if (!job && !past)
        return false;

    Finished finished = FINISHED__INIT;
    for (size_t i = 0; i < (job ? job->submission->count : past->records.count); i++) {
        const Job *record = job ? job->submission->jobs[i].record : past->records.items[i];
        finished.status = status_worse(finished.status, record->status);
        if (finished.state == JOB_STATE__PENDING || record->state != JOB_STATE__COMPLETED)
            finished.state = record->state;
        if (record->het_id) /* its script speaks for it */
            break;
    }
    if (finished.state == JOB_STATE__PENDING)
        return FAIL_CODE(call->err, ERR_INVALID_JOB_ID);
    call_answer(call, MESSAGE(FINISHED, finished, &finished));
    return true;
}
