#include "cmd/srun/srun_step.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>

#include "cmd/common/commands.h"
#include "cmd/srun/own_terminal.h"
#include "cmd/srun/srun_streams.h"
#include "cmd/srun/task_ends.h"
#include "lib/base/dates.h"
#include "lib/base/procfs.h"
#include "lib/base/spawn.h"
#include "lib/client/client.h"
#include "lib/wire/fanout.h"

enum { INPUT_CHUNK = 32768, SECOND_INTERRUPT_MS = 1000, INTERRUPT_GRACE_MS = 2000, GATHER_FAILURES_MS = 200 };

struct step_node {
    const StepAlloc *node_alloc;
    bool wants_input, is_done;
    bool has_failed; /* its supervisor says so, whatever its tasks did */
    size_t exits;
};

/* One part of the step. Its ranks count from 0. */
struct crew {
    struct session *session;
    const struct step_part *part;
    const Step *step;
    struct streams streams;
    struct step_node *peers;
    struct fan fan;
    struct pollfd *fds; /* its input, and then its fan's branches */
    struct task_ends ends;
};

struct session {
    const struct job_options *options; /* of the last part, to which those about srun itself carry over */
    const Site *site;
    const Job *job;   /* of the first part */
    const Step *step; /* likewise */
    struct step_result *result;
    VEC(struct crew) crews;
    uint32_t running; /* tasks */
    uint32_t wait_s;  /* that began when the first task ended; or 0 */
    bool only_joins, uses_mpi;
    uint32_t lost_status; /* of the first task that failed without leaving MPI properly; or 0 */
    uint32_t last_failure;
    int signals;
    int64_t terminate_at_ms, stop_at_ms, wait_ends_at_ms, report_at_ms, interrupted_at_ms; /* 0 for never */
    bool stopping;
    struct own_terminal terminal;
};

static void session_done(struct session *session)
{
    own_terminal_restore(&session->terminal);
    VEC_EACH (crew, &session->crews) {
        task_ends_done(&crew->ends);
        fan_done(&crew->fan);
        free(crew->peers);
        streams_done(&crew->streams);
    }
    VEC_FREE(&session->crews);
}

static void tell_all(struct session *session, const Message *message)
{
    VEC_EACH (crew, &session->crews)
        fan_send(&crew->fan, message);
}

static void stop(struct session *session)
{
    session->stopping = true;
    session->stop_at_ms = 0;
    tell_all(session, EMPTY_MESSAGE(STOP_STEP, stop_step));
}

static void stop_within(struct session *session, uint32_t seconds)
{
    int64_t due = clock_steady_ms() + (int64_t)seconds * 1000;
    session->stop_at_ms = session->stop_at_ms ? MIN(session->stop_at_ms, due) : due;
}

static void terminate(struct session *session)
{
    session->terminate_at_ms = 0;
    tell_all(session, MESSAGE(SIGNAL_STEP, signal_step, SIGTERM));
    stop_within(session, session->site->kill_wait_s);
}

static void report_all_failures(struct session *session)
{
    VEC_EACH (crew, &session->crews)
        for (size_t i = 0; i < crew->step->n_node_allocs; i++)
            task_ends_tell_failures(&crew->ends, i);
}

/* The nodes record the cause, so that `berth why` can tell it. */
static void announce_stop(struct session *session, StopCause cause)
{
    report_all_failures(session);
    VEC_EACH (crew, &session->crews)
        if (!crew->part->rank_shift && !session->options->quiet)
            say("Terminating StepId=%u.%u", crew->step->job_id, crew->step->id);
    tell_all(session, MESSAGE(STOP_CAUSE, stop_cause, cause));
}

static void report_states(struct session *session)
{
    VEC_EACH (crew, &session->crews)
        task_ends_tell_states(&crew->ends);
}

/* For --wait, in Slurm's words. */
static void give_up_waiting(struct session *session)
{
    if (!session->running)
        return;
    if (!session->options->quiet) {
        say("First task exited %us ago", session->wait_s);
        report_states(session);
    }
    announce_stop(session, STOP_CAUSE__WAIT_TIME);
    stop(session);
}

