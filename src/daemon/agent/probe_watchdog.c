#include "daemon/agent/probe_watchdog.h"

#include <errno.h>
#include <signal.h>
#include <sys/stat.h>
#include <unistd.h>

#include "lib/base/files.h"
#include "lib/base/log.h"
#include "lib/base/pidfd.h"
#include "lib/base/pidfile.h"
#include "lib/base/spawn.h"
#include "lib/statedir/paths.h"
#include "lib/wire/socket.h"

enum { FIRST_RESTART_MS = 10, MAX_DOUBLINGS = 12, FAILURES_TO_TELL = 3, SKIP_PERIODS = 60 };
enum { DEATHS_TO_BLAME = 3, PROVEN_MS = 1000 };

struct probe_watchdog {
    struct arena arena;
    const char *node_dir, *socket_path, *pid_path;
    health_listener *listener;
    void *context;

    NodeSetup *setup;    /* on the heap; NULL until the controller has sent one */
    uint64_t sample;     /* the last that was asked for */
    struct link *probe;  /* or NULL */
    struct buf busy;     /* what the probe is calling on */
    VEC(char *) skipped; /* on the heap: what has hung or crashed a probe */
    unsigned failures;   /* in a row, with nothing to blame */
    unsigned deaths;     /* in calls, since a probe last worked for a while */
    uint64_t well_at_ms; /* when this probe first reported; or 0 */
    uv_timer_t deadline, restart, end_of_skipping;
};

static void on_deadline(uv_timer_t *timer);
static void on_restart(uv_timer_t *timer);

struct probe_watchdog *probe_watchdog_new(uv_loop_t *loop, const char *node_dir, health_listener *listener,
                                          void *context)
{
    struct probe_watchdog *watchdog = xcalloc(1, sizeof(*watchdog));
    *watchdog = (struct probe_watchdog){.node_dir = node_dir, .listener = listener, .context = context};
    watchdog->socket_path = state_probe_socket(&watchdog->arena, node_dir);
    watchdog->pid_path = state_probe_pid_file(&watchdog->arena, node_dir);
    uv_timer_t *timers[] = {&watchdog->deadline, &watchdog->restart, &watchdog->end_of_skipping};
    for (size_t i = 0; i < COUNT(timers); i++) {
        uv_timer_init(loop, timers[i]);
        timers[i]->data = watchdog;
    }
    return watchdog;
}

static void forget_skipped(struct probe_watchdog *watchdog)
{
    VEC_EACH (name, &watchdog->skipped)
        free(*name);
    VEC_FREE(&watchdog->skipped);
}

void probe_watchdog_hang_up(struct probe_watchdog *watchdog)
{
    link_close(watchdog->probe);
    watchdog->probe = NULL;
}

void probe_watchdog_free(struct probe_watchdog *watchdog)
{
    record_free(watchdog->setup);
    buf_done(&watchdog->busy);
    forget_skipped(watchdog);
    arena_done(&watchdog->arena);
    free(watchdog);
}

static void expect_answer(struct probe_watchdog *watchdog)
{
    if (!uv_is_active((uv_handle_t *)&watchdog->deadline))
        uv_timer_start(&watchdog->deadline, on_deadline, (uint64_t)MAX(watchdog->setup->deadline_s, 1) * 1000, 0);
}

static void ask_for_sample(struct probe_watchdog *watchdog)
{
    link_send(watchdog->probe, MESSAGE(SAMPLE, sample, watchdog->sample));
    expect_answer(watchdog);
}

static void send_setup(struct probe_watchdog *watchdog)
{
    NodeSetup setup = *watchdog->setup;
    RECORD_BORROW(&setup, skipped, &watchdog->skipped);
    link_send(watchdog->probe, MESSAGE(SETUP, setup, &setup));
    ask_for_sample(watchdog);
}

