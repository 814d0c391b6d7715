#include "daemon/controller/server/callers.h"

#include <assert.h>
#include <sys/queue.h>
#include <unistd.h>

#include "daemon/controller/server/history_reader.h"
#include "daemon/controller/server/ratelimit.h"
#include "lib/base/log.h"
#include "lib/wire/conn_limits.h"
#include "lib/wire/socket.h"

/* A user who holds too much can still make a request of this size, and be told. */
enum { SMALL_REQUEST = 4096 };

struct caller {
    struct endpoint endpoint;
    struct callers *callers;
    LIST_ENTRY(caller) among_all;
    struct peer *peer;

    struct link *link; /* NULL for one that a relay carries, which has the next four */
    const struct caller_route *route;
    void *route_context;
    uint32_t stream;
    const char *host;

    struct channel inbox;
    uint64_t key;
    struct ratelimit_member *member;
    size_t unanswered; /* bytes of requests since it was last sent anything */
    struct helper_call *job_submit_call;
};

struct callers {
    uv_loop_t *loop;
    struct election *election;
    struct helpers *lua_helpers;
    struct controller *controller;
    struct ratelimit *ratelimit;
    struct history_reader *history;
    LIST_HEAD(, caller) all;
};

/* ---- Sending, and ending ---- */

static void send_frames(struct endpoint *endpoint, struct buf *frames)
{
    struct caller *caller = CONTAINER_OF(endpoint, struct caller, endpoint);
    election_check(caller->callers->election);
    if (caller->link)
        link_send_frames(caller->link, frames);
    else
        caller->route->send(caller->route_context, caller->stream, frames);
    caller->unanswered = 0;
    if (caller->member)
        ratelimit_weigh(caller->member);
}

/* `tell_controller` is controller_drop() or controller_lose(). */
static void caller_free(struct caller *caller, void (*tell_controller)(struct controller *, struct peer *))
{
    struct callers *callers = caller->callers;
    history_reader_forget(callers->history, caller);
    ratelimit_leave(caller->member);
    caller->member = NULL;
    tell_controller(callers->controller, caller->peer);
    helper_call_abandon(caller->job_submit_call);
    link_close(caller->link);
    channel_done(&caller->inbox);
    LIST_REMOVE(caller, among_all);
    free(caller);
}

/* Sends the frames, as far as the socket takes them, and hangs up. */
static void hang_up(struct caller *caller, struct buf *frames)
{
    send_frames(&caller->endpoint, frames);
    if (!caller->link)
        caller->route->end(caller->route_context, caller->stream);
    caller_free(caller, controller_drop);
}

/* As if the controller were away, so that the command tries again. */
static void refuse_over_limit(struct caller *caller, const char *limit)
{
    SCOPED(buf, frame);
    if (ratelimit_key_is_uid(caller->key))
        log_refusal("refused user %u: %s", (uid_t)caller->key, limit);
    else
        log_refusal("refused a caller at %s: %s", caller->host, limit);
    frame_put_away(&frame, limit);
    hang_up(caller, &frame);
}

static void refuse_nonsense(struct caller *caller)
{
    SCOPED(buf, frame);
    struct error err;
    error_set(&err, "%s", caller->inbox.fault);
    frame_put_failure(&frame, &err);
    hang_up(caller, &frame);
}

/* ---- Serving ---- */

static void deliver(struct caller *caller, Message *message)
{
    struct controller *controller = caller->callers->controller;
    if (message->body_case == MESSAGE__BODY_ENROL && controller_is_resting(controller)) {
        SCOPED(buf, frame);
        frame_put_away(&frame, "it cannot store its state");
        send_frames(&caller->endpoint, &frame);
        return;
    }
    controller_receive(controller, caller->peer, message);
}