static void wind_up(struct session *session)
{
    if (session->stopping || session->only_joins)
        return;
    session->stopping = true;
    if (session->running)
        announce_stop(session, STOP_CAUSE__TASK_FAILURE);
    terminate(session);
}

/* The other ranks would wait for it for ever. */
static void check_mpi(struct session *session)
{
    if (session->uses_mpi && session->lost_status)
        wind_up(session);
}

static void take_exchange(struct session *session, const Message *message)
{
    const Exchange *exchange = message->exchange;
    if (exchange->kind == EXCHANGE__KIND__ABORT && !session->stopping) {
        say("error: task %u aborted the MPI program, with code %d", exchange->rank, exchange->status);
        session->lost_status = W_EXITCODE(exchange->status & 0xff ? exchange->status & 0xff : 1, 0);
    }
    if (exchange->kind < EXCHANGE__KIND__BEGUN)
        tell_all(session, MESSAGE(EXCHANGE, exchange, message->exchange));
    session->uses_mpi = true;
    check_mpi(session);
}

static bool ends_on_failure(const struct crew *crew)
{
    return choice_or(crew->part->options->kill_on_bad_exit, crew->session->site->kill_on_bad_exit);
}

/* With SLURM_SRUN_REDUCE_TASK_EXIT_MSG, of failures that are alike only the first is told. */
static void note_failure(struct crew *crew, struct step_node *peer, const TaskExit *exit)
{
    struct session *session = crew->session;
    uint32_t reduces;
    bool is_repeat = exit->status == session->last_failure;
    session->last_failure = exit->status;
    if (is_repeat && parse_u32(text_or(getenv("SLURM_SRUN_REDUCE_TASK_EXIT_MSG"), ""), &reduces) && reduces)
        return;
    task_ends_keep_failure(&crew->ends, (size_t)(peer - crew->peers), exit);
    if (!session->report_at_ms)
        session->report_at_ms = clock_steady_ms() + GATHER_FAILURES_MS;
}

static void take_exit(struct crew *crew, struct step_node *peer, const TaskExit *exit)
{
    struct session *session = crew->session;
    const struct job_options *options = crew->part->options;
    uint32_t wait_s = options->wait_s ? options->wait_s : session->site->wait_time_s;
    peer->exits++;
    session->running--;
    streams_flush(&crew->streams, exit->rank);
    if (crew->part->first_rank + exit->rank == 0)
        own_terminal_restore(&session->terminal);
    session->result->status = status_worse(session->result->status, exit->status);
    if (wait_s && !session->wait_s) {
        session->wait_s = wait_s;
        session->wait_ends_at_ms = clock_steady_ms() + (int64_t)wait_s * 1000;
    }
    task_ends_note_exit(&crew->ends, exit);
    if (!exit->status)
        return;
    note_failure(crew, peer, exit);
    if (!exit->has_finalized && !session->lost_status && !session->stopping)
        session->lost_status = exit->status;
    if (ends_on_failure(crew))
        wind_up(session);
    check_mpi(session);
}

static void close_peer(struct crew *crew, struct step_node *peer, const char *cause)
{
    struct session *session = crew->session;
    fan_close(&crew->fan, (size_t)(peer - crew->peers));
    for (size_t i = 0; i < peer->node_alloc->n_ranks; i++)
        streams_flush(&crew->streams, peer->node_alloc->ranks[i]);
    task_ends_tell_failures(&crew->ends, (size_t)(peer - crew->peers));
    if (peer->exits == peer->node_alloc->n_ranks && !peer->has_failed)
        return;
    if (session->only_joins && peer->is_done)
        return;
    own_terminal_restore(&session->terminal);
    say("error: %s: %s", peer->node_alloc->node, cause);
    session->result->status = status_worse(session->result->status, W_EXITCODE(1, 0));
    if (session->only_joins || crew->part->options->spec.no_kill == CHOICE__YES)
        return;
    if (!peer->is_done)
        tell_all(session, MESSAGE(STOP_CAUSE, stop_cause, STOP_CAUSE__NODE_LOST));
    stop(session);
}

