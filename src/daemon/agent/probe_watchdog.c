#include "daemon/agent/probe_watchdog.h"

#include <errno.h>
#include <signal.h>
#include <unistd.h>

#include "lib/base/files.h"
#include "lib/base/log.h"
#include "lib/base/pidfile.h"
#include "lib/base/spawn.h"
#include "lib/statedir/paths.h"
#include "lib/wire/socket.h"

enum { FIRST_RESTART_MS = 10, MAX_DOUBLINGS = 12, FAILURES_TO_TELL = 3, PARDON_PERIODS = 60 };

static void on_deadline(uv_timer_t *timer);
static void on_restart(uv_timer_t *timer);

static void expect_answer(struct keeper *keeper)
{
    if (!uv_is_active((uv_handle_t *)&keeper->deadline))
        uv_timer_start(&keeper->deadline, on_deadline, (uint64_t)MAX(keeper->setup->deadline_s, 1) * 1000, 0);
}

static void send_setup(struct keeper *keeper)
{
    NodeSetup setup = *keeper->setup;
    RECORD_BORROW(&setup, skipped, &keeper->skipped);
    link_send(keeper->probe, MESSAGE(SETUP, setup, &setup));
    link_send(keeper->probe, MESSAGE(SAMPLE, sample, keeper->sample));
    expect_answer(keeper);
}

static void forget_skipped(struct keeper *keeper)
{
    VEC_EACH (name, &keeper->skipped)
        free(*name);
    VEC_FREE(&keeper->skipped);
}

static void on_pardon(uv_timer_t *timer)
{
    struct keeper *keeper = timer->data;
    forget_skipped(keeper);
    if (keeper->probe)
        send_setup(keeper);
}

/* So that the node's CPUs can still be used. */
static void tell_silence(struct keeper *keeper)
{
    NodeHealth health = NODE_HEALTH__INIT;
    health.notes = "the GPU probe does not run; see the agent's log\n";
    health.sample = keeper->sample;
    keeper->tell_health(keeper->context, &health);
}

static void on_probe_lost(void *context)
{
    struct keeper *keeper = context;
    keeper->probe = NULL;
    uv_timer_stop(&keeper->deadline);
    if (keeper->busy.size) {
        log_line("the GPU probe was lost in a call to %s, which is left alone for now", keeper->busy.data);
        VEC_PUSH(&keeper->skipped, xstrdup(keeper->busy.data));
        buf_resize(&keeper->busy, 0);
        uv_timer_start(&keeper->pardon, on_pardon,
                       (uint64_t)MAX(keeper->setup->sample_period_s, 1) * PARDON_PERIODS * 1000, 0);
    } else if (++keeper->failures >= FAILURES_TO_TELL) {
        tell_silence(keeper);
    }
    uv_timer_start(&keeper->restart, on_restart, (uint64_t)FIRST_RESTART_MS << MIN(keeper->failures, MAX_DOUBLINGS), 0);
}

static void on_deadline(uv_timer_t *timer)
{
    struct keeper *keeper = timer->data;
    SCOPED(arena, arena);
    pid_t pid = pidfile_holder(path_join(&arena, keeper->dir, "probe.pid"));
    log_line("the GPU probe has not answered for %u s, and is replaced", keeper->setup->deadline_s);
    if (pid > 0)
        kill(pid, SIGKILL);
    /* One that is stuck in a driver may never let go of its socket. */
    unlink(state_probe_socket(&arena, keeper->dir));
    link_close(keeper->probe);
    on_probe_lost(keeper);
}

static void on_probe_message(void *context, Message *message)
{
    struct keeper *keeper = context;
    if (message->body_case == MESSAGE__BODY_HEALTH) {
        keeper->failures = 0;
        keeper->tell_health(keeper->context, message->health);
    } else if (message->body_case == MESSAGE__BODY_BUSY) {
        buf_resize(&keeper->busy, 0);
        buf_puts(&keeper->busy, message->busy);
        uv_timer_stop(&keeper->deadline);
        if (*message->busy)
            expect_answer(keeper);
    }
}

