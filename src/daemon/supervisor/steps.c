/* Steps on this node. The controller says what a step may use; its srun says what to run. */
#include <errno.h>
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

#include "daemon/supervisor/supervisor.h"
#include "lib/base/procfs.h"

/* How long a step keeps its CPUs for an srun that has not come. */
enum { SRUN_WAIT_MS = 60000 };

static struct step *find_step(const struct supervisor *supervisor, uint32_t id)
{
    VEC_EACH (step, &supervisor->steps)
        if ((*step)->record->id == id)
            return *step;
    return NULL;
}

struct step *step_find_started(const struct supervisor *supervisor, uint32_t id)
{
    struct step *step = find_step(supervisor, id);
    return step && step->started ? step : NULL;
}

static bool has_ended(const struct supervisor *supervisor, uint32_t id)
{
    return map_get(&supervisor->ended_steps, &id, sizeof(id));
}

void step_allow(struct supervisor *supervisor, const Step *record)
{
    size_t node_index = 0;
    if (record->id < STEP_INTERACTIVE)
        supervisor->next_step = MAX(supervisor->next_step, record->id + 1);
    while (node_index < record->n_node_allocs &&
           record->node_allocs[node_index]->node_index != supervisor->launch->node_index)
        node_index++;
    if (node_index == record->n_node_allocs || supervisor->ended || find_step(supervisor, record->id) ||
        has_ended(supervisor, record->id))
        return;
    struct step *step = xcalloc(1, sizeof(*step));
    *step = (struct step){.record = record_clone(record),
                          .node_index = node_index,
                          .crew.usage = USAGE__INIT,
                          .limit_at_ms = clock_steady_ms() + SRUN_WAIT_MS,
                          .kill_timer = KILL_TIMER_OFF,
                          .pmix.listener = -1};
    step->stopped = supervisor->outcome ? JOB_STATE__CANCELLED : JOB_STATE__PENDING;
    VEC_PUSH(&supervisor->steps, step);
    steps_match(supervisor);
}

static void tell_exit(const struct supervisor *supervisor, struct step *step, const struct task *task, uint32_t status)
{
    TaskExit exit = TASK_EXIT__INIT;
    exit.rank = task->rank;
    exit.status = status;
    exit.out_of_memory = status && memory_has_run_out(&step->crew);
    step->status = status_worse(step->status, status);
    if (status && !step->stopped && !step->stop_cause && !step->first_failure.time_ms) {
        task_failure__init(&step->first_failure);
        step->first_failure.rank = task->rank;
        step->first_failure.node = step->record->node_allocs[step->node_index]->node;
        step->first_failure.status = status;
        step->first_failure.time_ms = job_clock_ms(supervisor);
    }
    mpi_listen(step); /* which may have word of the task's last call */
    exit.has_finalized = task->has_finalized;
    stream_tell(step, MESSAGE(TASK_EXIT, task_exit, &exit));
}

static void tell_trouble(struct step *step, const char *level, const char *text)
{
    SCOPED(buf, note);
    buf_printf(&note, "berth: %s: %s\n", level, text);
    stream_send(step, step->record->node_allocs[step->node_index]->ranks[0], true, note.data, note.size);
}

static bool bind_tasks(const struct supervisor *supervisor, struct step *step)
{
    const Launch *launch = supervisor->launch;
    const StepLaunch *asked = step->caller->launch;
    struct error err;
    step->binding = (struct binding){supervisor->job->node_allocs[launch->node_index], launch->cpus, step->record,
                                     step->record->node_allocs[step->node_index]};
    bool ok = launch->n_cpus == step->binding.node_alloc->n_cpus
                  ? binding_make(&step->binding, asked->cpu_bind, asked->gpu_bind, &err)
                  : FAIL(&err, "the node is no longer in the config");
    ok = ok && fence_step(supervisor, step, &err);
    if (!ok || *step->binding.warning.text)
        tell_trouble(step, ok ? "warning" : "error", ok ? step->binding.warning.text : err.text);
    return ok;
}

static void claim_gpus(struct supervisor *supervisor, struct step *step)
{
    claim_begin(supervisor, step, &supervisor->notice);
    if (supervisor->notice.size)
        stream_send(step, step->record->node_allocs[step->node_index]->ranks[0], true, supervisor->notice.data,
                    supervisor->notice.size);
    buf_done(&supervisor->notice);
}

