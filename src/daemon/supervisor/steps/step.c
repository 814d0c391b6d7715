#include "daemon/supervisor/steps/step.h"

#include <assert.h>
#include <errno.h>
#include <sys/wait.h>

#include "daemon/supervisor/confine/cpu_clocks.h"
#include "daemon/supervisor/procs/kill_timer.h"
#include "daemon/supervisor/spawn/container_ends.h"
#include "daemon/supervisor/steps/task.h"
#include "lib/base/dates.h"
#include "lib/base/procfs.h"

/* How long a step keeps its CPUs for an srun that has not come. */
enum { SRUN_WAIT_MS = 60000 };

enum step_state { STEP_AWAITING_SRUN, STEP_CLAIMING, STEP_RUNNING, STEP_RELEASING };

struct step {
    const struct services *services;
    struct arena arena;
    Step *record; /* on the heap */
    size_t step_node;
    const StepAlloc *part; /* this node's */
    enum step_state state;

    StepLaunch *launch; /* on the heap, while its srun is there; or NULL */
    World *told_world;  /* on the heap; or NULL */
    struct world world;
    struct binding binding;
    struct proc_group *group;
    struct streams *streams;
    struct mpi *mpi;     /* NULL until the tasks are started */
    bool *is_running;    /* for each task */
    size_t live_leaders; /* tasks and TaskEpilogs that have not been reaped */
    struct container_end container_end;

    int64_t timed_from_ms; /* when its tasks started, moved on by each suspension */
    int64_t limit_at_ms;   /* on the steady clock */
    struct kill_timer kill_timer;
    uint64_t held_signals; /* bit N - 1 is signal N */

    JobState stopped_as;  /* PENDING unless it was stopped from outside */
    StopCause stop_cause; /* if its srun has ended the tasks here */
    bool is_over_part;    /* of a GPU's memory: it or its job was, while it ran */
    uint32_t status;
    TaskFailure first_failure; /* if it has a time */
};

static bool all_are_below(const uint32_t *numbers, size_t count, size_t limit)
{
    for (size_t i = 0; i < count; i++)
        if (numbers[i] >= limit)
            return false;
    return true;
}

bool step_fits(const struct run *run, const Step *record, size_t step_node)
{
    size_t tasks = 0;
    for (size_t i = 0; i < record->n_node_allocs; i++)
        tasks += record->node_allocs[i]->n_ranks;
    const StepAlloc *part = record->node_allocs[step_node];
    if (tasks != record->tasks || !part->n_ranks || !all_are_below(part->ranks, part->n_ranks, record->tasks))
        return false;
    return all_are_below(part->cpu_list, part->n_cpu_list, run->node_alloc->n_cpus) &&
           all_are_below(part->gpus, part->n_gpus, run->node_alloc->n_gpus);
}

struct step *step_new(const struct services *services, const Step *record, size_t step_node)
{
    assert(step_fits(services->run, record, step_node));
    struct step *step = xcalloc(1, sizeof(*step));
    *step = (struct step){
        .services = services,
        .record = record_clone(record),
        .step_node = step_node,
        .limit_at_ms = clock_steady_ms() + SRUN_WAIT_MS,
        .kill_timer = KILL_TIMER_OFF,
    };
    step->record->node_allocs[step_node]->node_index = services->run->launch->node_index; /* as at the launch */
    step->part = step->record->node_allocs[step_node];
    step->group = proc_tree_add_step(services->tree, step->record, step->part);
    step->streams = streams_new(step->part);
    step->is_running = ARENA_NEW(&step->arena, bool, step->part->n_ranks);
    if (phase_is_stopping(services->phase))
        step->stopped_as = JOB_STATE__CANCELLED;
    return step;
}

void step_free(struct step *step)
{
    gpu_claims_forget(step->services->claims, step->record->id);
    if (step->mpi)
        mpi_free(step->mpi);
    container_end_done(&step->container_end);
    streams_free(step->streams);
    proc_tree_remove_step(step->services->tree, step->group);
    binding_done(&step->binding);
    record_free(step->launch);
    record_free(step->told_world);
    record_free(step->record);
    arena_done(&step->arena);
    free(step);
}

const Step *step_record(const struct step *step)
{
    return step->record;
}

/* Whether it has not yet ended of itself. */
static bool can_be_stopped(const struct step *step)
{
    return step->state < STEP_RUNNING || step->live_leaders > 0;
}

