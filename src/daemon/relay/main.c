/* berth-relay STATE, which `berth up` starts on a machine that is one of several.
 *
 * It is the machine's one holder of its key. It carries the machine's callers to the leading controller on one
 * connection, and forks a tunnel for each line between a command and a job on another machine.
 *
 * It opens its files and local sockets, starts its broker and gives up root before it touches the network. The
 * kernel names to a caller whoever began to listen, so commands still see the cluster's owner at those sockets. */
#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <sys/resource.h>
#include <unistd.h>

#include "daemon/relay/revoked.h"
#include "daemon/relay/streams.h"
#include "daemon/relay/tunnel_pool.h"
#include "lib/base/log.h"
#include "lib/hooks/client_hooks.h"
#include "lib/net/broker_watch.h"
#include "lib/net/daemon.h"
#include "lib/net/listener.h"
#include "lib/net/tcp.h"
#include "lib/privsep/broker.h"
#include "lib/privsep/privilege.h"
#include "lib/statedir/membership.h"
#include "lib/statedir/paths.h"
#include "lib/wire/socket.h"

static const int handled_signals[] = {SIGTERM, SIGINT, SIGHUP, SIGCHLD};

/* Only this file sees it. It holds the parts, and passes events between them. */
struct relay {
    const char *state;
    uv_loop_t loop;
    uv_signal_t signals[COUNT(handled_signals)];
    int broker, tunnels_broker;
    struct revoked_file revoked;
    struct users *users;
    struct identity *identity;
    struct uplink *uplink;
    struct streams *streams;
    struct tunnel_pool *tunnels;
    struct listener *controller_socket, *relay_socket, *port; /* each may be NULL */
};

static void on_caller(void *context, int fd)
{
    streams_take_caller(((struct relay *)context)->streams, fd);
}

static void on_command(void *context, int fd)
{
    tunnel_pool_take_command(((struct relay *)context)->tunnels, fd);
}

static void on_stranger(void *context, int fd)
{
    tunnel_pool_take_stranger(((struct relay *)context)->tunnels, fd);
}

/* Others learn the port from the controller, so any will do if that one is taken. */
static void open_port(struct relay *relay, uint32_t wanted)
{
    int fd = tcp_listen(wanted);
    if (fd < 0 && errno == EACCES)
        fd = broker_listen(relay->broker, wanted);
    if (fd < 0)
        fd = tcp_listen(0);
    if (fd < 0) {
        log_line("cannot listen for other machines: %s", strerror(errno));
        return;
    }
    uint32_t port = tcp_port(fd);
    if (port != wanted)
        log_line("port %u is taken, so this machine listens on %u", wanted, port);
    relay->port = listener_new(&relay->loop, fd, 1, on_stranger, relay);
    uplink_announce_port(relay->uplink, port);
}

static bool publish(const struct relay *relay, enum broker_file file, const char *title, const void *data, size_t size)
{
    if (broker_replace_file(relay->broker, file, data, size))
        return true;
    log_line("cannot write %s: %s", title, strerror(errno));
    return false;
}

/* A machine that has joined has no config, so it gets a copy of the filter. */
static void publish_hooks(const struct relay *relay, const Terms *terms)
{
    SCOPED(arena, arena);
    SCOPED(buf, packed);
    ClientHooks hooks = CLIENT_HOOKS__INIT;
    if (terms->hooks)
        hooks = *terms->hooks;
    size_t script_size = identity_membership(relay->identity)->joined ? terms->cli_filter.len : 0;
    if (publish(relay, BROKER_CLI_FILTER, "cli_filter.lua", terms->cli_filter.data, script_size) && script_size)
        hooks.cli_filter = (char *)state_cli_filter_file(&arena, relay->state);
    client_hooks_pack(&packed, &hooks);
    publish(relay, BROKER_CLIENT_HOOKS, "the commands' hooks", packed.data, packed.size);
}

static void on_terms(void *context, const Terms *terms)
{
    struct relay *relay = context;
    revoked_write(&relay->revoked, terms->revoked_keys);
    if (terms->tunnel_port && !relay->port)
        open_port(relay, terms->tunnel_port);
    if (relay->controller_socket)
        publish_hooks(relay, terms);
}

static void on_carried(void *context, const Carried *carried)
{
    streams_take_carried(((struct relay *)context)->streams, carried);
}

static void on_uplink_lost(void *context)
{
    streams_close_all(((struct relay *)context)->streams);
}

static void on_uplink_changed(void *context)
{
    streams_advance(((struct relay *)context)->streams);
}

static void stop(void *context)
{
    uv_stop(&((struct relay *)context)->loop);
}

static void on_signal(uv_signal_t *signal, int number)
{
    struct relay *relay = signal->data;
    if (number == SIGCHLD) {
        tunnel_pool_reap(relay->tunnels);
    } else if (number == SIGHUP) { /* `berth up` has started a controller */
        log_reopen();
        uplink_hurry(relay->uplink);
    } else {
        stop(relay);
    }
}

