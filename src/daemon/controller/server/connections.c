/* Callers, and the work that is done for one of them away from the loop. */
#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#include "daemon/controller/server/host.h"
#include "lib/accounting/answer.h"
#include "lib/base/dates.h"
#include "lib/net/tcp.h"
#include "lib/wire/conn_limits.h"
#include "lib/wire/socket.h"

static bool take_caller(struct door *door)
{
    struct server *server = door->server;
    int fd = door == &server->port ? tcp_accept(door->fd) : socket_accept(door->fd);
    if (fd >= 0) {
        door->take(server, fd);
        return true;
    }
    if (errno == EMFILE || errno == ENFILE) {
        /* Turn the caller away, or the loop would spin on it. */
        fd_close(&server->spare_fd);
        fd = socket_accept(door->fd);
        fd_close(&fd);
        server->spare_fd = open("/dev/null", O_RDONLY | O_CLOEXEC);
    }
    return false;
}

/* Commands are let in by the crowd, so that none is long behind another user's flood. Relays come one each time round,
 * so that a crowd of handshakes does not hold up the rest. */
static void on_incoming(uv_poll_t *poll, UNUSED int status, UNUSED int events)
{
    enum { CROWD = 64 };
    struct door *door = poll->data;
    for (int left = door == &door->server->local ? CROWD : 1; left && take_caller(door);)
        left--;
}

void door_open(struct door *door, struct server *server, int fd, void (*take)(struct server *server, int fd))
{
    door_shut(door);
    *door = (struct door){server, take, xcalloc(1, sizeof(uv_poll_t)), fd};
    uv_poll_init(&server->loop, door->poll, fd);
    door->poll->data = door;
    uv_poll_start(door->poll, UV_READABLE, on_incoming);
}

void door_shut(struct door *door)
{
    if (!door->poll)
        return;
    uv_close((uv_handle_t *)door->poll, handle_free);
    close(door->fd);
    *door = (struct door){0};
}

struct connection *connection_new(struct server *server)
{
    struct connection *connection = xcalloc(1, sizeof(*connection));
    connection->server = server;
    connection->index = server->connections.count;
    VEC_PUSH(&server->connections, connection);
    return connection;
}

void connection_drop(struct connection *connection, bool is_gone)
{
    struct server *server = connection->server;
    ration_leave(connection);
    if (connection->peer)
        (is_gone ? controller_drop : controller_lose)(server->controller, connection->peer);
    link_close(connection->link);
    channel_done(&connection->inbox);
    server->connections.items[server->connections.count - 1]->index = connection->index;
    VEC_SWAP_OUT(&server->connections, connection->index);
    if (server->history.connection == connection)
        server->history.connection = NULL;
    VEC_DROP(&server->history_queue, connection);
    helper_call_abandon(connection->vetting);
    record_free(connection->query);
    free(connection);
}

void connections_drop_all(struct server *server)
{
    gate_drop_all(server);
    while (server->connections.count)
        connection_drop(server->connections.items[server->connections.count - 1], true);
}

static void io_send(void *server, void *receiver, struct buf *frames)
{
    struct connection *connection = receiver;
    server_check_lead(server);
    if (connection->link)
        link_send_frames(connection->link, frames);
    else
        gate_carry(connection, frames);
    ration_note_answer(connection);
}

void connection_end(struct connection *connection, struct buf *frames)
{
    io_send(connection->server, connection, frames);
    if (!connection->link)
        gate_close_stream(connection, true);
    connection_drop(connection, true);
}

void connection_close(struct connection *connection)
{
    ration_take_last_word(connection);
    if (!connection->link)
        gate_close_stream(connection, false);
    connection_drop(connection, true);
}

void connection_receive(struct connection *connection, Message *message)
{
    struct server *server = connection->server;
    if (message->body_case != MESSAGE__BODY_ENROL || !controller_is_resting(server->controller)) {
        controller_receive(server->controller, connection->peer, message);
        return;
    }
    struct buf frame = {0};
    frame_put_away(&frame, "it cannot store its state");
    io_send(server, connection, &frame);
}

static void on_bytes(void *connection, ProtobufCBinaryData bytes)
{
    ration_take_bytes(connection, bytes);
}

static void on_lost(void *connection)
{
    connection_close(connection);
}

void connection_take_local(struct server *server, int fd)
{
    static const struct link_handlers handlers = {.lost = on_lost, .bytes = on_bytes};
    struct ucred caller;
    if (!socket_peer(fd, &caller)) {
        close(fd);
    } else if (!ration_has_socket(server, caller.uid)) {
        allowance_turn_away(fd, caller.uid);
    } else {
        struct connection *connection = connection_new(server);
        connection->link = link_new(&server->loop, fd, &handlers, connection);
        connection->peer = controller_accept(server->controller, connection, caller.uid, caller.gid);
        ration_join(connection, caller.uid);
    }
}

static void run_history(uv_work_t *work)
{
    struct server *server = work->data;
    struct history_read *read = &server->history;
    accounting_answer(server->io.store, read->query, read->cluster, clock_wall_ms() / 1000, &read->frames);
}

static void after_history(uv_work_t *work, UNUSED int status)
{
    struct server *server = work->data;
    struct history_read *read = &server->history;
    if (read->connection)
        io_send(server, read->connection, &read->frames);
    buf_done(&read->frames);
    record_free(read->query);
    free(read->cluster);
    read->busy = false;
}

/* One at a time, which leaves the pool's other thread for commits. */
void connections_read_history(struct server *server)
{
    struct connection *connection = server->history.busy ? NULL : rations_next_for_history(server);
    if (!connection)
        return;
    server->history =
        (struct history_read){{.data = server}, true, connection, connection->query, xstrdup(server->cluster_name)};
    connection->query = NULL;
    uv_queue_work(&server->loop, &server->history.work, run_history, after_history);
}

static void io_answer_history(void *context, void *asker, const Message *query, const char *cluster)
{
    struct server *server = context;
    struct connection *connection = asker;
    if (connection->query)
        return;
    free(server->cluster_name);
    server->cluster_name = xstrdup(cluster);
    connection->query = record_clone(query);
    VEC_PUSH(&server->history_queue, connection);
}

static void on_vetted(void *context, UNUSED const Message *request, const Message *answer)
{
    struct connection *connection = context;
    connection->vetting = NULL;
    controller_vetted(connection->server->controller, connection->peer, answer);
}

static void io_vet(void *context, void *asker, const Vet *request)
{
    struct connection *connection = asker;
    connection->vetting =
        helpers_ask(&((struct server *)context)->vetters, MESSAGE(VET, vet, (Vet *)request),
                    &(struct helper_terms){"job_submit.lua", request->timeout_s, on_vetted, connection});
}

void connections_fill_io(struct controller_io *io)
{
    io->send = io_send;
    io->answer_history = io_answer_history;
    io->vet = io_vet;
    io->open_network = gate_open;
}