static void take_failure(struct crew *crew, struct step_node *peer, const Failure *failure)
{
    peer->has_failed = true;
    close_peer(crew, peer, text_or(failure->hint, failure->text));
}

static void hear(void *context, size_t node, Message *message)
{
    struct crew *crew = context;
    struct step_node *peer = &crew->peers[node];
    Message__BodyCase kind = message ? message->body_case : MESSAGE__BODY__NOT_SET;
    if (kind == MESSAGE__BODY_INPUT_TAKEN)
        peer->wants_input = true;
    if (kind == MESSAGE__BODY_STEP_DONE)
        peer->is_done = true;
    if (kind == MESSAGE__BODY_OUTPUT)
        message->output->rank -= crew->part->rank_shift;
    if (kind == MESSAGE__BODY_TASK_EXIT)
        message->task_exit->rank -= crew->part->rank_shift;

    if (!message)
        close_peer(crew, peer, "the line to the job there was lost before its tasks ended");
    else if (kind == MESSAGE__BODY_STEP_DONE)
        close_peer(crew, peer, "the job or the step ended before its tasks there did");
    else if (kind == MESSAGE__BODY_FAILURE)
        take_failure(crew, peer, message->failure);
    else if (kind == MESSAGE__BODY_OUTPUT)
        streams_write(&crew->streams, message->output);
    else if (kind == MESSAGE__BODY_TASK_EXIT)
        take_exit(crew, peer, message->task_exit);
    else if (kind == MESSAGE__BODY_EXCHANGE)
        take_exchange(crew->session, message);
}

static bool has_taken_input(const struct crew *crew)
{
    for (size_t i = 0; i < crew->step->n_node_allocs; i++)
        if (crew->fan.is_open[i] && !crew->peers[i].wants_input)
            return false;
    return true;
}

/* Of the parts that share an input, the first reads it for all. Reading a terminal from the background would stop srun.
 */
static bool should_read_input(const struct crew *reader)
{
    int fd = reader->streams.in;
    if (fd < 0)
        return false;
    VEC_EACH (crew, &reader->session->crews)
        if (crew->streams.in == fd && (crew < reader || !has_taken_input(crew)))
            return false;
    pid_t foreground = tcgetpgrp(fd);
    return foreground < 0 || foreground == getpgrp();
}

static void send_input(struct session *session, int fd)
{
    static uint8_t bytes[INPUT_CHUNK]; /* on the stack, all of its pages would be touched */
    ssize_t size = read(fd, bytes, sizeof(bytes));
    if (size < 0 && (errno == EAGAIN || errno == EINTR))
        return;
    VEC_EACH (crew, &session->crews) {
        if (crew->streams.in != fd)
            continue;
        if (size <= 0)
            crew->streams.in = -1;
        for (size_t i = 0; i < crew->step->n_node_allocs; i++)
            crew->peers[i].wants_input = false;
        fan_send(&crew->fan, MESSAGE(INPUT, input, ((ProtobufCBinaryData){(size_t)MAX(size, 0), bytes})));
    }
}

/* A shell that waits for a command does nothing about SIGINT, so a second Ctrl-C must go on to end the step. */
static void take_interrupt(struct session *session)
{
    const struct job_options *options = session->options;
    int64_t now = clock_steady_ms();
    bool again = session->interrupted_at_ms && now - session->interrupted_at_ms < SECOND_INTERRUPT_MS;
    session->interrupted_at_ms = now;
    if (options->quit_on_interrupt || (again && session->result->interrupted)) {
        say("forcing job termination");
        stop(session);
    } else if (again || options->pass_interrupt) {
        say("sending Ctrl-C to StepId=%u.%u", session->step->job_id, session->step->id);
        tell_all(session, MESSAGE(SIGNAL_STEP, signal_step, SIGINT));
        if (again && !session->terminate_at_ms)
            session->terminate_at_ms = now + INTERRUPT_GRACE_MS;
    } else {
        say("interrupt (one more within 1 sec to abort)");
        report_states(session);
        return;
    }
    session->result->interrupted = true;
}

