/* Relays' connections. Each carries all the callers of one machine. */
#include <errno.h>
#include <poll.h>
#include <unistd.h>

#include "daemon/controller/server/host.h"
#include "lib/base/log.h"
#include "lib/net/tcp.h"
#include "lib/net/tls.h"
#include "lib/statedir/paths.h"
#include "lib/wire/socket.h"

enum { SWEEP_MS = 1000, STRANGER_SWEEPS = 30, MISSED_PINGS = 4, MAX_STRANGERS = 16384, LARGEST_JOIN = 256 << 10 };
enum { MAX_STREAMS = 1 << 17 };

struct relay {
    struct connection *own;
    char *host;
    struct map streams; /* of connections, by number */
    size_t index;
    /* Counted, and not timed, so that a stall of this process is not taken for the relay's silence. */
    unsigned quiet_sweeps;
    bool was_admitted, has_spoken;
    struct key32 key; /* its machine's, once it has spoken */
};

static void lose_stream(void *connection)
{
    connection_drop(connection, false);
}

static void relay_free(struct relay *relay)
{
    struct gate *gate = &relay->own->server->gate;
    map_clear(&relay->streams, lose_stream);
    connection_drop(relay->own, true);
    gate->strangers -= !relay->was_admitted;
    gate->relays.items[gate->relays.count - 1]->index = relay->index;
    VEC_SWAP_OUT(&gate->relays, relay->index);
    free(relay->host);
    free(relay);
}

void gate_drop_all(struct server *server)
{
    while (server->gate.relays.count)
        relay_free(server->gate.relays.items[server->gate.relays.count - 1]);
}

static void on_lost(void *owner)
{
    struct relay *relay = owner;
    const struct channel *channel = link_channel(relay->own->link);
    /* A relay tries several addresses at once, and closes all but one. */
    if (!relay->was_admitted && !relay->has_spoken && *tls_trouble(channel))
        log_refusal("refused %s: %s", relay->host, tls_trouble(channel));
    relay_free(relay);
}

void gate_carry(const struct connection *connection, struct buf *frames)
{
    carry_bytes(connection->relay->own->link, connection->stream,
                (ProtobufCBinaryData){frames->size, (uint8_t *)frames->data});
    buf_done(frames);
}

void gate_close_stream(const struct connection *connection, bool tells)
{
    map_take(&connection->relay->streams, &connection->stream, sizeof(connection->stream));
    if (tells)
        carry_close(connection->relay->own->link, connection->stream);
}

const char *gate_host(const struct relay *relay)
{
    return relay->host;
}

size_t gate_backlog(const struct relay *relay)
{
    return channel_backlog(link_channel(relay->own->link));
}

static struct connection *find_stream(const struct relay *relay, uint32_t number)
{
    return map_get(&relay->streams, &number, sizeof(number));
}

static void open_stream(struct relay *relay, uint32_t number, const Caller *caller)
{
    struct server *server = relay->own->server;
    if (relay->streams.count >= MAX_STREAMS) {
        log_refusal("refused a caller at %s: the machine has too many", relay->host);
        carry_close(relay->own->link, number);
        return;
    }
    struct connection *connection = connection_new(server);
    connection->relay = relay;
    connection->stream = number;
    connection->peer = controller_accept_through(server->controller, connection, relay->own->peer, caller);
    if (caller->identity_case && controller_believes(server->controller, relay->own->peer, caller->uid))
        ration_join(connection, caller->uid);
    else
        ration_join(connection, ration_key_of_machine(&relay->key, caller->identity_case && caller->uid == 0));
    map_put(&relay->streams, &number, sizeof(number), connection);
}

static void take_carried(struct relay *relay, const Carried *carried)
{
    struct connection *connection;
    if (carried->opens && !find_stream(relay, carried->stream))
        open_stream(relay, carried->stream, carried->opens);
    if (carried->data.len && (connection = find_stream(relay, carried->stream)))
        ration_take_bytes(connection, carried->data);
    if (carried->closes && (connection = find_stream(relay, carried->stream)))
        connection_close(connection);
}

/* A stranger may say one thing. */
static void hear_stranger(struct relay *relay, Message *message)
{
    SCOPED(arena, arena);
    struct connection *own = relay->own;
    struct channel *channel = link_channel(own->link);
    struct trunk_end end = {.host = tcp_host(&arena, channel->fd, true),
                            .own_host = tcp_host(&arena, channel->fd, false)};
    if (relay->has_spoken || !tls_peer_key(channel, &end.key))
        return;
    relay->has_spoken = true;
    relay->key = end.key;
    own->peer = controller_accept_relay(own->server->controller, own, &end);
    connection_receive(own, message);
    relay->was_admitted = controller_admits(own->peer);
    own->server->gate.strangers -= relay->was_admitted;
    channel->largest = relay->was_admitted ? 0 : channel->largest;
}

