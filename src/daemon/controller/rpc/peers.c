/* Who is calling, what they may ask, and the answers that wait for a commit. */
#include "daemon/controller/machines/machines.h"
#include "lib/base/log.h"

enum caller { ANYONE, OPERATOR, ADMIN, DAEMON, AGENT, RELAY };

/* Handlers of requests about a job also check that the caller owns it. */
static const struct route {
    Message__BodyCase kind;
    enum caller caller;
    enum reach reach;
    bool (*handle)(const struct call *call);
    bool changes; /* so the caller is told if the change cannot be stored */
} routes[] = {
    {MESSAGE__BODY_SUBMIT, ANYONE, REACH_USER, handle_submit, true},
    {MESSAGE__BODY_AWAIT_START, ANYONE, REACH_USER, handle_await_start, false},
    {MESSAGE__BODY_AWAIT_END, ANYONE, REACH_JOB, handle_await_end, false},
    {MESSAGE__BODY_DETACH, ANYONE, REACH_PUBLIC, handle_detach, false},
    {MESSAGE__BODY_GO_PUBLIC, ANYONE, REACH_PUBLIC, handle_go_public, false},
    {MESSAGE__BODY_STEP_CREATE, ANYONE, REACH_JOB, handle_step_create, true},
    {MESSAGE__BODY_LIST_JOBS, ANYONE, REACH_PUBLIC, handle_list_jobs, false},
    {MESSAGE__BODY_LIST_HISTORY, ANYONE, REACH_PUBLIC, handle_list_history, false},
    {MESSAGE__BODY_GET_SCRIPT, ANYONE, REACH_JOB, handle_get_script, false},
    {MESSAGE__BODY_CHANGE_JOBS, ANYONE, REACH_JOB, handle_change_jobs, true},
    {MESSAGE__BODY_DESCRIBE, ANYONE, REACH_PUBLIC, handle_describe, false},
    {MESSAGE__BODY_EXPLAIN, ANYONE, REACH_PUBLIC, handle_explain, false},
    {MESSAGE__BODY_LIST_GPUS, ANYONE, REACH_PUBLIC, handle_list_gpus, false},
    {MESSAGE__BODY_CHANGE_ACCOUNTS, ANYONE, REACH_USER, handle_change_accounts, true},
    {MESSAGE__BODY_LIST_ACCOUNTS, ANYONE, REACH_PUBLIC, handle_list_accounts, false},
    {MESSAGE__BODY_LIST_PRIORITIES, ANYONE, REACH_PUBLIC, handle_list_priorities, false},
    {MESSAGE__BODY_LIST_RESERVATIONS, ANYONE, REACH_PUBLIC, handle_list_reservations, false},
    {MESSAGE__BODY_LIST_USAGE, ANYONE, REACH_PUBLIC, handle_list_usage, false},
    {MESSAGE__BODY_AMEND_JOB, ANYONE, REACH_JOB, handle_amend_job, true},
    {MESSAGE__BODY_DIAGNOSE, ANYONE, REACH_PUBLIC, handle_diagnose, false},
    {MESSAGE__BODY_CHANGE_RESERVATION, OPERATOR, REACH_USER, handle_change_reservation, true},
    {MESSAGE__BODY_PURGE, ADMIN, REACH_USER, handle_purge, true},
    {MESSAGE__BODY_CHANGE_GPUS, ADMIN, REACH_USER, handle_change_gpus, true},
    {MESSAGE__BODY_CHANGE_NODES, ADMIN, REACH_NODE, handle_change_nodes, true},
    {MESSAGE__BODY_CHANGE_PARTITION, ADMIN, REACH_USER, handle_change_partition, true},
    {MESSAGE__BODY_RECONFIGURE, ADMIN, REACH_USER, handle_reconfigure, true},
    {MESSAGE__BODY_SHUTDOWN, DAEMON, REACH_USER, handle_shutdown, true},
    {MESSAGE__BODY_AWAIT_NODES, ADMIN, REACH_MACHINE, handle_await_nodes, false},
    {MESSAGE__BODY_ENROL, DAEMON, REACH_MACHINE, handle_enrol, false},
    {MESSAGE__BODY_REPORT, AGENT, REACH_MACHINE, handle_report, false},
    {MESSAGE__BODY_HEALTH, AGENT, REACH_MACHINE, handle_health, false},
    {MESSAGE__BODY_STUCK, AGENT, REACH_MACHINE, handle_stuck, false},
    {MESSAGE__BODY_TRIAL_PASSED, AGENT, REACH_MACHINE, handle_trial_passed, false},
    {MESSAGE__BODY_RUN_STATE, AGENT, REACH_MACHINE, handle_run_state, false},
    {MESSAGE__BODY_MAKE_TOKEN, ADMIN, REACH_USER, handle_make_token, true},
    {MESSAGE__BODY_LIST_MACHINES, OPERATOR, REACH_USER, handle_list_machines, false},
    {MESSAGE__BODY_REVOKE, ADMIN, REACH_USER, handle_revoke, true},
    {MESSAGE__BODY_LEAVE, DAEMON, REACH_MACHINE, handle_leave, true},
    {MESSAGE__BODY_LOCATE, DAEMON, REACH_MACHINE, handle_locate, false},
    {MESSAGE__BODY_VOUCH, DAEMON, REACH_MACHINE, handle_vouch, false},
    {MESSAGE__BODY_JOIN, RELAY, REACH_PUBLIC, handle_join, true},
    {MESSAGE__BODY_HELLO, RELAY, REACH_PUBLIC, handle_hello, false},
};

