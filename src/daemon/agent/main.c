/* berth-agent STATE NODE, which `berth up` starts: the agent's logic on real sockets and files. */
#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <unistd.h>

#include "daemon/agent/aftercare.h"
#include "daemon/agent/agent.h"
#include "daemon/agent/cgroup_survey.h"
#include "daemon/agent/probe_watchdog.h"
#include "daemon/agent/spawner.h"
#include "lib/base/dates.h"
#include "lib/base/files.h"
#include "lib/base/host.h"
#include "lib/base/log.h"
#include "lib/base/text.h"
#include "lib/net/daemon.h"
#include "lib/net/helpers.h"
#include "lib/net/link.h"
#include "lib/statedir/paths.h"
#include "lib/wire/socket.h"

enum { FIRST_RETRY_MS = 50, LAST_RETRY_MS = 2000, SETTLED_MS = 5000 };
/* The next supervisor is forked once the last has had time to start its job. */
enum { REFILL_MS = 4 };

struct host {
    const char *state, *dir;
    struct agent_io io;
    struct agent *agent;
    struct spawner spawner;
    struct keeper keeper;
    struct fence_survey survey;
    struct helpers errands, aftercare;
    struct link *controller;
    struct link *trial; /* to the supervisor that is making one; or NULL */
    int64_t connected_at_ms;
    uint64_t retry_ms, clear_again_ms;

    uv_loop_t loop;
    uv_timer_t reconnect, retry, refill;
    uv_signal_t terminate, interrupt, poke;
};

static const char *file_of(struct arena *arena, const struct host *host, const struct tenant *tenant,
                           const char *suffix)
{
    return state_job_file(arena, host->dir, tenant->job_id, tenant->attempt, suffix);
}

static void on_supervisor_message(void *tenant, Message *message)
{
    tenant_receive(tenant, message);
}

static void on_supervisor_lost(void *tenant)
{
    tenant_lost(tenant);
}

static struct link *link_to_supervisor(struct host *host, struct tenant *tenant, int fd)
{
    static const struct link_handlers handlers = {on_supervisor_message, on_supervisor_lost};
    return fd < 0 ? NULL : link_new(&host->loop, fd, &handlers, tenant);
}

static void *io_find_supervisor(void *context, struct tenant *tenant)
{
    SCOPED(arena, arena);
    return link_to_supervisor(context, tenant, socket_connect(file_of(&arena, context, tenant, "sock")));
}

static void on_refill(uv_timer_t *timer)
{
    spawner_prepare(timer->data);
}

static void *io_start_supervisor(void *context, struct tenant *tenant, const Message *launch)
{
    struct host *host = context;
    SCOPED(arena, arena);
    struct link *link =
        link_to_supervisor(host, tenant, spawner_take(&host->spawner, file_of(&arena, host, tenant, "sock")));
    int cause = errno;
    if (link)
        link_send(link, launch);
    else
        log_line("cannot start a supervisor for job %u: %s", tenant->job_id, strerror(cause));
    uv_timer_start(&host->refill, on_refill, REFILL_MS, 0);
    errno = cause;
    return link;
}

static int io_start_failure(void *context)
{
    int cause = spawner_failure(&((struct host *)context)->spawner);
    if (cause)
        log_line("cannot start a supervisor: %s", strerror(cause));
    return cause;
}

static void io_tell_supervisor(UNUSED void *context, void *supervisor, const Message *message)
{
    link_send(supervisor, message);
}

static void io_hang_up(UNUSED void *context, void *supervisor)
{
    link_close(supervisor);
}

static void io_read_journal(void *context, const struct tenant *tenant, struct reports *reports)
{
    SCOPED(arena, arena);
    SCOPED(channel, journal);
    file_read(file_of(&arena, context, tenant, "journal"), SIZE_MAX, &journal.in);
    for (Message *message; (message = channel_take(&journal, &arena)) && message->body_case == MESSAGE__BODY_REPORT;)
        VEC_PUSH(reports, record_clone(message->report));
}

static void io_remove_files(void *context, const struct tenant *tenant)
{
    SCOPED(arena, arena);
    unlink(file_of(&arena, context, tenant, "script"));
    unlink(file_of(&arena, context, tenant, "sock"));
    unlink(file_of(&arena, context, tenant, "journal"));
}

static void on_retry(uv_timer_t *timer)
{
    agent_retry(((struct host *)timer->data)->agent);
}

