/* Waits for callers, tasks' streams, children and deadlines. */
#include <poll.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>

#include "daemon/supervisor/supervisor.h"

/* A wait does not count the time for which the machine is suspended. */
enum { LONGEST_SLEEP_MS = 60000 };

struct watch {
    enum { CALLER, OUTPUT, ERRORS, INPUT, PMI, PMIX_CALL, PMIX_SERVER, LISTENER, SIGNALS, HOOK, PROBE } kind;
    struct step *step;
    struct task *task;
    struct caller *caller;
};

struct watches {
    VEC(struct pollfd) fds;
    VEC(struct watch) items;
};

static void watches_done(struct watches *watches)
{
    VEC_FREE(&watches->fds);
    VEC_FREE(&watches->items);
}

static void watch(struct watches *watches, int fd, short events, struct watch what)
{
    if (fd < 0)
        return;
    VEC_PUSH(&watches->fds, (struct pollfd){.fd = fd, .events = events});
    VEC_PUSH(&watches->items, what);
}

static void watch_channel(struct watches *watches, const struct channel *channel, struct watch what)
{
    watch(watches, channel->is_open ? channel->fd : -1, channel_events(channel), what);
}

static void watch_step(struct watches *watches, struct step *step)
{
    for (struct task *task = step->tasks; task < step->tasks + step->task_count; task++) {
        if (task->input_sent < step->input.size)
            watch(watches, task->in, POLLOUT, (struct watch){INPUT, step});
        if (stream_has_room(step)) {
            watch(watches, task->out, POLLIN, (struct watch){OUTPUT, step, task});
            watch(watches, task->err, POLLIN, (struct watch){ERRORS, step, task});
        }
        watch(watches, task->pmi_fd, POLLIN, (struct watch){PMI, step, task});
    }
    watch(watches, step->pmix.listener, POLLIN, (struct watch){PMIX_CALL, step});
    watch_channel(watches, &step->pmix.server, (struct watch){PMIX_SERVER, step});
}

static void take_signal(struct supervisor *supervisor)
{
    struct signalfd_siginfo info;
    if (read(supervisor->signals, &info, sizeof(info)) != sizeof(info) || info.ssi_signo == SIGCHLD)
        return;
    if (info.ssi_signo == POOL_SIGNAL) {
        memory_give_back(supervisor);
        return;
    }
    /* As when the machine shuts down, after which the job should run again. */
    if (!supervisor->outcome)
        supervisor->failure = "its supervisor was told to stop";
    job_stop(supervisor, JOB_STATE__NODE_FAIL);
}

static void take_event(struct supervisor *supervisor, const struct watch *what, short events)
{
    switch (what->kind) {
    case CALLER:
        caller_serve(supervisor, what->caller, events);
        break;
    case OUTPUT:
    case ERRORS:
        stream_forward(what->step, what->task, what->kind == ERRORS);
        break;
    case INPUT:
        stream_feed(what->step);
        break;
    case PMI:
        pmi_serve(what->step, what->task);
        break;
    case PMIX_CALL:
        mpi_start_server(supervisor, what->step);
        break;
    case PMIX_SERVER:
        mpi_listen(what->step);
        break;
    case LISTENER:
        caller_accept(supervisor);
        break;
    case SIGNALS:
        take_signal(supervisor);
        break;
    case HOOK:
        hook_listen(supervisor);
        break;
    case PROBE:
        claims_listen(supervisor);
        break;
    }
}

/* Steps are freed only in job_advance(), and a caller only when its own turn comes, so no watch dangles. */
static void wait_for_events(struct supervisor *supervisor, int64_t timeout_ms)
{
    SCOPED(watches, watches);
    watch(&watches, supervisor->signals, POLLIN, (struct watch){SIGNALS});
    watch(&watches, supervisor->listener, POLLIN, (struct watch){LISTENER});
    watch_channel(&watches, &supervisor->probe.channel, (struct watch){PROBE});
    watch(&watches, supervisor->hook.is_running ? supervisor->hook.fd : -1, POLLIN, (struct watch){HOOK});
    VEC_EACH (step, &supervisor->steps)
        watch_step(&watches, *step);
    VEC_EACH (caller, &supervisor->callers)
        watch_channel(&watches, &(*caller)->channel, (struct watch){CALLER, .caller = *caller});
    poll(watches.fds.items, watches.fds.count, (int)MAX(0, MIN(timeout_ms, LONGEST_SLEEP_MS)));

    for (size_t i = 0; i < watches.fds.count; i++)
        if (watches.fds.items[i].revents)
            take_event(supervisor, &watches.items.items[i], watches.fds.items[i].revents);
    VEC_EACH (caller, &supervisor->callers)
        if ((*caller)->served)
            caller_take_messages(supervisor, *caller);
}