struct buf *peer_outbox(struct controller *controller, struct peer *peer)
{
    if (!peer->held.data) {
        buf_reserve(&peer->held, 1);
        VEC_PUSH(&controller->alloc, peer);
    }
    return &peer->held;
}

void peer_send(struct controller *controller, struct peer *peer, const Message *message)
{
    frame_put(peer_outbox(controller, peer), message);
}

void peer_send_last(struct controller *controller, struct peer *peer, const Message *message)
{
    peer_outbox(controller, peer);
    frame_put(&peer->trailing, message);
}

void peer_send_done(struct controller *controller, struct peer *peer, const char *notes)
{
    Done done = DONE__INIT;
    done.notes = (char *)notes;
    peer_send(controller, peer, MESSAGE(DONE, done, &done));
}

Message *peer_unpark(struct controller *controller, struct peer *peer)
{
    Message *request = peer->parked;
    if (request)
        VEC_DROP(&controller->parked, peer);
    peer->parked = NULL;
    return request;
}

void peer_park(struct controller *controller, struct peer *peer, const Message *request, uint32_t awaited)
{
    record_free(peer_unpark(controller, peer));
    peer->parked = record_clone(request);
    peer->parked_for = awaited;
    VEC_PUSH(&controller->parked, peer);
}

void peers_note_news(struct controller *controller, uint32_t awaited)
{
    if (controller->parked.count)
        VEC_PUSH(&controller->news, awaited);
}

void peers_retry_parked(struct controller *controller)
{
    struct numbers news = controller->news;
    struct peer_set due = {0};
    controller->news = (struct numbers){0};
    VEC_SORT(&news, compare_u32);
    for (size_t i = 0; news.count && i < controller->parked.count; i++)
        if (bsearch(&controller->parked.items[i]->parked_for, news.items, news.count, sizeof(uint32_t), compare_u32))
            VEC_PUSH(&due, controller->parked.items[i]);
    VEC_EACH (peer, &due) {
        Message *request = peer_unpark(controller, *peer);
        controller_receive(controller, *peer, request);
        record_free(request);
    }
    VEC_FREE(&due);
    VEC_FREE(&news);
}

struct peer *controller_accept(UNUSED struct controller *controller, void *connection, uid_t uid, gid_t gid)
{
    struct peer *peer = xcalloc(1, sizeof(*peer));
    *peer = (struct peer){.connection = connection, .uid = uid, .gid = gid, .claimed_uid = uid};
    return peer;
}

bool controller_is_agent(const struct peer *peer)
{
    return peer->node;
}

size_t controller_holds_for(const struct peer *peer)
{
    return peer->held.size + peer->sealed.size + peer->trailing.size;
}

bool handle_go_public(const struct call *call)
{
    call->peer->is_public = true;
    peer_send_done(call->controller, call->peer, "");
    return true;
}