static void start(struct supervisor *supervisor, struct step *step, struct caller *caller)
{
    const StepAlloc *node_alloc = step->record->node_allocs[step->node_index];
    uint32_t limit = step->record->time_limit_min;
    caller->step = step;
    step->caller = caller;
    step->started = true;
    step->limit_at_ms = limit && limit != UNLIMITED ? clock_steady_ms() + (int64_t)limit * 60000 : NEVER;
    step->crew.task_count = node_alloc->n_ranks;
    step->tasks = xcalloc(node_alloc->n_ranks, sizeof(struct task));
    bool bound = bind_tasks(supervisor, step);
    if (bound)
        claim_gpus(supervisor, step);
    mpi_begin(step);
    meter_begin(supervisor);
    for (uint32_t i = 0; i < node_alloc->n_ranks; i++) {
        struct task *task = &step->tasks[step->task_count++];
        *task = (struct task){.rank = node_alloc->ranks[i], .in = -1, .out = -1, .err = -1, .pmi_fd = -1};
        task->running = bound && task_start(supervisor, step, i);
        step->running += task->running;
        if (task->running)
            continue;
        struct error err;
        error_set(&err, "cannot start task %u on %s: %s", task->rank, supervisor->node, strerror(errno));
        if (bound)
            tell_trouble(step, "error", err.text);
        tell_exit(supervisor, step, task, W_EXITCODE(1, 0));
    }
    channel_send(&caller->channel, EMPTY_MESSAGE(INPUT_TAKEN, input_taken));
}

void steps_match(struct supervisor *supervisor)
{
    if ((supervisor->preparing || supervisor->control.suspended) && !supervisor->outcome)
        return;
    VEC_EACH (entry, &supervisor->callers) {
        struct caller *caller = *entry;
        struct step *step = caller->launch && !caller->served ? find_step(supervisor, caller->launch->step) : NULL;
        if (!caller->launch || caller->served ||
            (!step && !supervisor->outcome && !has_ended(supervisor, caller->launch->step)))
            continue;
        caller->served = true;
        if (step && !step->started && !caller->launch->n_commands) /* its srun has given up */
            step->stopped = JOB_STATE__CANCELLED;
        if (step && !step->started && !step->stopped)
            start(supervisor, step, caller);
        else
            channel_send(&caller->channel, EMPTY_MESSAGE(STEP_DONE, step_done));
    }
}

/* Its tasks, what is below them, and whatever else is in its cgroup or in a task's process group. */
void step_pick_processes(const struct step *step, const struct numbers *everything, struct numbers *pids)
{
    SCOPED(numbers, members);
    if (step->crew.group.dirs[CGROUP_TRACKING])
        cgroup_list_processes(step->crew.group.dirs[CGROUP_TRACKING], &members);
    for (const struct task *task = step->tasks; task < step->tasks + step->task_count; task++) {
        pid_t leader = task->running ? task->pid : task->epilog_pid;
        if (leader) {
            VEC_PUSH(&members, (uint32_t)leader);
            process_descendants(leader, &members);
        }
    }
    SCOPED(numbers, groups);
    for (const struct task *task = step->tasks; task < step->tasks + step->task_count; task++)
        VEC_PUSH(&groups, (uint32_t)task->pid);
    VEC_SORT(&groups, compare_u32);
    VEC_SORT(&members, compare_u32);
    VEC_EACH (pid, everything) {
        uint32_t group = (uint32_t)getpgid((pid_t)*pid);
        if (numbers_has(&members, *pid) || numbers_has(&groups, group))
            VEC_PUSH(pids, *pid);
    }
}

void step_list_processes(const struct step *step, struct numbers *pids)
{
    SCOPED(numbers, everything);
    process_descendants(getpid(), &everything);
    step_pick_processes(step, &everything, pids);
}

void step_note_members(struct step *step, const struct numbers *pids)
{
    size_t kept = 0;
    VEC_EACH (pid, &step->members)
        if (getpgid((pid_t)*pid) >= 0)
            step->members.items[kept++] = *pid;
    step->members.count = kept;
    SCOPED(numbers, fresh);
    VEC_EACH (pid, pids)
        if (!numbers_has(&step->members, *pid))
            VEC_PUSH(&fresh, *pid);
    VEC_EACH (pid, &fresh)
        VEC_PUSH(&step->members, *pid);
    VEC_SORT(&step->members, compare_u32);
}

