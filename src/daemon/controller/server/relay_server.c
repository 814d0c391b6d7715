#include "daemon/controller/server/relay_server.h"

#include <assert.h>
#include <errno.h>
#include <poll.h>
#include <sys/queue.h>
#include <unistd.h>

#include "daemon/controller/server/own_membership.h"
#include "lib/base/dates.h"
#include "lib/base/log.h"
#include "lib/base/map.h"
#include "lib/net/carry.h"
#include "lib/net/listener.h"
#include "lib/net/strangers.h"
#include "lib/net/tcp.h"
#include "lib/net/tls.h"
#include "lib/privsep/broker.h"
#include "lib/privsep/privilege.h"
#include "lib/statedir/paths.h"
#include "lib/wire/conn_limits.h"
#include "lib/wire/features.h"
#include "lib/wire/socket.h"

/* docs/trust.md states the limits on strangers. */
enum { MAX_STRANGERS = 16384, MAX_STRANGERS_PER_SOURCE = 1024, STRANGER_GRACE_MS = 5000, LARGEST_JOIN = 256 << 10 };
enum { SWEEP_MS = 1000, STRANGER_SWEEPS = 30, MISSED_PINGS = 4 };
enum { MAX_STREAMS = 1 << 17, FULL_BACKLOG = 64 << 20 };

enum relay_phase {
    RELAY_SILENT,   /* a stranger that has yet to say anything */
    RELAY_ANSWERED, /* a stranger that has had its one message: it has joined, or has been refused */
    RELAY_ADMITTED, /* it may have been revoked since */
};

struct relay {
    struct endpoint endpoint;
    struct relay_server *server;
    LIST_ENTRY(relay) among_all;
    struct link *link;
    char *host; /* for the log */
    enum relay_phase phase;
    struct stranger *place; /* until it is admitted */
    struct peer *peer;      /* once it has spoken */
    struct key32 key;       /* likewise */
    struct map streams;     /* of callers, by number */
    /* Counted, and not timed, so that a stall of this process is not taken for the relay's silence. */
    unsigned quiet_sweeps;
};

struct relay_server {
    struct relay_server_setup setup;
    struct controller *controller;
    struct tls *tls;
    struct listener *socket, *port; /* each may be NULL */
    struct strangers *strangers;
    LIST_HEAD(, relay) relays;
    uv_timer_t *sweep;
};

static void send_frames(struct endpoint *endpoint, struct buf *frames)
{
    struct relay *relay = CONTAINER_OF(endpoint, struct relay, endpoint);
    election_check(relay->server->setup.election);
    link_send_frames(relay->link, frames);
}

static void lose_stream(void *caller)
{
    caller_lose(caller);
}

static void relay_free(struct relay *relay)
{
    map_clear(&relay->streams, lose_stream);
    if (relay->peer)
        controller_drop(relay->server->controller, relay->peer);
    link_close(relay->link);
    stranger_leave(relay->place);
    LIST_REMOVE(relay, among_all);
    free(relay->host);
    free(relay);
}

/* ---- Streams ---- */

static struct caller *find_stream(const struct relay *relay, uint32_t stream)
{
    return map_get(&relay->streams, &stream, sizeof(stream));
}

static struct caller *take_stream(struct relay *relay, uint32_t stream)
{
    return map_take(&relay->streams, &stream, sizeof(stream));
}

static void send_on_stream(void *context, uint32_t stream, struct buf *frames)
{
    const struct relay *relay = context;
    carry_bytes(relay->link, stream, (ProtobufCBinaryData){.len = frames->size, .data = (uint8_t *)frames->data});
    buf_done(frames);
}

static void end_stream(void *context, uint32_t stream)
{
    struct relay *relay = context;
    take_stream(relay, stream);
    carry_close(relay->link, stream);
}

static bool is_full(void *context)
{
    const struct relay *relay = context;
    return channel_backlog(link_channel(relay->link)) > FULL_BACKLOG;
}