static void set_stopped(struct step *step, JobState cause)
{
    step->stopped_as = cause;
    step->limit_at_ms = NEVER;
    if (step->mpi)
        mpi_expect_end(step->mpi);
}

/* ---- Starting ---- */

static struct task describe_task(const struct step *step, size_t index)
{
    return (struct task){
        .spawner = step->services->spawner,
        .step = step->record,
        .world = step->world,
        .index = index,
        .launch = step->launch,
        .binding = &step->binding,
        .cgroup = proc_group_cgroup(step->group),
        .streams = step->streams,
        .mpi = step->mpi,
    };
}

static void note_exit(struct step *step, size_t task, uint32_t status, bool has_finalized)
{
    uint32_t rank = step->part->ranks[task];
    step->status = status_worse(step->status, status);
    if (status && !step->stopped_as && !step->stop_cause && !step->first_failure.time_ms) {
        task_failure__init(&step->first_failure);
        step->first_failure.rank = rank;
        step->first_failure.node = step->part->node;
        step->first_failure.status = status;
        step->first_failure.time_ms = run_clock_ms(step->services->run);
    }
    TaskExit exit = TASK_EXIT__INIT;
    exit.rank = rank;
    exit.status = status;
    exit.out_of_memory = status && (proc_group_check_oom(step->group) || step->is_over_part);
    exit.has_finalized = has_finalized;
    streams_tell_all(step->streams, MESSAGE(TASK_EXIT, task_exit, &exit));
}

static void start_task(struct step *step, size_t index)
{
    const struct run *run = step->services->run;
    struct task task = describe_task(step, index);
    pid_t pid = task_start(run, &task);
    if (pid < 0) {
        streams_print(step->streams, 0, "berth: error: cannot start task %u on %s: %s\n", step->part->ranks[index],
                      run->node->name, strerror(errno));
        streams_close_task(step->streams, index);
        note_exit(step, index, W_EXITCODE(1, 0), false);
        return;
    }
    proc_group_start_leader(step->group, index, pid);
    step->is_running[index] = true;
    step->live_leaders++;
}

static void send_held_signals(struct step *step)
{
    uint64_t held = step->held_signals;
    step->held_signals = 0;
    EACH_BIT (bit, held)
        step_signal(step, (int)bit + 1);
}

static void tell_probe_of_tasks(const struct step *step)
{
    SCOPED(numbers, pids);
    for (size_t i = 0; i < step->part->n_ranks; i++)
        if (proc_group_leader(step->group, i))
            VEC_PUSH(&pids, (uint32_t)proc_group_leader(step->group, i));
    gpu_claims_note_tasks(step->services->claims, step->record->id, &pids);
}

static void start_tasks(struct step *step)
{
    const struct services *services = step->services;
    assert(step->state == STEP_CLAIMING && step->launch && phase_now(services->phase) == PHASE_RUNNING);
    step->state = STEP_RUNNING;
    step->timed_from_ms = clock_steady_ms();
    step_set_time_limit(step, step->record->time_limit_min);

    cpu_clocks_begin(services->run, step->record->id, step->record->cpu_freq, step->binding.step_cpus,
                     services->notice);
    gpu_claims_format_settings(services->notice, services->claims, step->record->id);
    streams_print(step->streams, 0, "%s", buf_text(services->notice));
    buf_done(services->notice);

    step->mpi = mpi_new(services, step->world.step, step->world.node, step->launch, step->streams);
    step->container_end.is_due = step->launch->container || services->run->spec->container;
    sampler_restart(services->sampler);
    for (size_t i = 0; i < step->part->n_ranks; i++)
        start_task(step, i);
    tell_probe_of_tasks(step);
    streams_tell_srun(step->streams, EMPTY_MESSAGE(INPUT_TAKEN, input_taken));
    send_held_signals(step);
}

static void start_tasks_if_due(struct step *step)
{
    if (step->state != STEP_CLAIMING || step->stopped_as || phase_now(step->services->phase) != PHASE_RUNNING)
        return;
    if (!gpu_claims_is_pending(step->services->claims, step->record->id, CLAIM__ACTION__BEGIN))
        start_tasks(step);
}

