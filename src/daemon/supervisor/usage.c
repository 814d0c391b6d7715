/* What the script and each step use.
 *
 * CPU time is counted when a process is reaped. That covers the children which it has waited for; the others become
 * the supervisor's, and are counted when they end. Memory is sampled, and as in Slurm a task's is the sum over its
 * processes. */
#include <unistd.h>

#include "daemon/supervisor/supervisor.h"
#include "lib/base/procfs.h"

enum { FIRST_SAMPLE_MS = 250, POLL_MS = 1000, DEFAULT_PERIOD_S = 30 };
/* The early samples of a job with many processes take at most a hundredth of the supervisor's time. */
enum { REST_TO_WORK = 100 };

static Usage usage_of_process(const struct rusage *process)
{
    Usage part = USAGE__INIT;
    part.user_us = (uint64_t)process->ru_utime.tv_sec * 1000000 + (uint64_t)process->ru_utime.tv_usec;
    part.system_us = (uint64_t)process->ru_stime.tv_sec * 1000000 + (uint64_t)process->ru_stime.tv_usec;
    part.max_rss_kb = (uint64_t)process->ru_maxrss;
    part.max_read_kb = part.read_kb = (uint64_t)process->ru_inblock / 2;
    part.max_written_kb = part.written_kb = (uint64_t)process->ru_oublock / 2;
    part.max_faults = part.faults = (uint64_t)process->ru_majflt;
    return part;
}

void meter_count_task(struct crew *crew, const struct rusage *process)
{
    Usage part = usage_of_process(process);
    part.least_case = USAGE__LEAST_LEAST_CPU_US;
    part.least_cpu_us = part.user_us + part.system_us;
    usage_add(&crew->usage, &part);
}

void meter_count_orphan(struct crew *crew, const struct rusage *process)
{
    Usage part = usage_of_process(process);
    usage_add(&crew->usage, &part);
}

struct crew *meter_find_crew(struct supervisor *supervisor, pid_t pid)
{
    pid_t group = getpgid(pid);
    VEC_EACH (entry, &supervisor->steps) {
        struct step *step = *entry;
        if (numbers_has(&step->members, (uint32_t)pid))
            return &step->crew;
        for (size_t i = 0; i < step->task_count; i++)
            if (step->tasks[i].pid == group)
                return &step->crew;
    }
    if (!supervisor->launch->payload && supervisor->steps.count == 1)
        return &supervisor->steps.items[0]->crew;
    return &supervisor->script;
}

void meter_list_processes(const struct supervisor *supervisor, const struct step *step, struct numbers *pids)
{
    SCOPED(numbers, all);
    SCOPED(numbers, in_steps);
    if (step) {
        step_list_processes(step, pids);
        return;
    }
    process_descendants(getpid(), &all);
    VEC_EACH (each, &supervisor->steps)
        step_pick_processes(*each, &all, &in_steps);
    VEC_SORT(&in_steps, compare_u32);
    VEC_EACH (pid, &all)
        if (!numbers_has(&in_steps, *pid))
            VEC_PUSH(pids, *pid);
}

/* The index of the task that a process is, is below, or shares a process group with; else the first. `known` has the
 * task of each earlier process. */
static size_t find_task(const struct step *step, const struct map *known, uint32_t pid, uint32_t parent)
{
    const struct task *task = map_get(known, &parent, sizeof(parent));
    if (task)
        return (size_t)(task - step->tasks);
    pid_t group = getpgid((pid_t)pid);
    for (size_t i = 0; i < step->task_count; i++)
        if (step->tasks[i].pid == (pid_t)pid || step->tasks[i].pid == group)
            return i;
    return 0;
}

