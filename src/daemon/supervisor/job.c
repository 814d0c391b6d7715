/* The job as a whole: its start, its deadlines and its end. */
#include <errno.h>
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

#include "daemon/supervisor/supervisor.h"
#include "lib/base/log.h"
#include "lib/base/procfs.h"

enum {
    OWNER_WAIT_MS = 120000, /* for an srun or salloc to claim its job */
    BRIEF_WAIT_MS = 2000,   /* between TERM and KILL, for what a finished job left behind */
    EPILOG_WAIT_MS = 30000, /* for the controller to hear that the job is over */
};

/* A login is no descendant. */
void job_list_processes(const struct supervisor *supervisor, struct numbers *pids)
{
    process_descendants(getpid(), pids);
    size_t count = pids->count;
    SCOPED(numbers, guests);
    if (supervisor->guests.dirs[CGROUP_TRACKING])
        cgroup_list_processes(supervisor->guests.dirs[CGROUP_TRACKING], &guests);
    VEC_EACH (guest, &guests)
        if (!count || !process_is_below((pid_t)*guest, getpid()))
            VEC_PUSH(pids, *guest);
}

static void signal_all(const struct supervisor *supervisor, int number)
{
    SCOPED(numbers, pids);
    job_list_processes(supervisor, &pids);
    VEC_EACH (pid, &pids)
        kill((pid_t)*pid, number);
}

/* For a signal that the job's other nodes deliver too. */
static void signal_with_job(const struct supervisor *supervisor, const struct numbers *pids, int number)
{
    VEC_EACH (pid, pids)
        process_signal_with_job((pid_t)*pid, number, supervisor->job->id);
}

static void fail(struct supervisor *supervisor, const char *failure)
{
    supervisor->failure = arena_strdup(&supervisor->arena, failure);
    supervisor->status = W_EXITCODE(1, 0);
    job_stop(supervisor, JOB_STATE__FAILED);
}

void job_blame_node(struct supervisor *supervisor, const char *fault)
{
    log_line("job %u cannot be started: %s", supervisor->job->id, fault);
    if (supervisor->outcome)
        return;
    supervisor->node_fault = arena_strdup(&supervisor->arena, fault);
    supervisor->failure = arena_printf(&supervisor->arena, "on %s, %s", supervisor->node, fault);
    job_stop(supervisor, JOB_STATE__NODE_FAIL);
}

static void start_script_if_due(struct supervisor *supervisor)
{
    struct error err;
    if (!supervisor->script_waits || supervisor->control.awaits_nodes || supervisor->outcome)
        return;
    supervisor->script_waits = false;
    if (!script_start(supervisor, &err))
        job_blame_node(supervisor, err.text);
}

static void start(struct supervisor *supervisor)
{
    const JobSpec *spec = supervisor->spec;
    bool head = supervisor->launch->node_index == 0;
    bool has_script = head && spec->kind == JOB_KIND__BATCH;
    struct error err;
    if (head && spec->kind != JOB_KIND__BATCH && !spec->no_shell && !supervisor->owner)
        supervisor->owner_due_ms = clock_steady_ms() + OWNER_WAIT_MS;
    meter_begin(supervisor);
    if (has_script && !supervisor->launch->payload)
        fail(supervisor, "the controller could not read the script from its database");
    else if (!fence_job(supervisor, &err))
        job_blame_node(supervisor, err.text);
    supervisor->script_waits = has_script;
    start_script_if_due(supervisor);
}

static void prepare_or_start(struct supervisor *supervisor)
{
    struct error err;
    supervisor->owes_epilog = *supervisor->site->epilog;
    if (!*supervisor->site->prolog)
        start(supervisor);
    else if (hook_begin(supervisor, true, &err))
        supervisor->preparing = true;
    else
        job_blame_node(supervisor, err.text);
}

/* READY is written before anything is made or started. It is sent afterwards, so that no srun is given a node on which
 * the job could not start. */