static void fail_every_task(struct step *step, const struct error *err)
{
    step->state = STEP_RUNNING;
    streams_print(step->streams, 0, "berth: error: %s\n", err->text);
    for (size_t i = 0; i < step->part->n_ranks; i++)
        note_exit(step, i, W_EXITCODE(1, 0), false);
    streams_tell_srun(step->streams, EMPTY_MESSAGE(INPUT_TAKEN, input_taken));
}

static bool bind_and_confine(struct step *step, struct error *err)
{
    const struct run *run = step->services->run;
    if (run->launch->n_cpus != run->node_alloc->n_cpus)
        return FAIL(err, "the node is no longer in the config");
    step->binding = (struct binding){
        .node_alloc = run->node_alloc,
        .cpus = run->launch->cpus,
        .step = step->record,
        .part = step->part,
    };
    /* Of two methods, the later one counts. */
    const char *cpu_bind = arena_printf(&step->arena, "%s,%s", step->record->cpu_bind, step->launch->cpu_bind);
    if (!binding_make(&step->binding, cpu_bind, step->launch->gpu_bind, err))
        return false;
    struct cgroup cgroup = {0};
    bool ok = confine_make_step(step->services->confine, step->record->id, step->part, step->binding.step_gpus,
                                &step->arena, &cgroup, err);
    proc_group_set_cgroup(step->group, &cgroup);
    return ok;
}

bool step_launch(struct step *step, struct channel *srun, StepLaunch *launch)
{
    if (step->state != STEP_AWAITING_SRUN || step->stopped_as)
        return false;
    if (!launch->n_commands) { /* its srun has given up */
        set_stopped(step, JOB_STATE__CANCELLED);
        return false;
    }
    step->state = STEP_CLAIMING;
    step->launch = launch;
    step->limit_at_ms = NEVER;
    streams_set_srun(step->streams, srun);
    if (launch->container)
        proc_group_note_container(step->group);

    struct error err;
    step->told_world = launch->world;
    launch->world = NULL;
    if (!world_find(&step->world, step->told_world, step->record, step->step_node, &err) ||
        !bind_and_confine(step, &err)) {
        fail_every_task(step, &err);
        return true;
    }
    if (*step->binding.warning.text)
        streams_print(step->streams, 0, "berth: warning: %s\n", step->binding.warning.text);
    gpu_claims_begin(step->services->claims, step->record->id, step->part, step->binding.step_gpus,
                     step->record->tuning);
    start_tasks_if_due(step);
    return true;
}

/* ---- Signalling and stopping ---- */

void step_signal(struct step *step, int number)
{
    if (number <= 0 || number >= NSIG || step->state == STEP_AWAITING_SRUN || step->state == STEP_RELEASING)
        return;
    bool is_suspended = phase_now(step->services->phase) == PHASE_SUSPENDED;
    if (step->state == STEP_CLAIMING || (is_suspended && number != SIGKILL))
        step->held_signals |= BIT(number - 1);
    else
        proc_tree_signal_step(step->services->tree, step->group, number);
}

void step_signal_if_unstarted(struct step *step, int number)
{
    if (step->state == STEP_CLAIMING)
        step_signal(step, number);
}

void step_list_recipients(const struct step *step, int number, struct numbers *pids)
{
    proc_tree_list_recipients(step->services->tree, step->group, number, pids);
}

/* Only the step's first node says it, and only for the first cause. */
static void tell_cancellation(struct step *step, JobState cause, const char *detail)
{
    if (step->step_node != 0 || !step->live_leaders || step->stopped_as)
        return;
    SCOPED(buf, note);
    run_format_cancellation(&note, step->services->run, step->record->id, cause);
    if (*detail)
        buf_printf(&note, "berth: error: %s\n", detail);
    streams_print(step->streams, 0, "%s", note.data);
}

static void kill_now(struct step *step)
{
    if (!step->stopped_as && can_be_stopped(step))
        set_stopped(step, JOB_STATE__CANCELLED);
    if (step->state != STEP_RUNNING)
        return;
    step_signal(step, SIGKILL);
    kill_timer_start(&step->kill_timer, clock_steady_ms());
}

void step_cancel(struct step *step)
{
    tell_cancellation(step, JOB_STATE__CANCELLED, "");
    kill_now(step);
}

void step_note_job_stop(struct step *step, JobState cause, const char *detail)
{
    if (step->state == STEP_RELEASING)
        return;
    if (cause)
        tell_cancellation(step, cause, detail);
    set_stopped(step, JOB_STATE__CANCELLED);
}