static void on_end_of_skipping(uv_timer_t *timer)
{
    struct probe_watchdog *watchdog = timer->data;
    forget_skipped(watchdog);
    if (watchdog->probe)
        send_setup(watchdog);
}

static void skip_what_was_called(struct probe_watchdog *watchdog)
{
    log_line("the GPU probe was lost in a call to %s, which is left alone for now", watchdog->busy.data);
    VEC_PUSH(&watchdog->skipped, xstrdup(watchdog->busy.data));
    uint64_t period_ms = (uint64_t)MAX(watchdog->setup->sample_period_s, 1) * 1000;
    uv_timer_start(&watchdog->end_of_skipping, on_end_of_skipping, period_ms * SKIP_PERIODS, 0);
}

/* So that the node's CPUs can still be used. */
static void tell_silence(const struct probe_watchdog *watchdog)
{
    NodeHealth health = NODE_HEALTH__INIT;
    health.notes = "the GPU probe does not run; see the agent's log\n";
    health.sample = watchdog->sample;
    watchdog->listener(watchdog->context, &health);
}

/* A busy probe is mostly in a call, so one death there may be no more than a kill. A driver that crashes does so again.
 */
static void replace_probe(struct probe_watchdog *watchdog, bool has_hung)
{
    watchdog->probe = NULL;
    uv_timer_stop(&watchdog->deadline);
    if (watchdog->well_at_ms && uv_now(watchdog->restart.loop) - watchdog->well_at_ms >= PROVEN_MS)
        watchdog->deaths = 0;
    watchdog->well_at_ms = 0;
    if (watchdog->busy.size && (has_hung || ++watchdog->deaths >= DEATHS_TO_BLAME))
        skip_what_was_called(watchdog);
    else if (!watchdog->busy.size && ++watchdog->failures >= FAILURES_TO_TELL)
        tell_silence(watchdog);
    buf_resize(&watchdog->busy, 0);
    uint64_t pause_ms = (uint64_t)FIRST_RESTART_MS << MIN(watchdog->failures, MAX_DOUBLINGS);
    uv_timer_start(&watchdog->restart, on_restart, pause_ms, 0);
}

static void on_probe_lost(void *watchdog)
{
    replace_probe(watchdog, false);
}

static void list_probe(const void *pid_path, struct numbers *pids)
{
    pid_t pid = pidfile_holder(pid_path);
    if (pid > 0)
        VEC_PUSH(pids, (uint32_t)pid);
}

static void on_deadline(uv_timer_t *timer)
{
    struct probe_watchdog *watchdog = timer->data;
    log_line("the GPU probe has not answered for %u s, and is replaced", watchdog->setup->deadline_s);
    pidfd_signal_listed(list_probe, watchdog->pid_path, SIGKILL);
    /* One that is stuck in a driver may never let go of its socket. */
    unlink(watchdog->socket_path);
    link_close(watchdog->probe);
    replace_probe(watchdog, true);
}

static void on_probe_message(void *context, Message *message)
{
    struct probe_watchdog *watchdog = context;
    if (message->body_case == MESSAGE__BODY_HEALTH) {
        watchdog->failures = 0;
        if (!watchdog->well_at_ms)
            watchdog->well_at_ms = uv_now(watchdog->restart.loop);
        watchdog->listener(watchdog->context, message->health);
    } else if (message->body_case == MESSAGE__BODY_BUSY) {
        buf_resize(&watchdog->busy, 0);
        buf_puts(&watchdog->busy, message->busy);
        uv_timer_stop(&watchdog->deadline);
        if (*message->busy)
            expect_answer(watchdog);
    }
}

static bool connect_to_probe(struct probe_watchdog *watchdog)
{
    static const struct link_handlers handlers = {.message = on_probe_message, .lost = on_probe_lost};
    int fd = socket_connect(watchdog->socket_path);
    if (fd < 0)
        return false;
    watchdog->probe = link_new(watchdog->restart.loop, fd, &handlers, watchdog);
    send_setup(watchdog);
    return true;
}