/* A supervisor that signals a whole job marks the signal with the job's id, so that srun does not pass it on again. */
static bool tasks_have_had(const struct session *session, const struct signalfd_siginfo *info)
{
    const Job *job = session->job;
    uint32_t marked = (uint32_t)info->ssi_int;
    return info->ssi_code == SI_QUEUE && (marked == job->id || marked - job->het_id < job->het_size);
}

static void take_signal(struct session *session)
{
    struct signalfd_siginfo info;
    if (read(session->signals, &info, sizeof(info)) != sizeof(info) || info.ssi_signo == SIGCONT)
        return;
    if (info.ssi_signo == SIGWINCH) {
        WindowSize size = own_terminal_size();
        tell_all(session, MESSAGE(RESIZE, resize, &size));
    } else if (session->only_joins) {
        session->result->status = W_EXITCODE(0, (int)info.ssi_signo);
        fan_done(&session->crews.items[0].fan);
        return;
    } else if (tasks_have_had(session, &info)) {
        /* There is nothing to pass on. */
    } else if (info.ssi_signo == SIGINT) {
        take_interrupt(session);
    } else {
        tell_all(session, MESSAGE(SIGNAL_STEP, signal_step, info.ssi_signo));
    }
    if (info.ssi_signo == SIGTERM || info.ssi_signo == SIGHUP || info.ssi_signo == SIGQUIT) {
        session->result->interrupted = true;
        stop_within(session, session->site->kill_wait_s);
    }
}

/* One that is ignored stays so, as under nohup. */
static int catch_signals(void)
{
    const int numbers[] = {SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGUSR1, SIGUSR2, SIGALRM, SIGWINCH, SIGCONT};
    sigset_t caught;
    sigemptyset(&caught);
    for (size_t i = 0; i < COUNT(numbers); i++) {
        struct sigaction action;
        if (sigaction(numbers[i], NULL, &action) == 0 && action.sa_handler != SIG_IGN)
            sigaddset(&caught, numbers[i]);
    }
    sigprocmask(SIG_BLOCK, &caught, NULL);
    return signalfd(-1, &caught, SFD_CLOEXEC);
}

/* Returns how long to wait for events, or -1. */
static int keep_time(struct session *session)
{
    int64_t now = clock_steady_ms();
    if (session->terminate_at_ms && now >= session->terminate_at_ms)
        terminate(session);
    if (session->stop_at_ms && now >= session->stop_at_ms)
        stop(session);
    if (session->wait_ends_at_ms && now >= session->wait_ends_at_ms) {
        session->wait_ends_at_ms = 0;
        give_up_waiting(session);
    }
    if (session->report_at_ms && now >= session->report_at_ms) {
        session->report_at_ms = 0;
        report_all_failures(session);
    }
    const int64_t deadlines[] = {session->terminate_at_ms, session->stop_at_ms, session->wait_ends_at_ms,
                                 session->report_at_ms};
    int64_t next = NEVER;
    for (size_t i = 0; i < COUNT(deadlines); i++)
        if (deadlines[i])
            next = MIN(next, deadlines[i]);
    return next == NEVER ? -1 : (int)MIN(next - now, INT_MAX);
}

static bool has_open_lines(const struct session *session)
{
    VEC_EACH (crew, &session->crews)
        if (crew->fan.open)
            return true;
    return false;
}

static void follow(struct session *session)
{
    size_t count = 1;
    VEC_EACH (crew, &session->crews)
        count += 1 + crew->fan.branches.count;
    struct pollfd *fds = xcalloc(count, sizeof(*fds)), *next = fds + 1;
    VEC_EACH (crew, &session->crews) {
        crew->fds = next;
        next += 1 + crew->fan.branches.count;
    }
    while (has_open_lines(session)) {
        int timeout_ms = keep_time(session);
        fds[0] = (struct pollfd){session->signals, POLLIN};
        VEC_EACH (crew, &session->crews) {
            crew->fds[0] = (struct pollfd){should_read_input(crew) ? crew->streams.in : -1, POLLIN};
            fan_watch(&crew->fan, true, crew->fds + 1);
        }
        poll(fds, count, timeout_ms);
        VEC_EACH (crew, &session->crews) {
            fan_serve(&crew->fan, crew->fds + 1, hear, crew);
            if (crew->fds[0].revents)
                send_input(session, crew->fds[0].fd);
        }
        if (fds[0].revents)
            take_signal(session);
    }
    free(fds);
}