static void set_up(struct supervisor *supervisor)
{
    SCOPED(words, cgroups);
    SCOPED(env, env);
    struct error err;
    Errand epilog;
    Aftercare aftercare = AFTERCARE__INIT;
    aftercare.unkillable_timeout_s = stuck_timeout_s(supervisor);
    aftercare.unkillable_program = supervisor->launch->unkillable_program;
    aftercare.booted_ms = supervisor->booted_ms;
    if (*supervisor->site->epilog) {
        epilog = hook_describe(supervisor, false, &env);
        aftercare.epilog = &epilog;
    }
    Report ready = REPORT__INIT;
    ready.preparing = *supervisor->site->prolog != '\0';
    ready.head_port = supervisor->job->head_port;
    ready.session = (uint32_t)getpid();
    ready.session_start = process_start_ticks(getpid());
    ready.boot_id = (char *)supervisor->boot_id;
    ready.aftercare = &aftercare;
    cgroup_list_dirs(&supervisor->group, &cgroups);
    RECORD_BORROW(&ready, cgroups, &cgroups);

    if (!journal_begin(supervisor, &ready, &err) || !user_find(supervisor, &err))
        job_blame_node(supervisor, err.text);
    else if (!user_is_possible(supervisor, &err))
        fail(supervisor, err.text);
    else
        prepare_or_start(supervisor);
    ready.preparing = supervisor->preparing || supervisor->node_fault;
    journal_send(supervisor, &ready);
}

/* The launch took a while to come, so a clock that nearly agrees with it is the better guide. */
static void set_clock(struct supervisor *supervisor)
{
    enum { AGREEMENT_MS = 2000 };
    int64_t own = clock_wall_ms(), sent = supervisor->launch->control->now_ms;
    bool agrees = !sent || (own >= sent && own - sent < AGREEMENT_MS);
    supervisor->booted_ms = (agrees ? own : sent) - clock_steady_ms();
}

int64_t job_clock_ms(const struct supervisor *supervisor)
{
    return supervisor->booted_ms + clock_steady_ms();
}

void job_begin(struct supervisor *supervisor)
{
    usage__init(&supervisor->script.usage);
    set_clock(supervisor);
    supervisor->sample_at_ms = supervisor->suspension.check_at_ms = NEVER;
    supervisor->kill_timer = KILL_TIMER_OFF;
    supervisor->probe.retry_at_ms = supervisor->owner_due_ms = supervisor->epilog_due_ms = NEVER;
    if (supervisor->launch->node_index == 0 && *supervisor->job->restart_cause)
        buf_printf(&supervisor->notice, "berth: warning: job %u was started again: %s\n", supervisor->job->id,
                   supervisor->job->restart_cause);
    fence_plan(supervisor);
    claim_begin(supervisor, NULL, &supervisor->notice);
    if (supervisor->launch->node_index == 0)
        supervisor->launch->allocation->job->head_port = guests_reserve_port(supervisor);
    supervisor->control.awaits_nodes = supervisor->launch->control->awaits_nodes;
    set_up(supervisor);
    job_control(supervisor, supervisor->launch->control);
}

void job_prepared(struct supervisor *supervisor, const char *failure)
{
    Report prepared = REPORT__INIT;
    prepared.kind = REPORT__KIND__PREPARED;
    supervisor->preparing = false;
    supervisor->prolog_failure = failure;
    if (failure && !supervisor->outcome) {
        supervisor->failure = arena_printf(&supervisor->arena, "on %s, %s", supervisor->node, failure);
        job_stop(supervisor, JOB_STATE__NODE_FAIL);
    }
    if (!supervisor->outcome)
        start(supervisor);
    if (!supervisor->outcome)
        journal_report(supervisor, &prepared);
    steps_resume(supervisor, clock_steady_ms() - supervisor->hook.began_at_ms);
    if (job_is_suspended(supervisor))
        suspension_begin(supervisor);
}

/* With the job's --signal. One that has none gets the TERM that Slurm sends its steps. */
static void warn(struct supervisor *supervisor)
{
    Signal signal = SIGNAL__INIT;
    signal.target = supervisor->spec->warn_batch ? SIGNAL__TARGET__BATCH_SHELL : SIGNAL__TARGET__STEPS;
    signal.number = supervisor->spec->warn_signal ? supervisor->spec->warn_signal : SIGTERM;
    supervisor->warned = true;
    job_signal(supervisor, &signal);
}

void job_control(struct supervisor *supervisor, const Control *control)
{
    bool newly_preempted = control->preempted && !supervisor->control.preempted;
    bool was_suspended = supervisor->control.suspended;
    supervisor->warned &= control->end_ms <= supervisor->control.end_ms || was_suspended;
    supervisor->control = *control;
    supervisor->control.cause = *control->cause ? arena_strdup(&supervisor->arena, control->cause) : "";
    if (job_is_suspended(supervisor) && !was_suspended) {
        suspension_begin(supervisor);
    } else if (!control->suspended && was_suspended && !control->stop && !supervisor->outcome) {
        suspension_end(supervisor);
        signal_all(supervisor, SIGCONT);
        steps_resume(supervisor, clock_steady_ms() - supervisor->suspension.began_at_ms);
    }
    if (control->stop)
        job_stop(supervisor, control->stop);
    else if (newly_preempted && !supervisor->outcome)
        warn(supervisor);
    if (supervisor->script_waits && !control->suspended) {
        meter_begin(supervisor);
        start_script_if_due(supervisor);
    }
}