static const char *probe_program(struct arena *arena)
{
    return path_join(arena, path_of_programs(arena), "berth-probe");
}

/* Lists the probe if it runs another file than a new one would, as after an upgrade. */
static void list_outdated_probe(const void *pid_path, struct numbers *pids)
{
    SCOPED(arena, arena);
    struct stat running, installed;
    pid_t pid = pidfile_holder(pid_path);
    if (pid <= 0 || stat(arena_printf(&arena, "/proc/%d/exe", pid), &running) != 0 ||
        stat(probe_program(&arena), &installed) != 0)
        return;
    if (running.st_dev != installed.st_dev || running.st_ino != installed.st_ino)
        VEC_PUSH(pids, (uint32_t)pid);
}

/* The setup waits in the socket before there is a probe, so it comes before any supervisor's claim. */
static bool start_probe(struct probe_watchdog *watchdog)
{
    SCOPED(arena, arena);
    SCOPED_FD listener = socket_listen(watchdog->socket_path);
    if (listener < 0 || !connect_to_probe(watchdog))
        return false;
    const char *arguments[] = {probe_program(&arena), "--serve", watchdog->node_dir, NULL};
    struct spawn_fd input = {.from = listener, .to = STDIN_FILENO};
    unlink(watchdog->pid_path);
    return spawn_program(&(struct spawn){.arguments = arguments, .fd = &input, .group = SPAWN_OWN_SESSION}) > 0;
}

/* A probe may have outlived an earlier agent. One of an earlier release is told to save its ledger and go, and is
 * replaced when it has. */
static void reach_probe(struct probe_watchdog *watchdog)
{
    if (watchdog->probe || !watchdog->setup)
        return;
    uv_timer_stop(&watchdog->restart);
    pidfd_signal_listed(list_outdated_probe, watchdog->pid_path, SIGTERM);
    if (connect_to_probe(watchdog) || start_probe(watchdog))
        return;
    log_line("cannot start the GPU probe: %s", strerror(errno));
    link_close(watchdog->probe);
    on_probe_lost(watchdog);
}

static void on_restart(uv_timer_t *timer)
{
    reach_probe(timer->data);
}

static bool has_settings_to_undo(const struct probe_watchdog *watchdog)
{
    SCOPED(arena, arena);
    return access(state_probe_ledger(&arena, watchdog->node_dir), F_OK) == 0;
}

void probe_watchdog_take_setup(struct probe_watchdog *watchdog, const NodeSetup *setup)
{
    record_free(watchdog->setup);
    watchdog->setup = record_clone(setup);
    if (watchdog->probe)
        send_setup(watchdog);
    else if (!setup->emulated || has_settings_to_undo(watchdog))
        reach_probe(watchdog);
}

void probe_watchdog_take_sample(struct probe_watchdog *watchdog, uint64_t sample)
{
    watchdog->sample = sample;
    if (watchdog->probe)
        ask_for_sample(watchdog);
    else
        reach_probe(watchdog);
}

void probe_watchdog_foresee(struct probe_watchdog *watchdog, const Order *order)
{
    bool tunes_job = order->kind_case == ORDER__KIND_LAUNCH && order->launch->tuning;
    bool tunes_step = order->kind_case == ORDER__KIND_STEP && order->step->tuning;
    if (tunes_job || tunes_step)
        reach_probe(watchdog);
}

void probe_watchdog_want(struct probe_watchdog *watchdog)
{
    if (!uv_is_active((uv_handle_t *)&watchdog->restart))
        reach_probe(watchdog);
}

void probe_watchdog_pass_on(struct probe_watchdog *watchdog, const Message *message)
{
    probe_watchdog_want(watchdog);
    if (watchdog->probe)
        link_send(watchdog->probe, message);
}

void probe_watchdog_catch_up(struct probe_watchdog *watchdog)
{
    if (watchdog->probe)
        link_catch_up(watchdog->probe);
}