static bool may_call(const struct call *call, const struct route *route)
{
    struct peer *peer = call->peer;
    enum caller caller = route->caller;
    uid_t owner = call->controller->io->uid;
    if (peer->trunk)
        return caller == RELAY || trunk_refuse(peer, call->err, "a machine must say for whom it asks", "");
    peer->uid = peer->claimed_uid;
    if (peer->via && !peer_vouch(call, route->reach))
        return false;
    if (owner != 0 && peer->uid != owner)
        return REFUSE(call->err, ERR_ACCESS_DENIED,
                      "this cluster was started without root, so it serves only its owner");
    if (peer->is_public)
        peer->uid = STRANGER;
    if (peer->is_public && route->reach != REACH_PUBLIC)
        return REFUSE(call->err, ERR_ACCESS_DENIED, "this connection may only look");
    bool allowed = caller == ANYONE || (caller == OPERATOR && peer_level(call->controller, peer)) ||
                   (caller == ADMIN && peer_level(call->controller, peer) == PERSON__LEVEL__Administrator) ||
                   (caller == DAEMON && peer->uid == owner) || (caller == AGENT && peer->node);
    if (!allowed && peer->is_demoted)
        return trunk_refuse_as(peer, call->err, ERR_ACCESS_DENIED,
                               "only an administrator can do this, and only from an administrative machine");
    return allowed || REFUSE(call->err, ERR_ACCESS_DENIED, "only an administrator can do this");
}

/* An operator whose name cannot be looked up would be shown too little, with no error. */
static bool can_tell_rights(const struct call *call, const struct route *route)
{
    const struct settings *site = &call->controller->cluster->settings;
    if (route->reach != REACH_PUBLIC || (!site->private_data && !site->history.private_data))
        return true;
    peer_level(call->controller, call->peer);
    return names_are_known(call->controller, call->err);
}

/* A refusal may rest on a name that could not be looked up. The command is then told to try again. */
static void refuse(const struct call *call)
{
    struct buf *outbox = peer_outbox(call->controller, call->peer);
    if (names_are_known(call->controller, call->err)) {
        frame_put_failure(outbox, call->err);
        return;
    }
    log_refusal("a request of user %u must wait: the name service has failed", call->peer->claimed_uid);
    Failure failure = FAILURE__INIT;
    failure.text = call->err->text;
    failure.hint = call->err->hint;
    failure.code = call->err->code;
    failure.away = true;
    frame_put(outbox, MESSAGE(FAILURE, failure, &failure));
}

static bool dispatch(const struct call *call)
{
    for (const struct route *route = routes; route < routes + COUNT(routes); route++) {
        if (route->kind != call->message->body_case)
            continue;
        call->peer->asked_for_change |= route->changes;
        if (route->changes && controller_is_resting(call->controller)) {
            *call->err = call->controller->cannot_store;
            return false;
        }
        return may_call(call, route) && can_tell_rights(call, route) && route->handle(call);
    }
    return REFUSE(call->err, ERR_UNKNOWN_REQUEST, "restart it from the same release as this command");
}

void peer_dispatch(const struct call *call)
{
    const struct controller_io *io = call->controller->io;
    int64_t began_us = io->steady_us(io->context);
    call->controller->lookup_failures = directory_failures(call->controller->directory);
    if (!dispatch(call))
        refuse(call);
    if (!call->vetted)
        statistics_count_call(call, io->steady_us(io->context) - began_us);
}

void controller_receive(struct controller *controller, struct peer *peer, Message *message)
{
    struct error err;
    if (message->body_case == MESSAGE__BODY_SUBMIT && message->submit->spec)
        spec_upgrade_flags(message->submit->spec, true);
    if (message->body_case == MESSAGE__BODY_CHANGE_JOBS && message->change_jobs->values)
        spec_upgrade_flags(message->change_jobs->values, true);
    peer_dispatch(&(struct call){controller, peer, message, &err});
}

void controller_lose(struct controller *controller, struct peer *peer)
{
    struct job *job = job_find(controller, peer->client_of);
    if (job && job->client == peer) {
        job->client = NULL;
        job->client_lost_at = now_s(controller);
        job_review_soon(controller, job);
    }
    controller_drop(controller, peer);
}

void controller_drop(struct controller *controller, struct peer *peer)
{
    struct job *job = job_find(controller, peer->client_of);
    if (job && job->client == peer) {
        job->client = NULL;
        job_cancel(controller, job, job->spec->record->uid);
    }
    if (controller->closer == peer) {
        controller->closer = NULL;
        controller->stopping_jobs = false;
    }
    if (peer->node) {
        node_set_agent(controller, peer->node, NULL);
        node_refresh(controller, peer->node);
        peers_note_news(controller, 0);
    }
    record_free(peer_unpark(controller, peer));
    record_free(peer->being_vetted);
    if (peer->trunk)
        trunk_drop(controller, peer);
    if (peer->held.data)
        VEC_DROP(&controller->alloc, peer);
    if (peer->sealed.data)
        VEC_DROP(&controller->sealed_peers, peer);
    buf_done(&peer->held);
    buf_done(&peer->sealed);
    buf_done(&peer->trailing);
    free(peer);
}