static bool has_container(const struct supervisor *supervisor)
{
    VEC_EACH (step, &supervisor->steps)
        if ((*step)->caller && (*step)->caller->launch->container)
            return true;
    return supervisor->spec->container;
}

void job_choose_signalled(const struct supervisor *supervisor, int number, struct numbers *pids)
{
    bool acts_on_runtime = number == SIGKILL || number == SIGSTOP || number == SIGCONT;
    if (!acts_on_runtime && has_container(supervisor))
        container_drop_forwarders(pids);
}

static void cancel_steps(struct supervisor *supervisor, const Signal *signal)
{
    VEC_EACH (step, &supervisor->steps) {
        if (signal->target == SIGNAL__TARGET__ONE_STEP && (*step)->record->id != signal->step)
            continue;
        step_tell_cancellation(supervisor, *step, JOB_STATE__CANCELLED);
        step_kill(supervisor, *step, JOB_STATE__CANCELLED);
    }
}

void job_signal(struct supervisor *supervisor, const Signal *signal)
{
    SCOPED(numbers, pids);
    int number = (int)signal->number;
    if (job_is_suspended(supervisor) && !signal->cancel)
        return;
    if (signal->target == SIGNAL__TARGET__EVERYTHING) {
        job_list_processes(supervisor, &pids);
    } else if (signal->target == SIGNAL__TARGET__BATCH_SHELL) {
        if (supervisor->script_pid)
            kill(supervisor->script_pid, number);
    } else if (signal->cancel) {
        cancel_steps(supervisor, signal);
    } else if (signal->target == SIGNAL__TARGET__ONE_STEP) {
        struct step *step = step_find_started(supervisor, signal->step);
        if (step)
            step_signal(supervisor, step, number);
    } else {
        VEC_EACH (step, &supervisor->steps)
            step_list_processes(*step, &pids);
    }
    job_choose_signalled(supervisor, number, &pids);
    signal_with_job(supervisor, &pids, number);
}

static const char *cancellation_words(JobState cause)
{
    switch (cause) {
    case JOB_STATE__TIMEOUT:
        return " DUE TO TIME LIMIT";
    case JOB_STATE__REQUEUED:
        return " DUE TO JOB REQUEUE";
    case JOB_STATE__PREEMPTED:
        return " DUE TO PREEMPTION";
    case JOB_STATE__NODE_FAIL:
        return " DUE TO NODE FAILURE";
    case JOB_STATE__FAILED:
        return " DUE TO TASK FAILURE";
    default:
        return "";
    }
}

void format_cancellation(struct buf *out, const struct supervisor *supervisor, const struct step *step, JobState cause)
{
    buf_printf(out, "berth: error: *** %s %u", step ? "STEP" : "JOB", supervisor->job->id);
    if (step) {
        buf_puts(out, ".");
        step_format_id(out, step->record->id);
    }
    buf_printf(out, " ON %s CANCELLED AT ", supervisor->node);
    format_date_iso(out, job_clock_ms(supervisor) / 1000);
    buf_printf(out, "%s ***\n", cancellation_words(cause));
    if (*supervisor->control.cause && (!step || !supervisor->script_pid))
        buf_printf(out, "berth: error: %s\n", supervisor->control.cause);
}

bool supervisor_has_children(void)
{
    siginfo_t info;
    return waitid(P_ALL, 0, &info, WEXITED | WNOHANG | WNOWAIT) == 0;
}

/* An srun must pass the TERM on only if the other nodes do not yet know that the job is ending. */
static void terminate(const struct supervisor *supervisor)
{
    SCOPED(numbers, pids);
    if (supervisor->control.stop || supervisor->outcome == JOB_STATE__TIMEOUT) {
        job_list_processes(supervisor, &pids);
        signal_with_job(supervisor, &pids, SIGTERM);
    } else {
        signal_all(supervisor, SIGTERM);
    }
    signal_all(supervisor, SIGCONT);
}

