#include "daemon/controller/server/server.h"

#include <signal.h>

#include "daemon/controller/server/io_system.h"
#include "daemon/controller/server/page_check.h"
#include "lib/base/dates.h"
#include "lib/net/link.h"

/* The wall clock can be set, and the loop's timers do not follow it. */
enum { LONGEST_SLEEP_MS = 60000 };
enum { LEASE_CHECK_MS = 500 };

struct server {
    struct server_options options;
    struct run_as *run_as;
    struct election *election;
    struct io_system *system;
    bool is_stopping, is_broken;

    uv_loop_t loop;
    uv_prepare_t before_sleep;
    uv_timer_t alarm, lease;
    uv_signal_t terminate, interrupt;
};

static void stop(struct server *server)
{
    server->is_stopping = true;
    election_retire(server->election);
    uv_stop(&server->loop);
}

static void on_signal(uv_signal_t *signal, UNUSED int number)
{
    stop(signal->data);
}

static void on_broken(void *context)
{
    struct server *server = context;
    server->is_broken = true;
    stop(server);
}

/* It only wakes the loop, which then settles. */
static void on_alarm(UNUSED uv_timer_t *timer)
{
}

static void on_before_sleep(uv_prepare_t *prepare)
{
    struct server *server = prepare->data;
    int64_t due_ms = server->is_stopping ? NEVER : io_system_settle(server->system);
    if (due_ms == NEVER) {
        uv_timer_stop(&server->alarm);
        return;
    }
    int64_t sleep_ms = MAX(1, MIN(due_ms - clock_wall_ms(), LONGEST_SLEEP_MS));
    uv_timer_start(&server->alarm, on_alarm, (uint64_t)sleep_ms, 0);
}

static void on_lease(uv_timer_t *timer)
{
    struct server *server = timer->data;
    election_check(server->election);
}

static void server_free(struct server *server)
{
    if (server->system) {
        election_retire(server->election);
        io_system_stop(server->system);
    }
    loop_close(&server->loop);
    io_system_free(server->system);
    election_free(server->election);
    run_as_free(server->run_as);
    free(server);
}

static bool take_lead(struct server *server, struct error *err)
{
    server->run_as = run_as_new(&server->options, err);
    if (!server->run_as)
        return false;
    server->election = election_new(&server->options, server->run_as);
    struct cluster *cluster = election_win(server->election, err);
    if (!cluster)
        return false;
    server->system = io_system_new(&(struct io_system_setup){
        .loop = &server->loop,
        .options = &server->options,
        .run_as = server->run_as,
        .election = server->election,
        .broken = on_broken,
        .context = server,
    });
    return io_system_start(server->system, cluster, err);
}

struct server *server_start(const struct server_options *options, struct error *err)
{
    struct server *server = xcalloc(1, sizeof(*server));
    server->options = *options;
    uv_loop_init(&server->loop);
    if (take_lead(server, err))
        return server;
    server_free(server);
    return NULL;
}

static void watch_signal(struct server *server, uv_signal_t *handle, int number)
{
    uv_signal_init(&server->loop, handle);
    handle->data = server;
    uv_signal_start(handle, on_signal, number);
}

bool server_run(struct server *server)
{
    signal(SIGCHLD, SIG_IGN);
    watch_signal(server, &server->terminate, SIGTERM);
    watch_signal(server, &server->interrupt, SIGINT);
    uv_timer_init(&server->loop, &server->alarm);
    uv_prepare_init(&server->loop, &server->before_sleep);
    server->before_sleep.data = server;
    uv_prepare_start(&server->before_sleep, on_before_sleep);
    if (*election_store_url(server->election)) {
        uv_timer_init(&server->loop, &server->lease);
        server->lease.data = server;
        uv_timer_start(&server->lease, on_lease, LEASE_CHECK_MS, LEASE_CHECK_MS);
    }
    struct page_check *check = page_check_start(&server->loop, election_store(server->election), on_broken, server);
    uv_run(&server->loop, UV_RUN_DEFAULT);
    page_check_free(check);
    bool is_sound = !server->is_broken;
    server_free(server);
    return is_sound;
}