void step_signal(struct supervisor *supervisor, struct step *step, int number)
{
    SCOPED(numbers, pids);
    if (number <= 0 || number >= NSIG)
        return;
    if (number != SIGKILL && job_is_suspended(supervisor)) {
        step->held_signals |= BIT(number - 1);
        return;
    }
    step_list_processes(step, &pids);
    step_note_members(step, &pids);
    job_choose_signalled(supervisor, number, &pids);
    VEC_EACH (pid, &pids) {
        if (number == SIGKILL)
            job_kill_process(supervisor, (pid_t)*pid);
        else
            kill((pid_t)*pid, number);
    }
}

void step_kill(struct supervisor *supervisor, struct step *step, JobState cause)
{
    if (!step->stopped && (step->running || !step->started))
        step->stopped = cause;
    step_signal(supervisor, step, SIGKILL);
    kill_timer_start(&step->kill_timer, clock_steady_ms());
}

void step_tell_cancellation(const struct supervisor *supervisor, struct step *step, JobState cause)
{
    SCOPED(buf, note);
    format_cancellation(&note, supervisor, step, cause);
    if (step->node_index == 0 && step->running && !step->stopped)
        stream_send(step, step->tasks[0].rank, true, note.data, note.size);
}

void step_take_stop_cause(const struct supervisor *supervisor, struct step *step, StopCause cause)
{
    if (step->stop_cause || step->stopped || !step->running)
        return;
    step->stop_cause = cause;
    step_tell_cancellation(supervisor, step,
                           cause == STOP_CAUSE__TASK_FAILURE ? JOB_STATE__FAILED : JOB_STATE__CANCELLED);
}

static bool has_running_task(const struct step *step)
{
    for (size_t i = 0; i < step->task_count; i++)
        if (step->tasks[i].running)
            return true;
    return false;
}

bool steps_reap(struct supervisor *supervisor, pid_t pid, uint32_t status, const struct rusage *usage)
{
    VEC_EACH (entry, &supervisor->steps) {
        struct step *step = *entry;
        for (struct task *task = step->tasks; task < step->tasks + step->task_count; task++) {
            if (task->epilog_pid == pid) {
                task->epilog_pid = 0;
                step->running--;
                return true;
            }
            if (!task->running || task->pid != pid)
                continue;
            task->running = false;
            task->epilog_pid = task_start_epilog(supervisor, step, (uint32_t)(task - step->tasks));
            step->running -= !task->epilog_pid;
            meter_count_task(&step->crew, usage);
            stream_drain(step, task);
            pmi_serve(step, task);
            tell_exit(supervisor, step, task, status);
            memory_kill_rest(supervisor, step);
            return true;
        }
    }
    return false;
}

static void kill_if_due(struct supervisor *supervisor, struct step *step, const struct numbers *pids, int64_t now)
{
    if (!kill_timer_is_due(&step->kill_timer, now))
        return;
    VEC_EACH (pid, pids)
        job_kill_process(supervisor, (pid_t)*pid);
    if (pids->count && stuck_check(supervisor, step, pids, now))
        stuck_release_srun(supervisor, step);
}

static bool is_own_child(pid_t pid)
{
    struct process_use use;
    return process_measure(pid, &use) && use.parent == (uint32_t)getpid();
}

/* Without a cgroup, one that has left its task's process group is not found again once it is an orphan. */
static void list_dying_members(const struct step *step, struct numbers *pids)
{
    VEC_EACH (pid, &step->members)
        if (process_is_being_killed((pid_t)*pid) && is_own_child((pid_t)*pid))
            VEC_PUSH(pids, *pid);
}

/* Kills what the tasks left behind, and returns whether it has gone. While the job is stopping, that has until KillWait
 * like everything else. */
static bool clear(struct supervisor *supervisor, struct step *step, int64_t now)
{
    SCOPED(numbers, pids);
    memory_has_run_out(&step->crew); /* while the count can still be read */
    if (supervisor_has_children())
        step_list_processes(step, &pids);
    step_note_members(step, &pids);
    if (supervisor->outcome)
        return !step->members.count || !supervisor_has_children();
    if (!pids.count)
        list_dying_members(step, &pids);
    if (!pids.count && fence_remove(&step->crew.group))
        return true;
    kill_timer_start(&step->kill_timer, now);
    kill_if_due(supervisor, step, &pids, now);
    return false;
}