void job_stop(struct supervisor *supervisor, JobState outcome)
{
    bool finished =
        outcome == JOB_STATE__COMPLETED || outcome == JOB_STATE__FAILED || outcome == JOB_STATE__OUT_OF_MEMORY;
    int64_t wait_ms = (int64_t)supervisor->site->kill_wait_s * 1000;
    if (supervisor->control.hurry || (finished && !supervisor->outcome))
        wait_ms = MIN(wait_ms, BRIEF_WAIT_MS);
    kill_timer_start(&supervisor->kill_timer, clock_steady_ms() + wait_ms);
    if (supervisor->outcome)
        return;
    meter_sample(supervisor);
    supervisor->outcome = outcome;
    supervisor->stopped_ms = job_clock_ms(supervisor);
    VEC_EACH (step, &supervisor->steps) {
        if (!finished)
            step_tell_cancellation(supervisor, *step, outcome);
        (*step)->stopped = JOB_STATE__CANCELLED;
    }
    if (supervisor->owner && supervisor->spec->kind == JOB_KIND__SALLOC && *supervisor->control.cause)
        channel_send(
            &supervisor->owner->channel,
            MESSAGE(NOTICE, notice, arena_printf(&supervisor->arena, "berth: error: %s\n", supervisor->control.cause)));
    if (supervisor->owner)
        channel_send(&supervisor->owner->channel, MESSAGE(REVOKED, revoked, outcome));
    if (supervisor_has_children())
        terminate(supervisor);
    suspension_end(supervisor);
    steps_match(supervisor);
    if (supervisor->script_pid && !finished) {
        SCOPED(buf, note);
        format_cancellation(&note, supervisor, NULL, outcome);
        script_note(supervisor, &note);
    }
}

/* Each child is looked at before it is reaped, while it can still be told whose it was. */
static void reap(struct supervisor *supervisor)
{
    for (;;) {
        siginfo_t info = {0};
        struct rusage usage;
        int status;
        if (waitid(P_ALL, 0, &info, WEXITED | WNOHANG | WNOWAIT) != 0 || !info.si_pid)
            return;
        pid_t pid = info.si_pid;
        struct crew *crew = meter_find_crew(supervisor, pid);
        if (wait4(pid, &status, 0, &usage) != pid)
            return;
        VEC_DROP(&supervisor->receivers, (uint32_t)pid);
        if (pid == supervisor->script_pid)
            script_ended(supervisor, (uint32_t)status, &usage);
        else if (pid == supervisor->script_epilog_pid)
            script_finish(supervisor);
        else if (!steps_reap(supervisor, pid, (uint32_t)status, &usage))
            meter_count_orphan(crew, &usage);
    }
}

/* Returns the milliseconds until there is more to do. */
static int64_t keep_time(struct supervisor *supervisor)
{
    if (!supervisor->control.end_ms || supervisor->control.suspended || supervisor->outcome)
        return NEVER;
    int64_t now = job_clock_ms(supervisor);
    int64_t limit = supervisor->control.end_ms + (int64_t)supervisor->control.overtime_s * 1000;
    int64_t warning = supervisor->spec->warn_signal && !supervisor->warned
                          ? job_warning_ms(supervisor->job, supervisor->spec, supervisor->control.end_ms)
                          : NEVER;
    if (now >= limit) {
        Report stopping = REPORT__INIT;
        stopping.kind = REPORT__KIND__STOPPING;
        stopping.state = JOB_STATE__TIMEOUT;
        journal_report(supervisor, &stopping);
        job_stop(supervisor, JOB_STATE__TIMEOUT);
    } else if (now >= warning) {
        warn(supervisor);
    }
    return MIN(limit, warning) - now;
}

/* A job that failed as its GPU did has not failed of itself. */
static void release_gpus(struct supervisor *supervisor)
{
    SCOPED(buf, note);
    supervisor->gpus = claim_read(supervisor, NULL, true, &supervisor->script.usage, &supervisor->arena);
    if (!supervisor->gpus || !*supervisor->gpus->fault || supervisor->outcome != JOB_STATE__FAILED)
        return;
    supervisor->outcome = JOB_STATE__NODE_FAIL;
    supervisor->gpu_fault = true;
    supervisor->failure = arena_printf(&supervisor->arena, "on %s, %s", supervisor->node, supervisor->gpus->fault);
    buf_printf(&note, "berth: error: %s\n", supervisor->failure);
    if (supervisor->launch->payload)
        script_note(supervisor, &note);
}