static void open_stream(struct relay *relay, uint32_t stream, const Caller *claim)
{
    static const struct caller_route route = {.send = send_on_stream, .end = end_stream, .is_full = is_full};
    if (relay->streams.count >= MAX_STREAMS) {
        log_refusal("refused a caller at %s: the machine has too many", relay->host);
        carry_close(relay->link, stream);
        return;
    }
    struct carried_caller carried = {
        .route = &route,
        .context = relay,
        .stream = stream,
        .relay = relay->peer,
        .machine = &relay->key,
        .host = relay->host,
        .claim = claim,
    };
    map_put(&relay->streams, &stream, sizeof(stream), callers_take_carried(relay->server->setup.callers, &carried));
}

/* The bytes may end the stream, so it is looked up again after them. */
static void take_carried(struct relay *relay, const Carried *carried)
{
    if (carried->opens && !find_stream(relay, carried->stream))
        open_stream(relay, carried->stream, carried->opens);
    struct caller *caller = find_stream(relay, carried->stream);
    if (caller && carried->data.len)
        caller_take_bytes(caller, carried->data);
    caller = carried->closes ? take_stream(relay, carried->stream) : NULL;
    if (caller)
        caller_close(caller);
}

/* ---- Messages ---- */

/* The command at the other end of a stream is told too, and a stream with a piece left out would be nonsense. */
static void refuse_message(struct relay *relay, const Message *message, const struct error *lack)
{
    SCOPED(buf, frame);
    log_refusal("refused a message from the relay at %s: %s", relay->host, lack->hint);
    frame_put_failure(&frame, lack);
    if (message->body_case != MESSAGE__BODY_CARRIED) {
        link_send_frames(relay->link, &frame);
        return;
    }
    uint32_t stream = message->carried->stream;
    send_on_stream(relay, stream, &frame);
    carry_close(relay->link, stream);
    struct caller *caller = take_stream(relay, stream);
    if (caller)
        caller_lose(caller);
}

/* A Failure is never answered, or two releases could refuse each other's refusals for ever. */
static void hear_relay(struct relay *relay, Message *message)
{
    struct error lack;
    relay->quiet_sweeps = 0;
    if (message->body_case == MESSAGE__BODY_FAILURE) {
        log_refusal("the relay at %s refused a message: %s", relay->host,
                    text_or(message->failure->hint, message->failure->text));
    } else if (!features_check(message, "the controller", &lack)) {
        refuse_message(relay, message, &lack);
    } else if (message->body_case == MESSAGE__BODY_CARRIED) {
        take_carried(relay, message->carried);
    } else if (message->body_case == MESSAGE__BODY_PING) {
        controller_note_ping(relay->peer, message->ping);
        link_send(relay->link, MESSAGE(PING, ping, &(Ping)PING__INIT));
    } else {
        controller_receive(relay->server->controller, relay->peer, message);
    }
}

static void hear_stranger(struct relay *relay, Message *message)
{
    SCOPED(arena, arena);
    struct controller *controller = relay->server->controller;
    struct channel *channel = link_channel(relay->link);
    struct error lack;
    if (!tls_peer_key(channel, &relay->key))
        return;
    relay->phase = RELAY_ANSWERED;
    if (!features_check(message, "the controller", &lack)) {
        refuse_message(relay, message, &lack);
        return;
    }
    struct relay_end end = {
        .key = relay->key,
        .host = tcp_peer_host(&arena, channel->fd),
        .own_host = tcp_own_host(&arena, channel->fd),
    };
    relay->peer = controller_accept_relay(controller, &relay->endpoint, &end);
    controller_receive(controller, relay->peer, message);
    if (!controller_admits(relay->peer))
        return;
    relay->phase = RELAY_ADMITTED;
    stranger_leave(relay->place);
    relay->place = NULL;
    channel->largest = 0;
}

static void on_message(void *owner, Message *message)
{
    struct relay *relay = owner;
    election_check(relay->server->setup.election);
    if (relay->phase == RELAY_SILENT)
        hear_stranger(relay, message);
    else if (relay->phase == RELAY_ADMITTED && controller_admits(relay->peer))
        hear_relay(relay, message);
}

