/* Each user's share of the controller: of its time, its memory and its descriptors. Requests wait here, unread, while
 * their user is ahead of that share. */
#include <unistd.h>

#include "daemon/controller/server/host.h"
#include "lib/base/bits.h"
#include "lib/base/dates.h"
#include "lib/base/log.h"
#include "lib/wire/conn_limits.h"

enum { REQUESTS_A_SECOND = 5000, REQUESTS_AT_ONCE = 20000, SECOND_US = 1000000 };
#define TOO_MANY_REQUESTS "you have made over 5,000 requests a second, which is the limit"
/* The loop rests for a third as long as it has worked for one user, so that others' calls get through quickly. */
enum { WORK_AT_ONCE_US = 10000, REST_DIVISOR = 3 };
enum { SMALL_REQUEST = 4096, FULL_TRUNK = 64 << 20, TRUNK_WAIT_US = 5000 };

TAILQ_HEAD(connections, connection);

struct ration {
    struct server *server;
    uint64_t key;    /* a uid, or one from ration_key_of_machine() */
    bool is_private; /* to one connection of the cluster's owner, for whom its daemons speak */
    struct connections members, due;
    size_t sockets, bytes;
    /* When the requests and the work so far would have been within the share. Both are leaky buckets. */
    int64_t requests_paid_us, work_paid_us;
    uint64_t history_turn;
};

static void on_timer(uv_timer_t *timer);

void rations_start(struct server *server)
{
    uv_timer_init(&server->loop, &server->rations.timer);
    server->rations.timer.data = server;
}

void rations_done(struct server *server)
{
    map_clear(&server->rations.by_user, free);
    VEC_FREE(&server->rations.waiting);
}

uint64_t ration_key_of_machine(const struct key32 *machine, bool for_root)
{
    uint64_t key;
    memcpy(&key, machine->bytes, sizeof(key));
    return (key | BIT(63)) ^ for_root;
}

bool ration_has_socket(const struct server *server, uid_t uid)
{
    const struct ration *ration = map_get(&server->rations.by_user, &(uint64_t){uid}, sizeof(uint64_t));
    return !ration || ration->sockets < allowance_of_connections();
}

struct ration_list {
    struct ration **items;
    size_t count, capacity;
};

/* A user's ration outlives their connections, or connecting afresh would clear its debts. */
static void note_spent(void *context, void *value)
{
    struct ration *ration = value;
    if (TAILQ_EMPTY(&ration->members) && MAX(ration->requests_paid_us, ration->work_paid_us) < clock_steady_us())
        VEC_PUSH((struct ration_list *)context, ration);
}

static void forget_spent(struct rations *rations)
{
    struct ration_list spent = {0};
    map_visit(&rations->by_user, note_spent, &spent);
    VEC_EACH (ration, &spent)
        free(map_take(&rations->by_user, &(*ration)->key, sizeof(uint64_t)));
    VEC_FREE(&spent);
    rations->forget_at = 2 * rations->by_user.count + 64;
}

void ration_join(struct connection *connection, uint64_t key)
{
    struct rations *rations = &connection->server->rations;
    struct ration *ration = map_get(&rations->by_user, &key, sizeof(key));
    if (!ration) {
        if (rations->by_user.count >= rations->forget_at)
            forget_spent(rations);
        ration = xcalloc(1, sizeof(*ration));
        *ration = (struct ration){connection->server, key, key == 0 || key == connection->server->io.uid};
        TAILQ_INIT(&ration->members);
        TAILQ_INIT(&ration->due);
        if (!ration->is_private)
            map_put(&rations->by_user, &key, sizeof(key), ration);
    }
    connection->ration = ration;
    ration->sockets += connection->link != NULL;
    TAILQ_INSERT_TAIL(&ration->members, connection, among_members);
}

static void set_due(struct connection *connection, bool is_due)
{
    struct ration *ration = connection->ration;
    if (connection->is_due)
        TAILQ_REMOVE(&ration->due, connection, among_due);
    if (is_due)
        TAILQ_INSERT_TAIL(&ration->due, connection, among_due);
    connection->is_due = is_due;
}

void ration_leave(struct connection *connection)
{
    struct ration *ration = connection->ration;
    if (!ration)
        return;
    set_due(connection, false);
    TAILQ_REMOVE(&ration->members, connection, among_members);
    ration->sockets -= connection->link != NULL;
    ration->bytes -= connection->weight;
    if (TAILQ_EMPTY(&ration->due))
        VEC_DROP(&connection->server->rations.waiting, ration);
    if (ration->is_private)
        free(ration);
    connection->ration = NULL;
}

static void weigh(struct connection *connection)
{
    size_t weight = channel_unread(&connection->inbox) + connection->unanswered +
                    controller_holds_for(connection->peer) +
                    (connection->link ? channel_backlog(link_channel(connection->link)) : 0);
    connection->ration->bytes += weight - connection->weight;
    connection->weight = weight;
}

void ration_note_answer(struct connection *connection)
{
    connection->unanswered = 0;
    if (connection->ration)
        weigh(connection);
}

/* Nothing says when a caller has read its answer, so the sum can only be too high. */
static bool holds_too_much(struct ration *ration)
{
    struct connection *member;
    if (ration->bytes > MAX_HELD_BYTES)
        TAILQ_FOREACH (member, &ration->members, among_members)
            weigh(member);
    return ration->bytes > MAX_HELD_BYTES;
}