/* False if that was the end of the caller. */
static bool serve_one(void *owner, int64_t now_us)
{
    SCOPED(arena, arena);
    struct caller *caller = owner;
    size_t unread_before = channel_unread(&caller->inbox);
    controller_begin_reading(caller->callers->controller);
    Message *message = channel_take(&caller->inbox, &arena);
    if (!message) {
        refuse_nonsense(caller);
        return false;
    }
    bool is_free = controller_is_agent(caller->peer) || message->body_case == MESSAGE__BODY_DETACH;
    if (!is_free) {
        const char *limit = ratelimit_charge(caller->member, now_us);
        if (limit) {
            refuse_over_limit(caller, limit);
            return false;
        }
        caller->unanswered += unread_before - channel_unread(&caller->inbox);
    }
    if (!channel_unread(&caller->inbox))
        channel_done(&caller->inbox); /* or it would stay as large as its largest message */
    deliver(caller, message);
    ratelimit_weigh(caller->member);
    ratelimit_set_due(caller->member, channel_can_take(&caller->inbox));
    return true;
}

static bool is_blocked(void *owner)
{
    const struct caller *caller = owner;
    return controller_is_busy_with(caller->peer) || (!caller->link && caller->route->is_full(caller->route_context));
}

static size_t count_bytes(void *owner)
{
    const struct caller *caller = owner;
    size_t bytes = channel_unread(&caller->inbox) + caller->unanswered + controller_holds_for(caller->peer);
    if (caller->link)
        bytes += channel_backlog(link_channel(caller->link));
    return bytes;
}

void caller_take_bytes(struct caller *caller, ProtobufCBinaryData bytes)
{
    channel_add(&caller->inbox, bytes.data, bytes.len);
    if (controller_is_agent(caller->peer)) {
        while (channel_can_take(&caller->inbox))
            if (!serve_one(caller, 0))
                return;
        return;
    }
    ratelimit_weigh(caller->member);
    if (channel_unread(&caller->inbox) > SMALL_REQUEST && ratelimit_holds_too_much(caller->member))
        refuse_over_limit(caller, TOO_MUCH_HELD);
    else if (channel_can_take(&caller->inbox))
        ratelimit_request(caller->member);
}

/* srun does not wait to hear that it has detached, so that must count even if it has not had its turn. */
static void take_last_word(struct caller *caller)
{
    SCOPED(arena, arena);
    if (channel_unread(&caller->inbox) >= SMALL_REQUEST)
        return;
    Message *message = channel_take(&caller->inbox, &arena);
    if (message && message->body_case == MESSAGE__BODY_DETACH)
        deliver(caller, message);
}

void caller_close(struct caller *caller)
{
    take_last_word(caller);
    caller_free(caller, controller_drop);
}

void caller_lose(struct caller *caller)
{
    caller_free(caller, controller_lose);
}

/* ---- New callers ---- */

static struct caller *caller_new(struct callers *callers, uint64_t key, bool is_socket)
{
    struct caller *caller = xcalloc(1, sizeof(*caller));
    caller->endpoint.send = send_frames;
    caller->callers = callers;
    caller->key = key;
    caller->member = ratelimit_join(callers->ratelimit, key, is_socket, caller);
    LIST_INSERT_HEAD(&callers->all, caller, among_all);
    return caller;
}

static void on_bytes(void *caller, ProtobufCBinaryData bytes)
{
    caller_take_bytes(caller, bytes);
}

static void on_lost(void *caller)
{
    caller_close(caller);
}

void callers_take_socket(struct callers *callers, int fd)
{
    static const struct link_handlers handlers = {.lost = on_lost, .bytes = on_bytes};
    struct ucred who;
    if (!socket_peer(fd, &who)) {
        close(fd);
        return;
    }
    if (!ratelimit_has_room_for_socket(callers->ratelimit, who.uid)) {
        conn_limits_turn_away(fd, who.uid);
        return;
    }
    struct caller *caller = caller_new(callers, who.uid, true);
    caller->link = link_new(callers->loop, fd, &handlers, caller);
    caller->peer = controller_accept(callers->controller, &caller->endpoint, who.uid, who.gid);
}