void step_give_up(struct step *step, const char *cause)
{
    SCOPED(arena, arena);
    Failure failure = FAILURE__INIT;
    failure.text = arena_printf(&arena, "the step's processes cannot be killed: %s", cause);
    streams_tell_all(step->streams, MESSAGE(FAILURE, failure, &failure));
}

void step_set_time_limit(struct step *step, uint32_t minutes)
{
    step->record->time_limit_min = minutes;
    if (step->state == STEP_RUNNING && !step->stopped_as)
        step->limit_at_ms = minutes && minutes != UNLIMITED ? step->timed_from_ms + (int64_t)minutes * 60000 : NEVER;
}

bool step_print(struct step *step, const char *text)
{
    if (step->state != STEP_RUNNING || !step->launch)
        return false;
    streams_print(step->streams, 0, "%s", text);
    return true;
}

void step_resume(struct step *step, int64_t paused_ms)
{
    step->timed_from_ms += paused_ms;
    if (step->limit_at_ms != NEVER)
        step->limit_at_ms += paused_ms;
    send_held_signals(step);
}

/* ---- Its callers ---- */

bool step_attach(struct step *step, struct channel *sattach)
{
    if (step->state != STEP_RUNNING && step->state != STEP_CLAIMING)
        return false;
    streams_add_sattach(step->streams, sattach);
    return true;
}

bool step_has_caller(const struct step *step, const struct channel *channel)
{
    return streams_is_srun(step->streams, channel) || streams_is_sattach(step->streams, channel);
}

bool step_holds_back(const struct step *step, const struct channel *channel)
{
    return step->state == STEP_CLAIMING && streams_is_srun(step->streams, channel);
}

static void take_stop_cause(struct step *step, StopCause cause)
{
    if (step->stop_cause || step->stopped_as || !step->live_leaders)
        return;
    step->stop_cause = cause;
    tell_cancellation(step, cause == STOP_CAUSE__TASK_FAILURE ? JOB_STATE__FAILED : JOB_STATE__CANCELLED, "");
}

static void take_from_srun(struct step *step, const Message *message)
{
    switch (message->body_case) {
    case MESSAGE__BODY_EXCHANGE:
        if (step->mpi)
            mpi_take(step->mpi, message->exchange);
        break;
    case MESSAGE__BODY_STOP_CAUSE:
        take_stop_cause(step, message->stop_cause);
        break;
    case MESSAGE__BODY_STOP_STEP:
        kill_now(step);
        break;
    case MESSAGE__BODY_SIGNAL_STEP:
        /* An srun inside a job that is stopping passes on a TERM that its tasks have already had. */
        if (message->signal_step != SIGTERM || !phase_is_stopping(step->services->phase))
            step_signal(step, (int)message->signal_step);
        break;
    default:
        break;
    }
}

void step_take_message(struct step *step, struct channel *from, const Message *message)
{
    if (message->body_case == MESSAGE__BODY_INPUT)
        streams_take_input(step->streams, from, &message->input);
    else if (message->body_case == MESSAGE__BODY_INPUT_RANK)
        streams_filter_input(step->streams, from, message->input_rank);
    else if (message->body_case == MESSAGE__BODY_RESIZE)
        streams_resize(step->streams, message->resize);
    else if (streams_is_srun(step->streams, from))
        take_from_srun(step, message);
}

void step_drop_channel(struct step *step, const struct channel *channel)
{
    bool was_srun = streams_is_srun(step->streams, channel);
    streams_drop_channel(step->streams, channel);
    if (!was_srun)
        return;
    record_free(step->launch);
    step->launch = NULL;
    kill_now(step);
}

/* ---- Ending ---- */

static void end_task(struct step *step, size_t index, const struct ended_child *child)
{
    struct task task = describe_task(step, index);
    pid_t epilog = task_start_epilog(step->services->run, &task);
    proc_group_replace_leader(step->group, index, epilog);
    step->is_running[index] = false;
    if (!epilog)
        step->live_leaders--;
    proc_group_count_leader(step->group, &child->used);
    streams_drain_task(step->streams, index);
    note_exit(step, index, child->status, mpi_end_task(step->mpi, index));
    memory_watch_kill_rest(step->services->memory, step->group);
}