/* NULL if the agent has gone. */
static const Message *await_first_message(struct supervisor *supervisor)
{
    while (!supervisor->agent && poll(&(struct pollfd){.fd = supervisor->listener, .events = POLLIN}, 1, 0) == 1)
        supervisor->agent = caller_accept(supervisor);
    if (supervisor->agent && poll(&(struct pollfd){.fd = supervisor->agent->channel.fd, .events = POLLIN}, 1, 0) == 0)
        supervisor_warm_up();
    return supervisor->agent ? channel_receive(&supervisor->agent->channel, &supervisor->arena, -1) : NULL;
}

static bool take_launch(struct supervisor *supervisor, const Message *message)
{
    if (message->body_case != MESSAGE__BODY_ORDER || message->order->kind_case != ORDER__KIND_LAUNCH)
        return false;
    const Launch *launch = message->order->launch;
    const Allocation *allocation = launch->allocation;
    if (!allocation || !allocation->job || !allocation->spec || !allocation->site || !launch->control ||
        launch->node_index >= allocation->job->n_node_allocs || launch->identity_case != LAUNCH__IDENTITY_UID)
        return false;
    supervisor->launch = launch;
    supervisor->job = allocation->job;
    supervisor->spec = allocation->spec;
    supervisor->site = allocation->site;
    supervisor->node_alloc = allocation->job->node_allocs[launch->node_index];
    supervisor->control = (Control)CONTROL__INIT;
    return true;
}

/* A session of its own keeps the job from the agent's fate, and as a subreaper it keeps even orphans in its tree. */
static bool stand_alone(struct supervisor *supervisor)
{
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, SIGCHLD);
    sigaddset(&signals, SIGTERM);
    sigaddset(&signals, POOL_SIGNAL);
    signal(SIGCHLD, SIG_DFL);
    sigprocmask(SIG_BLOCK, &signals, NULL);
    supervisor->signals = signalfd(-1, &signals, SFD_NONBLOCK | SFD_CLOEXEC);
    return supervisor->signals >= 0 && setsid() > 0 && prctl(PR_SET_CHILD_SUBREAPER, 1) == 0;
}

static bool has_backlog(const struct supervisor *supervisor)
{
    VEC_EACH (caller, &supervisor->callers)
        if (channel_backlog(&(*caller)->channel))
            return true;
    return false;
}

void supervise(struct supervisor *supervisor)
{
    enum { FORGET_WAIT_MS = 200, OUTPUT_WAIT_MS = 30000 };
    const Message *first = stand_alone(supervisor) ? await_first_message(supervisor) : NULL;
    if (first && first->body_case == MESSAGE__BODY_TRIAL)
        trial_make(supervisor, first->trial);
    if (!first || !take_launch(supervisor, first))
        return;
    job_begin(supervisor);
    caller_take_messages(supervisor, supervisor->agent);
    for (int64_t timeout_ms; timeout_ms = job_advance(supervisor), !supervisor->ended;)
        wait_for_events(supervisor, timeout_ms);

    /* The controller usually stores the end at once, which spares a flush here. */
    int64_t ended_at = clock_steady_ms();
    while (!supervisor->forgotten) {
        int64_t left = ended_at + FORGET_WAIT_MS - clock_steady_ms();
        if ((left <= 0 || !supervisor->agent) && journal_flush(supervisor))
            break;
        wait_for_events(supervisor, left > 0 ? left : NEVER);
    }
    for (int64_t left; has_backlog(supervisor) && (left = ended_at + OUTPUT_WAIT_MS - clock_steady_ms()) > 0;)
        wait_for_events(supervisor, left);
}