/* Looking for survivors reads every process, so it slows down while they stay. */
static bool io_clear_session(void *context, const Report *ready)
{
    struct host *host = context;
    if (aftercare_kill(ready)) {
        host->clear_again_ms = 0;
        return true;
    }
    host->clear_again_ms = MAX(FIRST_RETRY_MS, MIN(host->clear_again_ms * 5 / 4, LAST_RETRY_MS));
    uv_timer_start(&host->retry, on_retry, host->clear_again_ms, 0);
    return false;
}

static void io_check_survivors(UNUSED void *context, struct tenant *tenant, const Report *ready)
{
    aftercare_check_survivors(tenant, ready);
}

static void io_raise_alarm(void *context, const Stuck *stuck, const Aftercare *aftercare)
{
    aftercare_raise_alarm(&((struct host *)context)->aftercare, stuck, aftercare);
}

static void io_start_epilog(void *context, const struct tenant *tenant, const Aftercare *aftercare)
{
    aftercare_start_epilog(&((struct host *)context)->aftercare, tenant, aftercare);
}

/* The probe tells of a GPU's trouble before the job that had it can end. The controller must hear them in that order,
 * or it would give the GPU to the next job. */
static void io_tell_controller(void *context, const Message *message)
{
    struct host *host = context;
    if (message->body_case == MESSAGE__BODY_REPORT && message->report->kind == REPORT__KIND__JOB_ENDED)
        keeper_catch_up(&host->keeper);
    if (host->controller)
        link_send(host->controller, message);
}

static void tell_health(void *context, NodeHealth *health)
{
    struct host *host = context;
    SCOPED(arena, arena);
    NodeHealth whole = *health;
    whole.notes = arena_printf(&arena, "%s%s", health->notes, buf_text(&host->survey.notes));
    io_tell_controller(host, MESSAGE(HEALTH, health, &whole));
}

static void on_trial_message(void *context, Message *message)
{
    if (message->body_case == MESSAGE__BODY_TRIAL_PASSED)
        io_tell_controller(context, message);
}

static void on_trial_over(void *context)
{
    ((struct host *)context)->trial = NULL;
}

/* It takes the path of a launch, so that it needs a socket and a process as a job does. */
static void start_trial(struct host *host, Trial *trial)
{
    static const struct link_handlers handlers = {on_trial_message, on_trial_over};
    SCOPED(arena, arena);
    const char *path = path_join(&arena, host->dir, ".trial.sock");
    spawner_failure(&host->spawner); /* of the last trial, so that no job takes it for its own */
    int fd = spawner_take(&host->spawner, path);
    unlink(path);
    if (fd < 0)
        return;
    host->trial = link_new(&host->loop, fd, &handlers, host);
    trial->cgroup_bases = &host->survey.cgroup_bases;
    link_send(host->trial, MESSAGE(TRIAL, trial, trial));
}

static void on_controller_lost(void *context);

static void on_controller_message(void *context, Message *message)
{
    struct host *host = context;
    if (message->body_case == MESSAGE__BODY_FAILURE && message->failure->away) {
        link_close(host->controller);
        on_controller_lost(host);
        return;
    }
    if (message->body_case == MESSAGE__BODY_ERRAND && !host->errands.calls.count)
        helpers_run_errand(&host->errands, message->errand, helper_log_failure, host);
    if (message->body_case == MESSAGE__BODY_TRIAL && !host->trial)
        start_trial(host, message->trial);
    if (message->body_case == MESSAGE__BODY_SETUP)
        fence_survey_take(&host->survey, message->setup->confinement);
    if (message->body_case == MESSAGE__BODY_ORDER && message->order->kind_case == ORDER__KIND_LAUNCH)
        message->order->launch->cgroup_bases = &host->survey.cgroup_bases;
    if (message->body_case != MESSAGE__BODY_FAILURE) {
        keeper_hear(&host->keeper, message);
        agent_obey(host->agent, message);
        return;
    }
    log_line("stopping, because the controller says: %s", message->failure->text);
    if (message->failure->code == ERR_KEY_REVOKED)
        agent_stop_jobs(host->agent);
    uv_stop(&host->loop);
}

static void on_reconnect(uv_timer_t *timer);

static void on_controller_lost(void *context)
{
    struct host *host = context;
    bool had_settled = host->controller && clock_steady_ms() - host->connected_at_ms > SETTLED_MS;
    host->controller = NULL;
    host->retry_ms = had_settled ? FIRST_RETRY_MS : MAX(FIRST_RETRY_MS, MIN(2 * host->retry_ms, LAST_RETRY_MS));
    uv_timer_start(&host->reconnect, on_reconnect, host->retry_ms, 0);
}