/* The process that saves the container and clears up takes the last task's place, as a TaskEpilog does. */
static void end_container(struct step *step, size_t index)
{
    pid_t pid = container_end_start(&step->container_end, step->services->spawner, step->record->id,
                                    proc_group_cgroup(step->group), proc_group_heirs(step->group), NULL);
    proc_group_replace_leader(step->group, index, pid);
    if (pid)
        step->live_leaders++;
}

static void take_container_end(struct step *step, uint32_t status)
{
    SCOPED(buf, told);
    container_end_take(&step->container_end, &told);
    streams_print(step->streams, 0, "%s", buf_text(&told));
    if (!status || step->stopped_as)
        return;
    Failure failure = FAILURE__INIT;
    failure.text = "the container was not saved";
    step->status = status_worse(step->status, W_EXITCODE(1, 0));
    streams_tell_srun(step->streams, MESSAGE(FAILURE, failure, &failure));
}

bool step_reap(struct step *step, const struct ended_child *child)
{
    for (size_t i = 0; i < step->part->n_ranks; i++) {
        if (proc_group_leader(step->group, i) != child->pid)
            continue;
        if (step->is_running[i]) {
            end_task(step, i, child);
        } else { /* its TaskEpilog */
            proc_group_replace_leader(step->group, i, 0);
            step->live_leaders--;
        }
        if (child->pid == step->container_end.pid)
            take_container_end(step, child->status);
        else if (!step->live_leaders)
            end_container(step, i);
        return true;
    }
    return false;
}

static void stop_kill_timer(struct step *step)
{
    if (step->kill_timer.has_timed_out)
        unkillable_remove_step(step->services->unkillable);
    step->kill_timer = KILL_TIMER_OFF;
}

static void kill_if_due(struct step *step, const struct numbers *pids, int64_t now_ms)
{
    const struct services *services = step->services;
    if (!kill_timer_fire(&step->kill_timer, now_ms) || !pids->count)
        return;
    proc_tree_signal(services->tree, pids, SIGKILL);
    if (kill_timer_time_out(&step->kill_timer, now_ms, unkillable_timeout_s(services->run)))
        step_give_up(step, unkillable_add_step(services->unkillable, step->record->id, pids));
}

/* The TaskEpilogs of tasks that have ended are spared. */
static void kill_tasks_if_due(struct step *step, int64_t now_ms)
{
    if (now_ms < step->kill_timer.next_ms)
        return;
    SCOPED(numbers, pids);
    for (size_t i = 0; step->stopped_as && i < step->part->n_ranks; i++) {
        if (!step->is_running[i])
            continue;
        pid_t task = proc_group_leader(step->group, i);
        VEC_PUSH(&pids, (uint32_t)task);
        process_descendants(task, &pids);
    }
    if (pids.count)
        kill_if_due(step, &pids, now_ms);
    else
        stop_kill_timer(step);
}

static bool time_is_running(const struct step *step)
{
    return phase_now(step->services->phase) == PHASE_RUNNING;
}

static void keep_time(struct step *step, int64_t now_ms)
{
    if (now_ms < step->limit_at_ms || !time_is_running(step))
        return;
    if (step->state == STEP_AWAITING_SRUN) {
        set_stopped(step, JOB_STATE__CANCELLED);
        return;
    }
    tell_cancellation(step, JOB_STATE__TIMEOUT, "");
    set_stopped(step, JOB_STATE__TIMEOUT);
    kill_timer_start(&step->kill_timer, now_ms + (int64_t)step->services->run->site->kill_wait_s * 1000);
    step_signal(step, SIGTERM);
}

/* Its job tells of an excess of its own, and kills every process for it. */
static void keep_to_gpu_part(struct step *step)
{
    const struct gpu_claims *claims = step->services->claims;
    const char *excess = gpu_claims_excess(claims, step->record->id);
    if (step->is_over_part || !step->live_leaders)
        return;
    if (*excess && !step->stopped_as) {
        streams_print(step->streams, 0, "berth: error: %s\n", excess);
        step->is_over_part = true;
        kill_now(step);
    } else if (*gpu_claims_excess(claims, STEP_BATCH)) {
        step->is_over_part = gpu_claims_gpus(claims, step->record->id) != 0;
    }
}

/* Whether no task or TaskEpilog runs, and none ever will. */
static bool is_over(const struct step *step)
{
    return !step->live_leaders && (step->state == STEP_RUNNING || step->stopped_as);
}

