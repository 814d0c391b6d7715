/* The loop, and the commits. */
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <unistd.h>

#include "daemon/controller/server/host.h"
#include "lib/base/dates.h"
#include "lib/base/log.h"
#include "lib/statedir/membership.h"
#include "lib/statedir/paths.h"
#include "lib/wire/socket.h"

/* The wall clock can be set, and the loop's timers do not follow it. */
enum { LONGEST_SLEEP_MS = 60000 };
enum { MAX_VETTERS = 4, MAX_ERRANDS = 32, LEASE_CHECK_MS = 500 };

static void run_commit(uv_work_t *work)
{
    struct server *server = work->data;
    server->committed = store_commit(server->io.store, server->batch, &server->commit_error);
}

static void after_commit(uv_work_t *work, UNUSED int status)
{
    struct server *server = work->data;
    struct error err;
    server_check_lead(server);
    if (server->committed) {
        controller_committed(server->controller);
        return;
    }
    log_line("cannot store a change: %s", server->commit_error.text);
    controller_commit_failed(server->controller, &server->commit_error);
    connections_drop_all(server);
    server->controller = controller_new(&server->io, controller_free(server->controller), &err);
    if (server->controller) {
        controller_rest(server->controller, &server->commit_error);
    } else {
        log_line("%s", err.text);
        server->broken = server->stopping = true;
        door_shut(&server->local);
        gate_done(server);
        uv_stop(&server->loop);
    }
}

static void io_commit(void *context, const struct batch *batch)
{
    struct server *server = context;
    server->batch = batch;
    uv_queue_work(&server->loop, &server->commit, run_commit, after_commit);
}

static void on_alarm(UNUSED uv_timer_t *timer)
{
}

static void on_before_sleep(uv_prepare_t *prepare)
{
    struct server *server = prepare->data;
    connections_read_history(server);
    int64_t due = server->stopping ? NEVER : controller_settle(server->controller);
    if (due == NEVER)
        uv_timer_stop(&server->alarm);
    else
        uv_timer_start(&server->alarm, on_alarm, (uint64_t)MAX(1, MIN(due - clock_wall_ms(), LONGEST_SLEEP_MS)), 0);
}

static void on_signal(uv_signal_t *signal, UNUSED int number)
{
    struct server *server = signal->data;
    server->stopping = true;
    uv_stop(&server->loop);
}

static void on_lease(uv_timer_t *timer)
{
    server_check_lead(timer->data);
}

/* Where the store is shared, the relay has the socket, so that callers follow the leader. */
static bool load(struct server *server, struct error *err)
{
    SCOPED(arena, arena);
    struct cluster *cluster = server_win_store(server, err);
    server->controller = cluster ? controller_new(&server->io, cluster, err) : NULL;
    if (!server->controller)
        return false;
    if (store_epoch(server->io.store))
        return uv_timer_start(&server->lease, on_lease, LEASE_CHECK_MS, LEASE_CHECK_MS) == 0;
    if (!server->gate.tls)
        membership_remove(server->options.state);
    const char *path = state_controller_socket(&arena, server->options.state);
    int fd = socket_listen(path);
    if (fd >= 0)
        door_open(&server->local, server, fd, connection_take_local);
    return fd >= 0 || FAIL(err, "cannot listen on %s: %s", path, strerror(errno));
}

/* What dropping the callers changes is never stored, so a waiting srun keeps its job across a restart. */
static bool server_free(struct server *server)
{
    SCOPED(arena, arena);
    if (server->local.poll)
        unlink(state_controller_socket(&arena, server->options.state));
    door_shut(&server->local);
    connections_drop_all(server);
    gate_done(server);
    helpers_done(&server->vetters);
    completion_log_done(&server->completion_log);
    helpers_done(&server->errands);
    loop_close(&server->loop);
    if (server->controller)
        cluster_free(controller_free(server->controller));
    store_close(server->io.store);
    rations_done(server);
    fd_close(&server->spare_fd);
    VEC_FREE(&server->connections);
    VEC_FREE(&server->history_queue);
    bool ok = !server->broken;
    free(server->cluster_name);
    free(server);
    return ok;
}

struct server *server_start(const struct server_options *options, struct error *err)
{
    struct server *server = xcalloc(1, sizeof(*server));
    server->options = *options;
    server->spare_fd = open("/dev/null", O_RDONLY | O_CLOEXEC);
    server->io = (struct controller_io){server, .commit = io_commit, .origin = options->origin};
    connections_fill_io(&server->io);
    surroundings_fill_io(&server->io);
    server->vetters = (struct helpers){&server->loop, options->state, MAX_VETTERS, true};
    server->errands = (struct helpers){&server->loop, options->state, MAX_ERRANDS};
    server->completion_log.writer = (struct helpers){&server->loop, options->state, 1, true};
    uv_loop_init(&server->loop);
    rations_start(server);
    uv_timer_init(&server->loop, &server->lease);
    uv_timer_init(&server->loop, &server->gate.sweep);
    server->lease.data = server->gate.sweep.data = server;
    if (load(server, err))
        return server;
    server_free(server);
    return NULL;
}

bool server_run(struct server *server)
{
    signal(SIGCHLD, SIG_IGN);
    uv_prepare_init(&server->loop, &server->before_sleep);
    uv_timer_init(&server->loop, &server->alarm);
    uv_signal_init(&server->loop, &server->terminate);
    uv_signal_init(&server->loop, &server->interrupt);
    server->before_sleep.data = server->commit.data = server->terminate.data = server->interrupt.data = server;
    uv_prepare_start(&server->before_sleep, on_before_sleep);
    uv_signal_start(&server->terminate, on_signal, SIGTERM);
    uv_signal_start(&server->interrupt, on_signal, SIGINT);
    uv_run(&server->loop, UV_RUN_DEFAULT);
    return server_free(server);
}