static void report_end(struct supervisor *supervisor, Report__Kind kind)
{
    Report report = REPORT__INIT;
    report.kind = kind;
    report.state = supervisor->outcome;
    report.status = supervisor->status;
    if (kind == REPORT__KIND__JOB_ENDED || !supervisor_has_children()) /* the controller takes it for final */
        report.usage = &supervisor->script.usage;
    report.gpus = supervisor->gpus ? supervisor->gpus->uses : NULL;
    report.n_gpus = supervisor->gpus ? supervisor->gpus->n_uses : 0;
    report.gpu_fault = supervisor->gpu_fault;
    report.failure = (char *)text_or(supervisor->failure, "");
    report.node_fault = (char *)text_or(supervisor->node_fault, "");
    report.lacks_user = supervisor->lacks_user;
    report.prolog_failure = (char *)text_or(supervisor->prolog_failure, "");
    report.epilog_failure = (char *)text_or(supervisor->epilog_failure, "");
    journal_report(supervisor, &report);
    supervisor->ended = kind == REPORT__KIND__JOB_ENDED;
}

void job_report_stopping(struct supervisor *supervisor)
{
    if (supervisor->outcome != JOB_STATE__NODE_FAIL)
        report_end(supervisor, REPORT__KIND__STOPPING);
}

static void begin_epilog(struct supervisor *supervisor)
{
    struct error err;
    supervisor->owes_epilog = false;
    supervisor->epilog_due_ms = NEVER;
    if (hook_begin(supervisor, false, &err) || supervisor->node_fault)
        return;
    supervisor->epilog_failure = arena_strdup(&supervisor->arena, err.text);
}

/* An Epilog may ask the controller about its job, and must not find it running. So it waits for the order to stop with
 * which the controller answers STOPPING, unless that cannot be sent. The controller may be away, so the wait has an
 * end. */
static void begin_epilog_if_due(struct supervisor *supervisor)
{
    int64_t now = clock_steady_ms();
    if (supervisor->epilog_due_ms == NEVER) {
        job_report_stopping(supervisor);
        supervisor->epilog_due_ms = now + EPILOG_WAIT_MS;
    }
    bool expects_answer = supervisor->agent && supervisor->outcome != JOB_STATE__NODE_FAIL;
    if (supervisor->control.stop || !expects_answer || now >= supervisor->epilog_due_ms)
        begin_epilog(supervisor);
}

/* The GPUs go to the next job only when nothing of this one is left. */
static void end_if_gone(struct supervisor *supervisor)
{
    if (!supervisor->outcome || supervisor->hook.is_running || supervisor_has_children())
        return;
    if (!fence_remove(&supervisor->group)) { /* a login is left, and has been killed */
        kill_timer_start(&supervisor->kill_timer, clock_steady_ms());
        return;
    }
    stuck_clear(supervisor, NULL);
    pool_leave(supervisor);
    if (supervisor->script.claims)
        release_gpus(supervisor);
    if (supervisor->gpu_fault && supervisor_has_children()) { /* the note about it is being written */
        kill_timer_start(&supervisor->kill_timer, clock_steady_ms() + BRIEF_WAIT_MS);
        return;
    }
    if (supervisor->owes_epilog)
        begin_epilog_if_due(supervisor);
    if (!supervisor->owes_epilog && !supervisor->hook.is_running)
        report_end(supervisor, REPORT__KIND__JOB_ENDED);
}

static void kill_what_is_left(struct supervisor *supervisor, int64_t now)
{
    SCOPED(numbers, pids);
    if (!kill_timer_is_due(&supervisor->kill_timer, now))
        return;
    job_list_processes(supervisor, &pids);
    VEC_EACH (pid, &pids)
        kill((pid_t)*pid, SIGKILL);
    if (!pids.count || !stuck_check(supervisor, NULL, &pids, now))
        return;
    VEC_EACH (step, &supervisor->steps)
        stuck_release_srun(supervisor, *step);
}

int64_t job_advance(struct supervisor *supervisor)
{
    reap(supervisor);
    int64_t wait_ms = keep_time(supervisor), now = clock_steady_ms();
    if (now >= supervisor->owner_due_ms) {
        supervisor->owner_due_ms = NEVER;
        supervisor->failure = "the srun or salloc that asked for it did not come to use it";
        job_stop(supervisor, JOB_STATE__CANCELLED);
    }
    kill_what_is_left(supervisor, now);
    int64_t check_at = suspension_advance(supervisor);
    int64_t sample_at = meter_advance(supervisor);
    int64_t devices_at = fence_advance(supervisor);
    int64_t next = steps_advance(supervisor);
    int64_t retry_at = claims_advance(supervisor);
    end_if_gone(supervisor);
    next = MIN(next, MIN(MIN(check_at, sample_at), MIN(devices_at, retry_at)));
    next = MIN(next, MIN(supervisor->owner_due_ms, supervisor->kill_timer.next_ms));
    next = MIN(next, supervisor->epilog_due_ms);
    return next == NEVER ? wait_ms : MIN(wait_ms, next - now);
}
