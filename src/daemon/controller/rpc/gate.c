#include "daemon/controller/rpc/gate.h"

#include <assert.h>

#include "daemon/controller/auth/call.h"
#include "daemon/controller/auth/machine_auth.h"
#include "daemon/controller/auth/rights.h"
#include "daemon/controller/core/commit.h"
#include "daemon/controller/core/errands.h"
#include "daemon/controller/core/holds.h"
#include "daemon/controller/core/outbox.h"
#include "daemon/controller/core/parked.h"
#include "daemon/controller/core/statistics.h"
#include "daemon/controller/requests/job_submit.h"
#include "daemon/controller/rpc/routes.h"
#include "lib/base/log.h"
#include "lib/wire/channel.h"
#include "lib/wire/features.h"

/* Fills in the call's identity. */
static bool identify(const struct call *call, const struct route *route, struct identity *identity)
{
    const struct peer *peer = call->peer;
    uid_t owner = call->controller->io->uid;
    if (peer->via && !machine_vouch(call, route->trust, identity))
        return false;
    if (owner != 0 && identity->uid != owner)
        return REFUSE(call->err, ERR_ACCESS_DENIED,
                      "this cluster was started without root, so it serves only its owner");
    if (!identity->is_public)
        return true;
    identity->uid = ANONYMOUS_UID;
    if (route->trust != TRUST_NONE)
        return REFUSE(call->err, ERR_ACCESS_DENIED, "this connection may only look");
    return true;
}

static bool has_role(const struct call *call, enum caller_role role)
{
    switch (role) {
    case ROLE_ANYONE:
        return true;
    case ROLE_OPERATOR:
        return caller_is_operator(call);
    case ROLE_ADMIN:
        return caller_level(call) == PERSON__LEVEL__Administrator;
    case ROLE_DAEMON:
        return call->caller->uid == call->controller->io->uid;
    case ROLE_AGENT:
        return call->peer->node != NULL;
    default:
        return false;
    }
}

static bool check_caller(const struct call *call, const struct route *route, struct identity *identity)
{
    if (call->peer->relay)
        return route->role == ROLE_RELAY || call_refuse_machine(call, "a machine must say for whom it asks", "");
    if (!identify(call, route, identity))
        return false;
    if (has_role(call, route->role))
        return true;
    if (identity->is_demoted)
        return call_refuse_machine_as(call, ERR_ACCESS_DENIED,
                                      "only an administrator can do this, and only from an administrative machine");
    return REFUSE(call->err, ERR_ACCESS_DENIED, "only an administrator can do this");
}

/* An operator whose name cannot be looked up would be shown too little, with no error. */
static bool can_tell_rights(const struct call *call, const struct route *route)
{
    const struct settings *site = &call->controller->cluster->settings;
    bool has_secrets = site->private_data || site->history.private_data;
    if (route->trust != TRUST_NONE || route->naming == NAME_UNUSED || !has_secrets)
        return true;
    caller_level(call);
    return call_names_are_known(call, call->err);
}

static bool has_name_for_handler(const struct call *call, const struct route *route)
{
    bool is_for_users = route->role == ROLE_ANYONE || route->role == ROLE_OPERATOR || route->role == ROLE_ADMIN;
    bool has_name = !call->caller->is_confined && call->caller->uid != ANONYMOUS_UID;
    if (route->naming == NAME_FOR_HANDLER && is_for_users && has_name)
        user_cache_prepare(call->controller->users, call->caller->uid);
    return route->naming == NAME_UNUSED || !call->names->awaited;
}

static bool pass_through(const struct call *call, struct identity *identity)
{
    if (!features_check(call->message, "the controller", call->err))
        return false;
    const struct route *route = route_find(call->message->body_case);
    if (!route)
        return REFUSE(call->err, ERR_UNKNOWN_REQUEST, "restart it from the same release as this command");
    if (route->changes) {
        outbox_note_change(call->peer);
        if (!commit_takes_changes(call->controller, call->err))
            return false;
    }
    if (!check_caller(call, route, identity) || !can_tell_rights(call, route))
        return false;
    if (!route->validate(call) || !route->authorize(call) || !has_name_for_handler(call, route))
        return false;
    bool is_handled = route->handle(call);
    assert(!is_handled || route->naming == NAME_UNUSED || !call->names->awaited);
    return is_handled;
}