static void on_reconnect(uv_timer_t *timer)
{
    static const struct link_handlers handlers = {on_controller_message, on_controller_lost};
    struct host *host = timer->data;
    SCOPED(arena, arena);
    if (host->controller)
        return;
    int fd = socket_connect(state_controller_socket(&arena, host->state));
    if (fd >= 0 && socket_peer_is_trusted(fd)) {
        host->controller = link_new(&host->loop, fd, &handlers, host);
        host->connected_at_ms = clock_steady_ms();
        agent_enrol(host->agent, clock_steady_us());
        return;
    }
    fd_close(&fd);
    on_controller_lost(host);
    if (access(host->dir, F_OK) != 0 && errno == ENOENT) /* the cluster has been deleted */
        uv_stop(&host->loop);
}

static void on_signal(uv_signal_t *signal, int number)
{
    struct host *host = signal->data;
    log_reopen();
    if (number == SIGHUP) /* `berth up` has started a controller */
        uv_timer_start(&host->reconnect, on_reconnect, 0, 0);
    else
        uv_stop(&host->loop);
}

static void adopt_jobs(struct host *host)
{
    SCOPED(arena, arena);
    SCOPED(words, names);
    dir_list(&arena, host->dir, &names);
    VEC_EACH (name, &names) {
        const char *at = *name;
        uint64_t job_id, attempt;
        if (scan_number(&at, UINT32_MAX, &job_id) && scan_byte(&at, '.') && scan_number(&at, UINT32_MAX, &attempt))
            agent_adopt(host->agent, (uint32_t)job_id, (uint32_t)attempt);
    }
}

static void watch_signal(struct host *host, uv_signal_t *handle, int number)
{
    uv_signal_init(&host->loop, handle);
    handle->data = host;
    uv_signal_start(handle, on_signal, number);
}

static void run(struct host *host)
{
    signal(SIGCHLD, SIG_IGN);
    uv_loop_init(&host->loop);
    uv_timer_init(&host->loop, &host->reconnect);
    uv_timer_init(&host->loop, &host->retry);
    uv_timer_init(&host->loop, &host->refill);
    host->refill.data = &host->spawner;
    host->reconnect.data = host->retry.data = host;
    watch_signal(host, &host->terminate, SIGTERM);
    watch_signal(host, &host->interrupt, SIGINT);
    watch_signal(host, &host->poke, SIGHUP);
    host->errands = (struct helpers){&host->loop, host->state, 1};
    host->aftercare = (struct helpers){.loop = &host->loop, .state = host->state, .most = SIZE_MAX};
    host->keeper = (struct keeper){host->dir, tell_health, host};
    keeper_start(&host->keeper, &host->loop);
    fence_survey_take(&host->survey, NULL);
    host->agent = agent_new(&host->io);
    adopt_jobs(host);
    on_reconnect(&host->reconnect);
    daemon_ready();
    uv_run(&host->loop, UV_RUN_DEFAULT);

    agent_free(host->agent);
    helpers_done(&host->errands);
    helpers_done(&host->aftercare);
    keeper_done(&host->keeper);
    fence_survey_done(&host->survey);
    link_close(host->controller);
    link_close(host->trial);
    loop_close(&host->loop);
    spawner_stop(&host->spawner);
}

int main(int argc, char **argv)
{
    if (argc != 3) {
        fputs("usage: berth-agent STATE NODE\nUse `berth up` to start a cluster.\n", stderr);
        return 2;
    }
    SCOPED(arena, arena);
    struct error err;
    struct host host = {.state = argv[1], .dir = state_node_dir(&arena, argv[1], argv[2])};
    host.spawner = (struct spawner){argv[1], argv[2], path_join(&arena, host.dir, ".spare.sock"), 0, -1, -1};
    host.io = (struct agent_io){
        .context = &host,
        .node = argv[2],
        .boot_id = machine_boot_id(&arena),
        .origin = machine_origin(&arena, argv[1]),
        .tell_controller = io_tell_controller,
        .start_supervisor = io_start_supervisor,
        .start_failure = io_start_failure,
        .find_supervisor = io_find_supervisor,
        .tell_supervisor = io_tell_supervisor,
        .hang_up = io_hang_up,
        .read_journal = io_read_journal,
        .remove_files = io_remove_files,
        .clear_session = io_clear_session,
        .check_survivors = io_check_survivors,
        .raise_alarm = io_raise_alarm,
        .start_epilog = io_start_epilog,
    };
    if (!daemon_begin(path_join(&arena, host.dir, "agent.pid"), state_agent_log(&arena, host.dir), &err))
        return daemon_fail(&err);
    run(&host);
    return 0;
}