static void refuse(struct connection *connection, const char *cause)
{
    SCOPED(buf, frame);
    if (connection->ration->key > UINT32_MAX)
        log_refusal("refused a caller at %s: %s", gate_host(connection->relay), cause);
    else
        log_refusal("refused user %u: %s", (uid_t)connection->ration->key, cause);
    frame_put_away(&frame, cause);
    connection_end(connection, &frame);
}

static const char *cause_to_refuse(struct ration *ration, int64_t now_us)
{
    enum { EACH_US = SECOND_US / REQUESTS_A_SECOND };
    int64_t paid_us = MAX(ration->requests_paid_us, now_us) + EACH_US;
    if (paid_us - now_us > (int64_t)REQUESTS_AT_ONCE * EACH_US)
        return TOO_MANY_REQUESTS;
    ration->requests_paid_us = paid_us;
    return holds_too_much(ration) ? TOO_MUCH_HELD : NULL;
}

/* False if that was the end of the connection. */
static bool serve_one(struct connection *connection, int64_t now_us)
{
    SCOPED(arena, arena);
    struct channel *inbox = &connection->inbox;
    size_t unread = channel_unread(inbox);
    Message *message = channel_take(inbox, &arena);
    if (!message) {
        SCOPED(buf, frame);
        struct error err;
        error_set(&err, "%s", inbox->fault);
        frame_put_failure(&frame, &err);
        connection_end(connection, &frame);
        return false;
    }
    bool is_free = controller_is_agent(connection->peer) || message->body_case == MESSAGE__BODY_DETACH;
    const char *cause = is_free ? NULL : cause_to_refuse(connection->ration, now_us);
    if (cause) {
        refuse(connection, cause);
        return false;
    }
    connection->unanswered += is_free ? 0 : unread - channel_unread(inbox);
    if (!channel_unread(inbox))
        channel_done(inbox); /* or it would stay as large as its largest message */
    connection_receive(connection, message);
    weigh(connection);
    set_due(connection, channel_can_take(inbox));
    return true;
}

static void serve_due(struct ration *ration)
{
    struct rations *rations = &ration->server->rations;
    int64_t now_us = clock_steady_us();
    bool is_private = ration->is_private;
    for (struct connection *next; (next = TAILQ_FIRST(&ration->due)) && ration->work_paid_us <= now_us;) {
        if (next->relay && gate_backlog(next->relay) > FULL_TRUNK) {
            ration->work_paid_us = now_us + TRUNK_WAIT_US;
            set_due(next, true);
            break;
        }
        int64_t began_us = now_us;
        if (!serve_one(next, now_us) && is_private)
            return;
        now_us = clock_steady_us();
        int64_t work_us = now_us - began_us;
        ration->work_paid_us = MAX(ration->work_paid_us, began_us - WORK_AT_ONCE_US) + work_us + work_us / REST_DIVISOR;
    }
    VEC_DROP(&rations->waiting, ration);
    if (TAILQ_EMPTY(&ration->due))
        return;
    VEC_PUSH(&rations->waiting, ration);
    uint64_t wait_ms = (uint64_t)(ration->work_paid_us - now_us) / 1000 + 1;
    uv_update_time(&ration->server->loop);
    if (!uv_is_active((uv_handle_t *)&rations->timer) || wait_ms < uv_timer_get_due_in(&rations->timer))
        uv_timer_start(&rations->timer, on_timer, wait_ms, 0);
}

static void on_timer(uv_timer_t *timer)
{
    struct rations *rations = &((struct server *)timer->data)->rations;
    for (size_t i = rations->waiting.count; i--;)
        serve_due(rations->waiting.items[i]);
}

void ration_take_bytes(struct connection *connection, ProtobufCBinaryData bytes)
{
    struct ration *ration = connection->ration;
    channel_add(&connection->inbox, bytes.data, bytes.len);
    if (controller_is_agent(connection->peer)) {
        while (channel_can_take(&connection->inbox) && serve_one(connection, 0))
            continue;
        return;
    }
    weigh(connection);
    if (channel_unread(&connection->inbox) > SMALL_REQUEST && holds_too_much(ration)) {
        refuse(connection, TOO_MUCH_HELD);
    } else if (!connection->is_due && channel_can_take(&connection->inbox)) {
        set_due(connection, true);
        serve_due(ration);
    }
}

void ration_take_last_word(struct connection *connection)
{
    SCOPED(arena, arena);
    Message *message =
        channel_unread(&connection->inbox) < SMALL_REQUEST ? channel_take(&connection->inbox, &arena) : NULL;
    if (message && message->body_case == MESSAGE__BODY_DETACH)
        connection_receive(connection, message);
}

struct connection *rations_next_for_history(struct server *server)
{
    while (server->history_queue.count) {
        struct connection **next = server->history_queue.items;
        VEC_EACH (asker, &server->history_queue)
            next = (*asker)->ration->history_turn < (*next)->ration->history_turn ? asker : next;
        struct connection *connection = *next;
        size_t behind = (size_t)(server->history_queue.items + --server->history_queue.count - next);
        memmove(next, next + 1, behind * sizeof(struct connection *));
        connection->ration->history_turn = ++server->rations.history_turns;
        if (!holds_too_much(connection->ration))
            return connection;
        refuse(connection, TOO_MUCH_HELD);
    }
    return NULL;
}