/* A refusal may rest on a name that could not be looked up. The command is then told to try again. */
static void refuse(const struct call *call)
{
    if (call_names_are_known(call, call->err)) {
        peer_send_failure(call->controller, call->peer, call->err);
        return;
    }
    log_refusal("a request of user %u must wait: the name service has failed", call->peer->claimed_uid);
    Failure failure = FAILURE__INIT;
    failure.code = call->err->code;
    failure.text = call->err->text;
    failure.hint = call->err->hint;
    failure.away = true;
    call_answer(call, MESSAGE(FAILURE, failure, &failure));
}

static struct progress just_come(const struct controller *controller, bool passed_job_submit)
{
    return (struct progress){.came_us = steady_us(controller), .passed_job_submit = passed_job_submit};
}

static void dispatch(struct controller *controller, struct peer *peer, const Message *request, struct progress progress)
{
    struct error err;
    struct name_inquiry names = {.since_us = progress.came_us};
    struct identity identity = {
        .uid = peer->claimed_uid,
        .gid = peer->claimed_gid,
        .is_public = peer->is_public,
        .via = peer->via,
    };
    struct call call = {
        .controller = controller,
        .peer = peer,
        .caller = &identity,
        .message = request,
        .err = &err,
        .names = &names,
        .passed_job_submit = progress.passed_job_submit,
    };
    hold_turn_to(controller, message_kind_name(request->body_case));
    int64_t began_us = steady_us(controller);
    uint64_t parked_before = parked_count(controller);
    name_inquiry_begin(controller->users, &names);
    bool is_handled = pass_through(&call, &identity);
    name_inquiry_end(controller->users, &names);
    bool has_failed = !is_handled && parked_count(controller) == parked_before; /* or else it waits for a read */
    if (has_failed && names.awaited)
        peer_pause(controller, peer, request, NEWS_OF_NAME(names.awaited), progress);
    else if (has_failed)
        refuse(&call);
    if (!progress.passed_job_submit && !peer_progress(peer))
        statistics_count_call(controller, request->body_case, identity.uid, steady_us(controller) - began_us);
    if (parked_count(controller) == parked_before)
        errand_end(controller, peer);
}

void gate_receive(struct controller *controller, struct peer *peer, Message *request)
{
    /* Commands on other machines may be of an earlier release. */
    if (request->body_case == MESSAGE__BODY_SUBMIT && request->submit->spec)
        spec_upgrade_flags(request->submit->spec, true);
    if (request->body_case == MESSAGE__BODY_CHANGE_JOBS && request->change_jobs->values)
        spec_upgrade_flags(request->change_jobs->values, true);
    if (request->body_case == MESSAGE__BODY_SUBMIT)
        request->submit->screened = 0;
    if (request->body_case == MESSAGE__BODY_CHANGE_JOBS && request->change_jobs->filter)
        request->change_jobs->filter->page_from = 0; /* it says how far job_submit.lua has come */
    errand_end(controller, peer);
    dispatch(controller, peer, request, just_come(controller, false));
}

void gate_retry_parked(struct controller *controller)
{
    struct peer_set due = {0};
    parked_list_due(controller, &due);
    for (size_t i = 0; i < due.count && hold_allows_more(controller, i); i++) {
        struct peer *peer = due.items[i];
        struct progress progress = peer_progress(peer) ? *peer_progress(peer) : just_come(controller, false);
        dispatch(controller, peer, parked_begin_try(controller, peer), progress);
        parked_end_try(controller);
    }
    VEC_FREE(&due);
}

void gate_take_job_submit_answer(struct controller *controller, struct peer *peer, const Message *answer)
{
    Message *request = peer->with_job_submit;
    struct changed_request changed;
    assert(request);
    peer->with_job_submit = NULL;
    errand_end(controller, peer);
    if (job_submit_take_answer(controller, peer, request, answer, &changed))
        dispatch(controller, peer, &changed.message, just_come(controller, job_submit_has_seen_all(request)));
    record_free(request);
}