static void on_message(void *owner, Message *message)
{
    struct relay *relay = owner;
    struct connection *own = relay->own;
    server_check_lead(own->server);
    if (!relay->was_admitted) {
        hear_stranger(relay, message);
        return;
    }
    if (!controller_admits(own->peer))
        return;
    relay->quiet_sweeps = 0;
    if (message->body_case == MESSAGE__BODY_CARRIED) {
        take_carried(relay, message->carried);
    } else if (message->body_case == MESSAGE__BODY_PING) {
        controller_note_ping(own->peer, message->ping);
        link_send(own->link, MESSAGE(PING, ping, &(Ping)PING__INIT));
    } else {
        connection_receive(own, message);
    }
}

static void on_sweep(uv_timer_t *timer)
{
    struct server *server = timer->data;
    unsigned patience = MISSED_PINGS * controller_ping_s(server->controller);
    for (size_t i = server->gate.relays.count; i--;) {
        struct relay *relay = server->gate.relays.items[i];
        bool is_out = relay->was_admitted && !controller_admits(relay->own->peer);
        if (++relay->quiet_sweeps <= (is_out ? 1 : relay->was_admitted ? patience : STRANGER_SWEEPS))
            continue;
        if (!is_out && (relay->was_admitted || !relay->has_spoken))
            log_refusal(relay->was_admitted ? "the relay at %s has gone quiet" : "refused %s: it said nothing",
                        relay->host);
        relay_free(relay);
    }
    if (!server->gate.relays.count)
        uv_timer_stop(timer);
}

static void take_relay(struct server *server, int fd)
{
    static const struct link_handlers handlers = {on_message, on_lost};
    SCOPED(arena, arena);
    struct gate *gate = &server->gate;
    if (gate->strangers >= MAX_STRANGERS) {
        log_refusal("refused %s: too many strangers are waiting", tcp_host(&arena, fd, true));
        close(fd);
        return;
    }
    struct relay *relay = xcalloc(1, sizeof(*relay));
    *relay = (struct relay){connection_new(server), xstrdup(text_or(tcp_host(&arena, fd, true), "this machine")),
                            .index = gate->relays.count};
    relay->own->relay = relay;
    relay->own->link = link_new(&server->loop, fd, &handlers, relay);
    link_channel(relay->own->link)->largest = LARGEST_JOIN;
    tls_accept(gate->tls, link_channel(relay->own->link));
    VEC_PUSH(&gate->relays, relay);
    gate->strangers++;
    if (!uv_is_active((uv_handle_t *)&gate->sweep))
        uv_timer_start(&gate->sweep, on_sweep, SWEEP_MS, SWEEP_MS);
}

/* The kernel frees a killed controller's lock before it has closed all its sockets. */
static int listen_patiently(uint32_t port, bool was_ours)
{
    enum { TRIES = 100, PAUSE_MS = 30 };
    int fd = tcp_listen(port);
    for (unsigned tries = 0; fd < 0 && errno == EADDRINUSE && was_ours && tries < TRIES; tries++) {
        poll(NULL, 0, PAUSE_MS);
        fd = tcp_listen(port);
    }
    return fd;
}

static bool open_port(struct server *server, const Network *network, struct error *err)
{
    uint32_t port = network->port;
    if (!port || (server->port.poll && tcp_port(server->port.fd) == port))
        return true;
    int fd = listen_patiently(port, network->n_machines > 0);
    if (fd < 0) {
        error_set(err, "cannot listen on port %u: %s", port, strerror(errno));
        error_hint(err,
                   "stop what has that port; before any machine has joined, `berth token --port` can choose another");
        return false;
    }
    door_open(&server->port, server, fd, take_relay);
    return true;
}

bool gate_open(void *context, const Network *network, struct arena *arena, struct words *addresses, struct error *err)
{
    SCOPED(words, hosts);
    struct server *server = context;
    struct key32 secret;
    const char *path = state_trunk_socket(arena, server->options.state);
    tls_free(server->gate.tls);
    server->gate.tls = key_take(network->secret_key, &secret) ? tls_new(&secret, err) : NULL;
    if (!server->gate.tls || !open_port(server, network, err) || !server_write_membership(server, network, err))
        return false;
    int fd = server->trunk.poll ? server->trunk.fd : socket_listen(path);
    if (fd < 0)
        return FAIL(err, "cannot listen on %s: %s", path, strerror(errno));
    if (!server->trunk.poll)
        door_open(&server->trunk, server, fd, take_relay);
    if (network->port)
        tcp_list_own_hosts(arena, &hosts);
    VEC_EACH (host, &hosts)
        VEC_PUSH(addresses, tcp_address(arena, *host, network->port));
    VEC_PUSH(addresses, path);
    return true;
}

void gate_done(struct server *server)
{
    door_shut(&server->trunk);
    door_shut(&server->port);
    uv_timer_stop(&server->gate.sweep);
    tls_free(server->gate.tls);
    server->gate.tls = NULL;
    VEC_FREE(&server->gate.relays);
}