static bool spawn(const struct keeper *keeper, int listener)
{
    SCOPED(arena, arena);
    const char *arguments[] = {path_join(&arena, path_of_programs(&arena), "berth-probe"), "--serve", keeper->dir,
                               NULL};
    unlink(path_join(&arena, keeper->dir, "probe.pid"));
    return spawn_program(&(struct spawn){.arguments = arguments,
                                         .fd = &(struct spawn_fd){listener, STDIN_FILENO},
                                         .group = SPAWN_OWN_SESSION}) > 0;
}

/* The setup waits in the socket before there is a probe, so it comes before any supervisor's claim. */
static void reach_probe(struct keeper *keeper)
{
    static const struct link_handlers handlers = {on_probe_message, on_probe_lost};
    SCOPED(arena, arena);
    const char *path = state_probe_socket(&arena, keeper->dir);
    int fd = socket_connect(path);
    SCOPED_FD listener = fd < 0 ? socket_listen(path) : -1;
    fd = listener < 0 ? fd : socket_connect(path);
    uv_timer_stop(&keeper->restart);
    if (fd >= 0) {
        keeper->probe = link_new(keeper->restart.loop, fd, &handlers, keeper);
        send_setup(keeper);
    }
    if (fd >= 0 && (listener < 0 || spawn(keeper, listener)))
        return;
    log_line("cannot start the GPU probe: %s", strerror(errno));
    link_close(keeper->probe);
    on_probe_lost(keeper);
}

static void on_restart(uv_timer_t *timer)
{
    reach_probe(timer->data);
}

void keeper_start(struct keeper *keeper, uv_loop_t *loop)
{
    uv_timer_t *timers[] = {&keeper->deadline, &keeper->restart, &keeper->pardon};
    for (size_t i = 0; i < COUNT(timers); i++) {
        uv_timer_init(loop, timers[i]);
        timers[i]->data = keeper;
    }
}

/* An emulated node gets a probe only once its GPUs are set or read, since one machine may hold thousands. */
static bool calls_for_probe(const struct keeper *keeper, const Message *message)
{
    SCOPED(arena, arena);
    const Order *order = message->body_case == MESSAGE__BODY_ORDER ? message->order : NULL;
    if (order)
        return (order->kind_case == ORDER__KIND_LAUNCH && order->launch->tuning) ||
               (order->kind_case == ORDER__KIND_STEP && order->step->tuning);
    if (message->body_case == MESSAGE__BODY_SETUP)
        return !message->setup->emulated || access(path_join(&arena, keeper->dir, "probe.ledger"), F_OK) == 0;
    return message->body_case == MESSAGE__BODY_SAMPLE;
}

void keeper_hear(struct keeper *keeper, const Message *message)
{
    bool is_setup = message->body_case == MESSAGE__BODY_SETUP, is_sample = message->body_case == MESSAGE__BODY_SAMPLE;
    if (is_setup) {
        record_free(keeper->setup);
        keeper->setup = record_clone(message->setup);
    }
    keeper->sample = is_sample ? message->sample : keeper->sample;
    if (keeper->probe && is_setup) {
        send_setup(keeper);
    } else if (keeper->probe && is_sample) {
        link_send(keeper->probe, message);
        expect_answer(keeper);
    } else if (!keeper->probe && keeper->setup && calls_for_probe(keeper, message)) {
        reach_probe(keeper);
    }
}

void keeper_catch_up(struct keeper *keeper)
{
    if (keeper->probe)
        link_catch_up(keeper->probe);
}

void keeper_done(struct keeper *keeper)
{
    link_close(keeper->probe);
    record_free(keeper->setup);
    buf_done(&keeper->busy);
    forget_skipped(keeper);
}