/* Keeps the peaks, and returns the totals so far. The time of a live process is counted for good only at its end. */
static Usage sample(struct supervisor *supervisor, struct step *step, const struct numbers *pids)
{
    SCOPED(arena, arena);
    struct map known = {0};
    Usage *kept = step ? &step->crew.usage : &supervisor->script.usage;
    Usage now = *kept;
    uint64_t total_kb = 0, *task_kb = ARENA_NEW(&arena, uint64_t, step ? step->task_count + 1 : 1);
    VEC_EACH (pid, pids) {
        struct process_use use = {0};
        size_t task = 0;
        process_measure((pid_t)*pid, &use);
        if (step && step->task_count > 1) {
            task = find_task(step, &known, *pid, use.parent);
            map_put(&known, pid, sizeof(*pid), &step->tasks[task]);
        }
        now.user_us += use.user_us;
        now.system_us += use.system_us;
        total_kb += use.rss_kb;
        task_kb[task] += use.rss_kb;
        now.max_rss_kb = MAX(now.max_rss_kb, task_kb[task]);
    }
    map_clear(&known, NULL);
    kept->max_rss_kb = now.max_rss_kb;
    kept->total_rss_kb = now.total_rss_kb = MAX(kept->total_rss_kb, total_kb);
    if (step)
        step_note_members(step, pids);
    return now;
}

void meter_sample(struct supervisor *supervisor)
{
    SCOPED(numbers, everything);
    SCOPED(numbers, of_script);
    if (!supervisor_has_children())
        return;
    process_descendants(getpid(), &everything);
    VEC_EACH (step, &supervisor->steps) {
        SCOPED(numbers, pids);
        step_pick_processes(*step, &everything, &pids);
        sample(supervisor, *step, &pids);
    }
    meter_list_processes(supervisor, NULL, &of_script);
    sample(supervisor, NULL, &of_script);
}

void meter_begin(struct supervisor *supervisor)
{
    supervisor->sample_pause_ms = FIRST_SAMPLE_MS;
    int64_t pause_ms = MAX(FIRST_SAMPLE_MS, supervisor->sample_rest_ms);
    supervisor->sample_at_ms = MIN(supervisor->sample_at_ms, clock_steady_ms() + pause_ms);
}

int64_t meter_advance(struct supervisor *supervisor)
{
    int64_t now = clock_steady_ms();
    uint32_t period_s = supervisor->launch->sample_period_s;
    if (supervisor->outcome)
        return NEVER;
    if (now < supervisor->sample_at_ms)
        return supervisor->sample_at_ms;
    int64_t longest_ms = (int64_t)(period_s ? period_s : DEFAULT_PERIOD_S) * 1000;
    if (memory_is_polled(supervisor))
        longest_ms = POLL_MS;
    supervisor->sample_pause_ms = MIN(supervisor->sample_pause_ms * 3 / 2, longest_ms);
    meter_sample(supervisor);
    memory_enforce(supervisor);
    supervisor->sample_rest_ms = MIN((clock_steady_ms() - now) * REST_TO_WORK, longest_ms);
    supervisor->sample_at_ms = now + MAX(supervisor->sample_pause_ms, supervisor->sample_rest_ms);
    return supervisor->sample_at_ms;
}

static Step *measure(struct supervisor *supervisor, struct step *step, Measured *measured, struct arena *arena)
{
    Step *record = ARENA_NEW(arena, Step, 1);
    step__init(record);
    record->id = step ? step->record->id : STEP_BATCH;
    record->usage = ARENA_NEW(arena, Usage, 1);
    SCOPED(numbers, pids);
    meter_list_processes(supervisor, step, &pids);
    *record->usage = sample(supervisor, step, &pids);
    const ClaimAnswer *answer = claim_read(supervisor, step, false, record->usage, arena);
    if (answer && !step) {
        measured->gpus = answer->uses;
        measured->n_gpus = answer->n_uses;
    }
    return record;
}

void meter_answer(struct supervisor *supervisor, struct caller *caller)
{
    SCOPED(arena, arena);
    Measured measured = MEASURED__INIT;
    measured.steps = ARENA_NEW(&arena, Step *, supervisor->steps.count + 1);
    if (!supervisor->ended)
        measured.steps[measured.n_steps++] = measure(supervisor, NULL, &measured, &arena);
    VEC_EACH (step, &supervisor->steps)
        measured.steps[measured.n_steps++] = measure(supervisor, *step, &measured, &arena);
    channel_send(&caller->channel, MESSAGE(MEASURED, measured, &measured));
}
