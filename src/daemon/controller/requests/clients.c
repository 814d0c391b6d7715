#include "daemon/controller/requests/clients.h"

#include "daemon/controller/auth/rights.h"
#include "daemon/controller/core/parked.h"
#include "daemon/controller/jobs/het_members.h"
#include "daemon/controller/jobs/orders.h"
#include "daemon/controller/jobs/reviews.h"
#include "daemon/controller/jobs/run.h"
#include "daemon/controller/jobs/stop.h"
#include "daemon/controller/tables/jobs.h"
#include "lib/wire/channel.h"

/* NULL if the peer waits for none. */
static struct job *job_of_client(const struct controller *controller, const struct peer *peer)
{
    struct job *job = job_find(controller, peer->client_of);
    return job && job->client == peer ? job : NULL;
}

bool client_may_attach(const struct call *call, const struct job *job)
{
    const struct job *awaited = job_of_client(call->controller, call->peer);
    if (awaited && awaited != job)
        return FAIL(call->err, "This connection already waits for job %u", awaited->record->id);
    return true;
}

void client_attach(struct controller *controller, struct peer *peer, struct job *job)
{
    job->client = peer;
    peer->client_of = job->record->id;
    job_review_soon(controller, job);
}

void client_gone(struct controller *controller, struct peer *peer)
{
    struct job *job = job_of_client(controller, peer);
    if (!job)
        return;
    job->client = NULL;
    job_cancel(controller, job, job->spec->record->uid);
}

void client_cut_off(struct controller *controller, struct peer *peer)
{
    struct job *job = job_of_client(controller, peer);
    if (!job)
        return;
    job->client = NULL;
    job->client_lost_at = now_s(controller);
    job_review_soon(controller, job);
}

bool client_await_start(const struct call *call, struct job *job)
{
    struct controller *controller = call->controller;
    if (job_has_ended(job->record)) {
        error_set(call->err, "Job allocation %u has been revoked", job->record->id);
        error_hint(call->err, "%s", job->record->failure);
        return false;
    }
    if (!client_may_attach(call, job))
        return false;
    if (job->client != call->peer)
        client_attach(controller, call->peer, job);
    if (!job_is_wholly_ready(job)) {
        peer_park(controller, call->peer, MESSAGE(AWAIT_START, await_start, job->record->id), job->record->id);
        return true;
    }
    job->run->is_handed_over = true;
    Allocation allocation;
    Site site;
    SCOPED(arena, arena);
    allocation_fill(controller, job, &allocation, &site);
    het_members_describe(job, &allocation, &arena);
    call_answer(call, MESSAGE(ALLOCATION, allocation, &allocation));
    return true;
}

bool authorize_await_start(const struct call *call)
{
    const struct job *job = job_find(call->controller, call->message->await_start);
    if (!job || job->spec->record->kind == JOB_KIND__BATCH || job_is_follower(job->record))
        return FAIL_CODE(call->err, ERR_INVALID_JOB_ID);
    if (!caller_owns(call, job))
        return FAIL_CODE(call->err, ERR_ACCESS_DENIED);
    return true;
}

bool handle_await_start(const struct call *call)
{
    return client_await_start(call, job_find(call->controller, call->message->await_start));
}

bool handle_detach(const struct call *call)
{
    struct job *job = job_of_client(call->controller, call->peer);
    if (job && job->run)
        job->client = NULL;
    return true;
}