/* Without a cgroup, a process that has left its task's process group is not found again once it is an orphan. */
static void list_dying_members(const struct step *step, struct numbers *pids)
{
    VEC_EACH (pid, proc_group_members(step->group))
        if (process_is_being_killed((pid_t)*pid) && proc_tree_has_child(step->services->tree, (pid_t)*pid))
            VEC_PUSH(pids, *pid);
}

/* Kills what the tasks left behind, and returns whether it has gone. While the job is stopping, it is the job that
 * kills it. */
static bool clear_leftovers(struct step *step, int64_t now_ms)
{
    SCOPED(numbers, pids);
    proc_group_check_oom(step->group);
    if (proc_tree_has_children())
        proc_tree_list_group(step->services->tree, step->group, &pids);
    proc_group_note_members(step->group, &pids);
    if (phase_is_stopping(step->services->phase))
        return !proc_group_members(step->group)->count || !proc_tree_has_children();

    if (!pids.count)
        list_dying_members(step, &pids);
    if (!pids.count && cgroup_remove_all(proc_group_cgroup(step->group)))
        return true;
    kill_timer_start(&step->kill_timer, now_ms);
    kill_if_due(step, &pids, now_ms);
    return false;
}

static void begin_releasing(struct step *step)
{
    step->state = STEP_RELEASING;
    step->limit_at_ms = NEVER;
    for (size_t i = 0; i < step->part->n_ranks; i++)
        streams_close_task(step->streams, i);
    stop_kill_timer(step);
    cpu_clocks_end(step->services->run, step->record->id, step->record->cpu_freq);
    gpu_claims_end(step->services->claims, step->record->id);
}

/* An srun releases the job that it has asked for as soon as its own step is done. */
static bool ends_its_job(const struct step *step)
{
    const struct run *run = step->services->run;
    return run->spec->kind == JOB_KIND__SRUN && run->is_head && step->record->id == 0;
}

static void report_end(struct step *step)
{
    const struct services *services = step->services;
    Usage usage = proc_group_usage(step->group);
    gpu_claims_add_usage(&usage, gpu_claims_answer(services->claims, step->record->id, CLAIM__ACTION__END));

    Report report = REPORT__INIT;
    report.kind = REPORT__KIND__STEP_ENDED;
    report.step = step->record->id;
    report.state = step->stopped_as;
    report.status = step->status;
    report.stop_cause = step->stop_cause;
    report.usage = &usage;
    if (step->first_failure.time_ms)
        report.first_failure = &step->first_failure;
    if (proc_group_had_oom(step->group)) {
        SCOPED(buf, note);
        proc_group_format_oom(&note, step->group, services->run->job->id);
        streams_print(step->streams, 0, "%s", note.data);
        if (!step->stopped_as)
            report.state = JOB_STATE__OUT_OF_MEMORY;
    }
    if (step->is_over_part) {
        report.state = JOB_STATE__OUT_OF_MEMORY;
        report.failure = (char *)gpu_claims_excess(services->claims, step->record->id);
        if (!services->step_excess->size)
            buf_puts(services->step_excess, report.failure);
    }
    if (ends_its_job(step))
        journal_report_with_next(services->journal, &report);
    else
        journal_report(services->journal, &report);
    streams_tell_all(step->streams, EMPTY_MESSAGE(STEP_DONE, step_done));
}

bool step_advance(struct step *step)
{
    if (step->state != STEP_RELEASING) {
        int64_t now_ms = clock_steady_ms();
        start_tasks_if_due(step);
        keep_time(step, now_ms);
        keep_to_gpu_part(step);
        if (!is_over(step)) {
            kill_tasks_if_due(step, now_ms);
            return false;
        }
        if (!clear_leftovers(step, now_ms))
            return false;
        begin_releasing(step);
    }
    if (gpu_claims_is_pending(step->services->claims, step->record->id, CLAIM__ACTION__END))
        return false;
    report_end(step);
    return true;
}

void step_watch(struct step *step, struct poller *poller)
{
    if (step->state == STEP_RELEASING)
        return;
    streams_watch(step->streams, poller);
    if (step->mpi)
        mpi_watch(step->mpi, poller);
    bool job_kills_the_rest = is_over(step) && phase_is_stopping(step->services->phase);
    if (!job_kills_the_rest)
        poller_wake_at(poller, step->kill_timer.next_ms);
    if (!is_over(step) && time_is_running(step))
        poller_wake_at(poller, step->limit_at_ms);
}