/* A machine spends a user's share only if it may speak for that user. */
static uint64_t key_of_carried(const struct callers *callers, const struct carried_caller *carried)
{
    const Caller *claim = carried->claim;
    if (!claim->identity_case)
        return ratelimit_key_of_machine(carried->machine, false);
    if (controller_believes(callers->controller, carried->relay, claim->uid))
        return claim->uid;
    return ratelimit_key_of_machine(carried->machine, claim->uid == 0);
}

struct caller *callers_take_carried(struct callers *callers, const struct carried_caller *carried)
{
    struct caller *caller = caller_new(callers, key_of_carried(callers, carried), false);
    caller->route = carried->route;
    caller->route_context = carried->context;
    caller->stream = carried->stream;
    caller->host = carried->host;
    caller->peer = controller_accept_through(callers->controller, &caller->endpoint, carried->relay, carried->claim);
    return caller;
}

/* ---- Work away from the loop ---- */

static struct caller *caller_of(struct endpoint *endpoint)
{
    assert(endpoint->send == send_frames);
    return CONTAINER_OF(endpoint, struct caller, endpoint);
}

static bool has_room_for_history(void *asker)
{
    const struct caller *caller = asker;
    return caller->link ? !channel_backlog(link_channel(caller->link)) : !is_blocked(asker);
}

static void on_history(void *asker, struct buf *frames)
{
    send_frames(&((struct caller *)asker)->endpoint, frames);
}

static void on_history_refused(void *asker)
{
    refuse_over_limit(asker, TOO_MUCH_HELD);
}

void caller_answer_history(struct endpoint *endpoint, const Message *question, const char *cluster)
{
    struct caller *caller = caller_of(endpoint);
    history_reader_ask(caller->callers->history, caller, caller->member, question, cluster);
}

static void on_job_submit_done(void *context, UNUSED const Message *request, const Message *answer)
{
    struct caller *caller = context;
    caller->job_submit_call = NULL;
    controller_job_submit_done(caller->callers->controller, caller->peer, answer);
}

void caller_run_job_submit(struct endpoint *endpoint, const JobSubmitCall *request)
{
    struct caller *caller = caller_of(endpoint);
    struct helper_terms terms = {
        .title = "job_submit.lua",
        .timeout_s = request->timeout_s,
        .answer = on_job_submit_done,
        .context = caller,
    };
    caller->job_submit_call =
        helpers_ask(caller->callers->lua_helpers, MESSAGE(JOB_SUBMIT, job_submit, (JobSubmitCall *)request), &terms);
}

/* ---- All of them ---- */

struct callers *callers_new(uv_loop_t *loop, struct election *election, uid_t owner, struct helpers *lua_helpers)
{
    static const struct ratelimit_handlers for_ratelimit = {
        .serve = serve_one,
        .is_blocked = is_blocked,
        .count_bytes = count_bytes,
    };
    static const struct history_handlers for_history = {
        .has_room = has_room_for_history,
        .answer = on_history,
        .refuse = on_history_refused,
    };
    struct callers *callers = xcalloc(1, sizeof(*callers));
    *callers = (struct callers){
        .loop = loop,
        .election = election,
        .lua_helpers = lua_helpers,
        .ratelimit = ratelimit_new(loop, owner, &for_ratelimit),
        .history = history_reader_new(loop, election_store(election), &for_history),
    };
    LIST_INIT(&callers->all);
    return callers;
}

void callers_attach(struct callers *callers, struct controller *controller)
{
    assert(LIST_EMPTY(&callers->all));
    callers->controller = controller;
}

void callers_drop_all(struct callers *callers)
{
    struct caller *next = LIST_FIRST(&callers->all);
    while (next) {
        struct caller *caller = next;
        next = LIST_NEXT(caller, among_all);
        assert(caller->link);
        caller_free(caller, controller_drop);
    }
}

void callers_advance(struct callers *callers)
{
    history_reader_advance(callers->history);
}

void callers_stop(struct callers *callers)
{
    callers_drop_all(callers);
    history_reader_free(callers->history);
    ratelimit_free(callers->ratelimit);
    callers->ratelimit = NULL;
}

void callers_free(struct callers *callers)
{
    if (!callers)
        return;
    assert(!callers->ratelimit);
    free(callers);
}