/* A relay tries several addresses at once and closes all but one, so only trouble with TLS is logged. */
static void on_lost(void *owner)
{
    struct relay *relay = owner;
    const char *trouble = tls_trouble(link_channel(relay->link));
    if (relay->phase == RELAY_SILENT && *trouble)
        log_refusal("refused %s: %s", relay->host, trouble);
    relay_free(relay);
}

/* ---- Coming and going ---- */

/* One that has been revoked has a sweep in which to be told. */
static bool has_outstayed(const struct relay *relay)
{
    if (relay->phase != RELAY_ADMITTED)
        return relay->quiet_sweeps > STRANGER_SWEEPS;
    if (!controller_admits(relay->peer))
        return relay->quiet_sweeps > 1;
    return relay->quiet_sweeps > MISSED_PINGS * controller_ping_s(relay->server->controller);
}

static void on_sweep(uv_timer_t *timer)
{
    struct relay_server *server = timer->data;
    struct relay *next = LIST_FIRST(&server->relays);
    if (!next)
        uv_timer_stop(timer);
    while (next) {
        struct relay *relay = next;
        next = LIST_NEXT(relay, among_all);
        relay->quiet_sweeps++;
        if (!has_outstayed(relay))
            continue;
        if (relay->phase == RELAY_SILENT)
            log_refusal("refused %s: it said nothing", relay->host);
        else if (relay->phase == RELAY_ADMITTED && controller_admits(relay->peer))
            log_refusal("the relay at %s has gone quiet", relay->host);
        relay_free(relay);
    }
}

static void evict(void *owner)
{
    struct relay *relay = owner;
    log_refusal("refused %s: it did not prove in time who it is", relay->host);
    relay->place = NULL;
    relay_free(relay);
}

static void take_connection(struct relay_server *server, int fd, const char *host, const char *source)
{
    static const struct link_handlers handlers = {.message = on_message, .lost = on_lost};
    struct relay *relay = xcalloc(1, sizeof(*relay));
    relay->place = stranger_enter(server->strangers, source, clock_steady_ms(), relay);
    if (!relay->place) {
        log_refusal("refused %s: too many strangers are waiting", source);
        close(fd);
        free(relay);
        return;
    }
    relay->endpoint.send = send_frames;
    relay->server = server;
    relay->host = xstrdup(host);
    relay->link = link_new(server->setup.loop, fd, &handlers, relay);
    link_channel(relay->link)->largest = LARGEST_JOIN;
    tls_accept(server->tls, link_channel(relay->link));
    LIST_INSERT_HEAD(&server->relays, relay, among_all);
    if (!uv_is_active((uv_handle_t *)server->sweep))
        uv_timer_start(server->sweep, on_sweep, SWEEP_MS, SWEEP_MS);
}

static void take_from_port(void *server, int fd)
{
    SCOPED(arena, arena);
    const char *host = tcp_peer_host(&arena, fd);
    if (*host)
        take_connection(server, fd, host, host);
    else
        close(fd); /* it has gone already, and must not pass for this machine */
}

/* Any user of this machine can connect here, so each is a source. */
static void take_from_socket(void *server, int fd)
{
    SCOPED(arena, arena);
    struct ucred who;
    if (socket_peer(fd, &who))
        take_connection(server, fd, "this machine", arena_printf(&arena, "user %u", who.uid));
    else
        close(fd);
}

void relay_server_drop_all(struct relay_server *server)
{
    struct relay *next = LIST_FIRST(&server->relays);
    while (next) {
        struct relay *relay = next;
        next = LIST_NEXT(relay, among_all);
        relay_free(relay);
    }
}

/* ---- Listening ---- */

/* Relays are taken one each time round the loop, so that a crowd of handshakes does not hold up the rest. */
enum { ACCEPT_BATCH = 1 };

static int listen_once(const struct relay_server *server, uint32_t port)
{
    int broker = run_as_broker(server->setup.run_as);
    int fd = tcp_listen(port);
    if (fd < 0 && errno == EACCES && broker >= 0)
        fd = broker_listen(broker, port);
    return fd;
}