static void open_fan(struct fan *fan, const char *state, const struct step_part *part)
{
    SCOPED(words, nodes);
    step_node_names(part->step, &nodes);
    Dial dial = dial_for(part->allocation->job, &nodes, part->allocation->site->tree_width);
    fan_open(fan, state, &dial);
}

static void close_on_any(void *fan, size_t node, UNUSED Message *message)
{
    fan_close(fan, node);
}

void step_abandon(const char *state, const struct step_parts *parts)
{
    for (const struct step_part *part = parts->items; part < parts->items + parts->count; part++) {
        SCOPED(fan, fan);
        StepLaunch nothing = STEP_LAUNCH__INIT;
        nothing.step = part->step->id;
        open_fan(&fan, state, part);
        fan_send(&fan, MESSAGE(STEP_LAUNCH, step_launch, &nothing));
        while (fan.open && fan_wait(&fan, ANSWER_WAIT_MS, close_on_any, &fan))
            continue;
    }
}

static bool add_crews(struct session *session, const struct step_parts *parts, struct error *err)
{
    for (const struct step_part *part = parts->items; part < parts->items + parts->count; part++) {
        struct step_node *peers = xcalloc(part->step->n_node_allocs, sizeof(*peers));
        for (size_t i = 0; i < part->step->n_node_allocs; i++)
            peers[i].node_alloc = part->step->node_allocs[i];
        VEC_PUSH(&session->crews, (struct crew){.session = session,
                                                .part = part,
                                                .step = part->step,
                                                .peers = peers,
                                                .ends = task_ends_make(part->step)});
        if (!streams_open(&session->crews.items[session->crews.count - 1].streams, parts, part, err))
            return false;
    }
    return true;
}

static void start(struct crew *crew)
{
    StepLaunch *launch = crew->part->launch;
    WindowSize size = own_terminal_size();
    uint32_t rank;
    bool has_terminal = crew->part->options->pty && !crew->part->first_rank;
    if (has_terminal)
        own_terminal_make_raw(&crew->session->terminal);
    if (!launch) {
        fan_send(&crew->fan, MESSAGE(ATTACH, attach, crew->step->id));
        if (parse_u32(crew->part->options->spec.input, &rank))
            fan_send(&crew->fan, MESSAGE(INPUT_RANK, input_rank, rank));
        return;
    }
    launch->step = crew->step->id;
    launch->waits_for_children = crew->part->options->wait_for_children;
    launch->ends_on_failure = ends_on_failure(crew);
    launch->terminal = has_terminal ? &size : NULL;
    fan_send(&crew->fan, MESSAGE(STEP_LAUNCH, step_launch, launch));
    launch->terminal = NULL;
}

bool step_run(const char *state, const struct step_parts *parts, struct step_result *result, struct error *err)
{
    SCOPED(session, session);
    const struct step_part *first = parts->items;
    session = (struct session){
        .options = parts->items[parts->count - 1].options,
        .site = first->allocation->site,
        .job = first->allocation->job,
        .step = first->step,
        .result = result,
        .running = parts->tasks,
        .only_joins = !first->launch,
    };
    process_raise_file_limit();
    if (!add_crews(&session, parts, err)) {
        if (!session.only_joins)
            step_abandon(state, parts);
        return false;
    }
    VEC_EACH (crew, &session.crews)
        open_fan(&crew->fan, state, crew->part);
    session.signals = catch_signals();
    result->status = 0;
    VEC_EACH (crew, &session.crews)
        start(crew);
    follow(&session);
    close(session.signals);
    /* The status is that of the rank that failed, and not of those that were then killed. */
    if (session.uses_mpi && session.lost_status && !result->interrupted)
        result->status = session.lost_status;
    VEC_EACH (crew, &session.crews)
        if (!streams_close(&crew->streams))
            result->status = status_worse(result->status, W_EXITCODE(1, 0));
    return true;
}
