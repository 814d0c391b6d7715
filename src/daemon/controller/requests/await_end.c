#include "daemon/controller/requests/await_end.h"

#include "daemon/controller/auth/rights.h"
#include "daemon/controller/tables/job.h"
#include "daemon/controller/tables/jobs.h"
#include "lib/store/lookup.h"
#include "lib/wire/channel.h"

bool authorize_await_end(const struct call *call)
{
    SCOPED(arena, arena);
    const struct controller *controller = call->controller;
    const struct job *job = job_find(controller, call->message->await_end); /* NULL if it has left memory */
    const JobSpec *spec;
    if (call->caller->is_confined && !(job && caller_is_on_node_of(call, job)))
        return REFUSE(call->err, ERR_ACCESS_DENIED, "this machine speaks only for the jobs that run on it");
    if (job)
        return caller_may_see(call, job) || FAIL_CODE(call->err, ERR_INVALID_JOB_ID);
    if (!caller_is_kept_from_records(call, PRIVATE_JOBS))
        return true;
    if (!store_read_spec(controller->io->store, call->message->await_end, &arena, &spec, call->err))
        return false;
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
    SCOPED(arena, arena);
    SCOPED(job_records, records);
    for (uint32_t i = 0; job && i < job->submission->count; i++)
        VEC_PUSH(&records, job->submission->jobs[i].record);
    if (!job && !store_read_jobs(controller->io->store, call->message->await_end, &arena, &records, call->err))
        return false;

    Finished finished = FINISHED__INIT;
    VEC_EACH (record, &records) {
        finished.status = status_worse(finished.status, (*record)->status);
        if (finished.state == JOB_STATE__PENDING || (*record)->state != JOB_STATE__COMPLETED)
            finished.state = (*record)->state;
    }
    if (finished.state == JOB_STATE__PENDING)
        return FAIL_CODE(call->err, ERR_INVALID_JOB_ID);
    call_answer(call, MESSAGE(FINISHED, finished, &finished));
    return true;
}