/* The kernel frees a killed controller's lock before it has closed all its sockets. */
static int listen_patiently(const struct relay_server *server, uint32_t port, bool was_ours)
{
    enum { TRIES = 100, PAUSE_MS = 30 };
    int fd = listen_once(server, port);
    for (unsigned tries = 0; fd < 0 && errno == EADDRINUSE && was_ours && tries < TRIES; tries++) {
        poll(NULL, 0, PAUSE_MS);
        fd = listen_once(server, port);
    }
    return fd;
}

static bool open_port(struct relay_server *server, const Network *network, struct error *err)
{
    uint32_t port = network->port;
    if (!port || (server->port && tcp_port(listener_fd(server->port)) == port))
        return true;
    assert(!privilege_is_root());
    int fd = listen_patiently(server, port, network->n_machines > 0);
    if (fd < 0) {
        error_set(err, "cannot listen on port %u: %s", port, strerror(errno));
        error_hint(err,
                   "stop what has that port; before any machine has joined, `berth token --port` can choose another");
        return false;
    }
    listener_close(server->port);
    server->port = listener_new(server->setup.loop, fd, ACCEPT_BATCH, take_from_port, server);
    return true;
}

static bool open_socket(struct relay_server *server, const char *path, struct error *err)
{
    if (server->socket)
        return true;
    int fd = socket_listen(path);
    if (fd < 0)
        return FAIL(err, "cannot listen on %s: %s", path, strerror(errno));
    server->socket = listener_new(server->setup.loop, fd, ACCEPT_BATCH, take_from_socket, server);
    return true;
}

/* The key that was in use stays if the new one cannot be used, since connections may still arrive. */
static bool take_key(struct relay_server *server, const Network *network, struct error *err)
{
    struct key32 secret;
    if (!key_take(network->secret_key, &secret))
        return FAIL(err, "the cluster's key is damaged");
    struct tls *tls = tls_new(&secret, err);
    if (!tls)
        return false;
    tls_free(server->tls);
    server->tls = tls;
    return true;
}

bool relay_server_open(struct relay_server *server, const Network *network, struct arena *arena,
                       struct words *addresses, struct error *err)
{
    SCOPED(words, hosts);
    const char *state = server->setup.state;
    const char *path = state_uplink_socket(arena, state);
    bool is_store_shared = *election_store_url(server->setup.election) != '\0';
    if (!take_key(server, network, err) || !open_port(server, network, err))
        return false;
    if (!own_membership_write(state, network, is_store_shared, err) || !open_socket(server, path, err))
        return false;
    if (network->port)
        tcp_list_own_hosts(arena, &hosts);
    VEC_EACH (host, &hosts)
        VEC_PUSH(addresses, tcp_address(arena, *host, network->port));
    VEC_PUSH(addresses, path);
    return true;
}

bool relay_server_is_open(const struct relay_server *server)
{
    return server->socket != NULL;
}

void relay_server_shut(struct relay_server *server)
{
    listener_close(server->socket);
    listener_close(server->port);
    server->socket = NULL;
    server->port = NULL;
}

/* Strangers leave most of the descriptors to others, and one source leaves most of the places. */
static struct stranger_limits choose_limits(void)
{
    size_t total = MAX(1, MIN(MAX_STRANGERS, conn_limits_share_of_files()));
    return (struct stranger_limits){
        .total = total,
        .per_source = MAX(1, MIN(MAX_STRANGERS_PER_SOURCE, total / 4)),
        .grace_ms = STRANGER_GRACE_MS,
    };
}

struct relay_server *relay_server_new(const struct relay_server_setup *setup)
{
    struct relay_server *server = xcalloc(1, sizeof(*server));
    struct stranger_limits limits = choose_limits();
    server->setup = *setup;
    server->strangers = strangers_new(&limits, evict);
    server->sweep = timer_new(setup->loop, server);
    LIST_INIT(&server->relays);
    return server;
}

void relay_server_free(struct relay_server *server)
{
    if (!server)
        return;
    relay_server_shut(server);
    relay_server_drop_all(server);
    timer_free(server->sweep);
    strangers_free(server->strangers);
    tls_free(server->tls);
    free(server);
}

void relay_server_attach(struct relay_server *server, struct controller *controller)
{
    assert(LIST_EMPTY(&server->relays));
    server->controller = controller;
}