static struct listener *listen_at(struct relay *relay, const char *path, listener_handler *take, struct error *err)
{
    int fd = socket_listen(path);
    if (fd >= 0)
        return listener_new(&relay->loop, fd, 1, take, relay);
    error_set(err, "cannot listen on %s: %s", path, strerror(errno));
    return NULL;
}

/* What needs the rights of the cluster's owner. */
static bool open_as_owner(struct relay *relay, struct error *err)
{
    SCOPED(arena, arena);
    relay->users = users_new(geteuid());
    relay->broker = broker_start(relay->state, BROKER_FOR_RELAY);
    if (relay->broker >= 0)
        relay->tunnels_broker = broker_open_tunnel_line(relay->broker);
    if (relay->tunnels_broker < 0)
        return FAIL(err, "cannot start berth-broker: %s", strerror(errno));
    broker_serve_log(relay->broker);
    if (!revoked_open(relay->state, &relay->revoked, err))
        return false;
    relay->relay_socket = listen_at(relay, state_relay_socket(&arena, relay->state), on_command, err);
    if (!relay->relay_socket)
        return false;
    const Membership *membership = membership_read(relay->state, &arena);
    if (!membership || !membership->forwards)
        return true;
    relay->controller_socket = listen_at(relay, state_controller_socket(&arena, relay->state), on_caller, err);
    return relay->controller_socket != NULL;
}

/* Every user's tunnels count as processes of the relay's id, which must not be held to one user's share. */
static void raise_process_limit(void)
{
    struct rlimit limit = {.rlim_cur = RLIM_INFINITY, .rlim_max = RLIM_INFINITY};
    if (setrlimit(RLIMIT_NPROC, &limit) == 0 || getrlimit(RLIMIT_NPROC, &limit) != 0)
        return;
    limit.rlim_cur = limit.rlim_max;
    setrlimit(RLIMIT_NPROC, &limit);
}

static bool give_up_rights(struct error *err)
{
    if (privilege_is_root())
        raise_process_limit();
    return privilege_shed(RESERVED_RELAY, false, err);
}

static bool start_parts(struct relay *relay, struct error *err)
{
    static const struct uplink_handlers handlers = {
        .terms = on_terms,
        .carried = on_carried,
        .lost = on_uplink_lost,
        .changed = on_uplink_changed,
        .deleted = stop,
    };
    relay->identity = identity_load(relay->broker, err);
    if (!relay->identity)
        return false;
    relay->uplink = uplink_new(&(struct uplink_setup){
        .loop = &relay->loop,
        .state = relay->state,
        .broker = relay->broker,
        .revoked = relay->revoked.reader,
        .identity = relay->identity,
        .handlers = &handlers,
        .context = relay,
    });
    relay->streams = streams_new(&relay->loop, relay->uplink, relay->users);
    relay->tunnels = tunnel_pool_new(&(struct tunnel_pool_setup){
        .loop = &relay->loop,
        .broker = relay->tunnels_broker,
        .revoked = relay->revoked.reader,
        .identity = relay->identity,
        .uplink = relay->uplink,
        .users = relay->users,
    });
    return true;
}

static void run(struct relay *relay)
{
    for (size_t i = 0; i < COUNT(handled_signals); i++) {
        uv_signal_init(&relay->loop, &relay->signals[i]);
        relay->signals[i].data = relay;
        uv_signal_start(&relay->signals[i], on_signal, handled_signals[i]);
    }
    struct broker_watch *watch = broker_watch_new(&relay->loop, relay->broker, stop, relay);
    daemon_ready();
    uv_run(&relay->loop, UV_RUN_DEFAULT);
    broker_watch_free(watch);
}

static void relay_done(struct relay *relay)
{
    if (relay->relay_socket)
        broker_remove_sockets(relay->broker, relay->controller_socket != NULL);
    listener_close(relay->controller_socket);
    listener_close(relay->relay_socket);
    listener_close(relay->port);
    tunnel_pool_free(relay->tunnels);
    streams_free(relay->streams);
    uplink_free(relay->uplink);
    loop_close(&relay->loop);
    identity_free(relay->identity);
    users_free(relay->users);
    revoked_close(&relay->revoked);
}

int main(int argc, char **argv)
{
    if (argc != 2) {
        fputs("usage: berth-relay STATE\nUse `berth up` to start a cluster.\n", stderr);
        return 2;
    }
    SCOPED(arena, arena);
    struct error err;
    const char *state = argv[1];
    if (!daemon_begin(state_relay_pid_file(&arena, state), state_relay_log(&arena, state), &err))
        return daemon_fail(&err);

    struct relay relay = {.state = state, .broker = -1, .tunnels_broker = -1, .revoked = {.reader = -1, .writer = -1}};
    uv_loop_init(&relay.loop);
    bool has_started = open_as_owner(&relay, &err) && give_up_rights(&err) && start_parts(&relay, &err);
    if (has_started)
        run(&relay);
    relay_done(&relay);
    return has_started ? 0 : daemon_fail(&err);
}
