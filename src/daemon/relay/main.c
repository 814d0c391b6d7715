/* berth-relay STATE, which `berth up` starts on a machine that is one of several. */
#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <unistd.h>

#include "daemon/relay/relay.h"
#include "lib/base/files.h"
#include "lib/base/log.h"
#include "lib/net/daemon.h"
#include "lib/net/tcp.h"
#include "lib/statedir/membership.h"
#include "lib/statedir/paths.h"
#include "lib/wire/socket.h"

static void on_incoming(uv_poll_t *poll, UNUSED int status, UNUSED int events)
{
    static int spare_fd = -1;
    struct relay *relay = poll->data;
    int listener = -1;
    uv_fileno((uv_handle_t *)poll, &listener);
    fd_close(&spare_fd); /* so that a caller can be turned away even when there is no descriptor left */
    int fd = poll == &relay->tunnels ? tcp_accept(listener) : socket_accept(listener);
    spare_fd = dup(STDIN_FILENO);
    if (fd < 0 || spare_fd < 0) {
        fd_close(&fd);
        spare_fd = spare_fd < 0 ? dup(STDIN_FILENO) : spare_fd;
    } else if (poll == &relay->tunnels) {
        tunnel_start_in(relay, fd);
    } else {
        struct user *user = user_admit(relay, fd);
        if (user)
            (poll == &relay->callers ? streams_take_caller : tunnel_start_out)(relay, user, fd);
    }
}

static void watch(struct relay *relay, uv_poll_t *poll, int listener)
{
    uv_poll_init(&relay->loop, poll, listener);
    poll->data = relay;
    uv_poll_start(poll, UV_READABLE, on_incoming);
}

/* Others learn the port from the controller, so any will do if that one is taken. */
void relay_listen(struct relay *relay, uint32_t port)
{
    if (relay->port || !port)
        return;
    int fd = tcp_listen(port);
    fd = fd < 0 ? tcp_listen(0) : fd;
    if (fd < 0) {
        log_line("cannot listen for other machines: %s", strerror(errno));
        return;
    }
    relay->port = tcp_port(fd);
    if (relay->port != port)
        log_line("port %u is taken, so this machine listens on %u", port, relay->port);
    watch(relay, &relay->tunnels, fd);
}

static bool listen_at(struct relay *relay, uv_poll_t *poll, const char *path, struct error *err)
{
    int fd = socket_listen(path);
    if (fd >= 0)
        watch(relay, poll, fd);
    return fd >= 0 || FAIL(err, "cannot listen on %s: %s", path, strerror(errno));
}

static bool set_up(struct relay *relay, struct error *err)
{
    SCOPED(arena, arena);
    struct key32 secret;
    relay->membership = membership_read(relay->state, NULL);
    if (!relay->membership || !key_take(relay->membership->secret_key, &secret) ||
        relay->membership->cluster_key.len != KEY_SIZE)
        return FAIL_HINTED(err, "this machine's membership is damaged",
                           "join it again, with a line from `berth token`");
    relay->tls = tls_new(&secret, err);
    relay->strangers = tunnel_make_slots();
    return relay->tls && listen_at(relay, &relay->dialers, state_relay_socket(&arena, relay->state), err) &&
           (!relay->membership->forwards ||
            listen_at(relay, &relay->callers, state_controller_socket(&arena, relay->state), err));
}

static void on_signal(uv_signal_t *signal, int number)
{
    log_reopen();
    if (number == SIGHUP) /* `berth up` has started a controller */
        trunk_hurry(signal->data);
    else
        uv_stop(signal->loop);
}

static void run(struct relay *relay)
{
    static const int numbers[] = {SIGTERM, SIGINT, SIGHUP};
    static uv_signal_t signals[COUNT(numbers)];
    SCOPED(arena, arena);
    signal(SIGCHLD, SIG_IGN);
    for (size_t i = 0; i < COUNT(numbers); i++) {
        uv_signal_init(&relay->loop, &signals[i]);
        signals[i].data = relay;
        uv_signal_start(&signals[i], on_signal, numbers[i]);
    }
    trunk_start(relay);
    daemon_ready();
    uv_run(&relay->loop, UV_RUN_DEFAULT);
    unlink(state_relay_socket(&arena, relay->state));
    if (relay->membership->forwards)
        unlink(state_controller_socket(&arena, relay->state));
    trunk_done(relay);
    users_done(relay);
}

int main(int argc, char **argv)
{
    if (argc != 2) {
        fputs("usage: berth-relay STATE\nUse `berth up` to start a cluster.\n", stderr);
        return 2;
    }
    SCOPED(arena, arena);
    struct error err;
    struct relay relay = {argv[1]};
    uv_loop_init(&relay.loop);
    bool ok = daemon_begin(path_join(&arena, relay.state, "relay.pid"), state_relay_log(&arena, relay.state), &err) &&
              set_up(&relay, &err);
    if (ok)
        run(&relay);
    loop_close(&relay.loop);
    tls_free(relay.tls);
    record_free(relay.membership);
    return ok ? 0 : daemon_fail(&err);
}