static void report_end(struct supervisor *supervisor, struct step *step)
{
    SCOPED(arena, arena);
    SCOPED(buf, note);
    Report report = REPORT__INIT;
    report.kind = REPORT__KIND__STEP_ENDED;
    report.step = step->record->id;
    report.state = step->stopped;
    if (!step->stopped && step->crew.oom_kills)
        report.state = JOB_STATE__OUT_OF_MEMORY;
    report.status = step->status;
    report.stop_cause = step->stop_cause;
    report.usage = &step->crew.usage;
    report.first_failure = step->first_failure.time_ms ? &step->first_failure : NULL;
    claim_read(supervisor, step, true, report.usage, &arena);
    if (step->crew.oom_kills) {
        memory_format_oom(&note, supervisor, step);
        stream_send(step, step->tasks[0].rank, true, note.data, note.size);
    }
    journal_report(supervisor, &report);
}

static void finish(struct supervisor *supervisor, struct step *step)
{
    for (struct task *task = step->tasks; task < step->tasks + step->task_count; task++) {
        stream_drain(step, task);
        fd_close(&task->out);
        fd_close(&task->err);
    }
    stuck_clear(supervisor, step);
    report_end(supervisor, step);
    stream_tell(step, EMPTY_MESSAGE(STEP_DONE, step_done));
    if (step->caller)
        step->caller->step = NULL;
    VEC_EACH (watcher, &step->watchers)
        (*watcher)->joined = NULL;
    VEC_FREE(&step->watchers);
    buf_done(&step->recent[0]);
    buf_done(&step->recent[1]);
    mpi_done(step);
    map_put(&supervisor->ended_steps, &step->record->id, sizeof(uint32_t), supervisor);
    VEC_DROP(&supervisor->steps, step);
    binding_done(&step->binding);
    arena_done(&step->crew.arena);
    record_free(step->record);
    buf_done(&step->input);
    numbers_done(&step->members);
    free(step->tasks);
    free(step);
}

static void keep_time(struct supervisor *supervisor, struct step *step, int64_t now)
{
    if (now < step->limit_at_ms || supervisor->control.suspended || supervisor->preparing)
        return;
    step_tell_cancellation(supervisor, step, JOB_STATE__TIMEOUT);
    step->stopped = step->started ? JOB_STATE__TIMEOUT : JOB_STATE__CANCELLED;
    step->limit_at_ms = NEVER;
    kill_timer_start(&step->kill_timer, now + (int64_t)supervisor->site->kill_wait_s * 1000);
    step_signal(supervisor, step, SIGTERM);
}

/* The TaskEpilogs of tasks that have ended are spared. */
static void kill_tasks(struct supervisor *supervisor, struct step *step, int64_t now)
{
    SCOPED(numbers, pids);
    if (now < step->kill_timer.next_ms)
        return;
    if (!step->stopped || !has_running_task(step)) {
        stuck_clear(supervisor, step);
        return;
    }
    for (const struct task *task = step->tasks; task < step->tasks + step->task_count; task++) {
        if (!task->running)
            continue;
        VEC_PUSH(&pids, (uint32_t)task->pid);
        process_descendants(task->pid, &pids);
    }
    kill_if_due(supervisor, step, &pids, now);
}

void steps_resume(struct supervisor *supervisor, int64_t paused_ms)
{
    VEC_EACH (entry, &supervisor->steps) {
        struct step *step = *entry;
        uint64_t held = step->held_signals;
        step->held_signals = 0;
        if (step->limit_at_ms != NEVER)
            step->limit_at_ms += paused_ms;
        EACH_BIT (bit, held)
            step_signal(supervisor, step, (int)bit + 1);
    }
    steps_match(supervisor);
}

int64_t steps_advance(struct supervisor *supervisor)
{
    int64_t now = clock_steady_ms(), next = NEVER;
    for (size_t i = supervisor->steps.count; i--;) {
        struct step *step = supervisor->steps.items[i];
        keep_time(supervisor, step, now);
        bool over = !step->running && (step->started || step->stopped);
        if (over && clear(supervisor, step, now)) {
            finish(supervisor, step);
            continue;
        }
        if (!over)
            kill_tasks(supervisor, step, now);
        if (!over || !supervisor->outcome)
            next = MIN(next, step->kill_timer.next_ms);
        if (!over && !supervisor->control.suspended && !supervisor->preparing)
            next = MIN(next, step->limit_at_ms);
    }
    return next;
}
