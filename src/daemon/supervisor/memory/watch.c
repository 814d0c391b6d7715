/* Keeping a job to its memory where no cgroup does it, and telling when it has run out. */
#include <inttypes.h>
#include <signal.h>
#include <unistd.h>

#include "daemon/supervisor/supervisor.h"
#include "lib/base/procfs.h"

static uint64_t sum_rss_mb(const struct numbers *pids)
{
    uint64_t total_kb = 0;
    VEC_EACH (pid, pids) {
        struct process_use use = {0};
        process_measure((pid_t)*pid, &use);
        total_kb += use.rss_kb;
    }
    return divide_up(total_kb, 1024);
}

/* Pages that processes share count once, and cached files not at all. That is slow to find, so the quick figure, which
 * is never less, is returned if it is within `limit_mb`. */
static uint64_t measure_mb(const struct numbers *pids, uint64_t limit_mb)
{
    uint64_t quick_mb = sum_rss_mb(pids), total_kb = 0;
    if (quick_mb <= limit_mb)
        return quick_mb;
    VEC_EACH (pid, pids)
        total_kb += process_own_memory_kb((pid_t)*pid);
    return divide_up(total_kb, 1024);
}

/* A limit of 0 is none. */
static bool is_over(const struct numbers *pids, uint64_t limit_mb)
{
    return limit_mb && measure_mb(pids, limit_mb) > limit_mb;
}

/* 0 if there is none. */
static pid_t find_largest(const struct numbers *pids)
{
    uint64_t max_kb = 0;
    pid_t largest = 0;
    VEC_EACH (pid, pids) {
        uint64_t kb = process_own_memory_kb((pid_t)*pid);
        if (kb > max_kb) {
            max_kb = kb;
            largest = (pid_t)*pid;
        }
    }
    return largest;
}

/* A process that is ending shows no memory well before it has given it all back. */
static bool last_victim_lingers(const struct supervisor *supervisor)
{
    pid_t pid = supervisor->oom_victim;
    return pid && process_is_below(pid, getpid()) && process_is_running(pid, process_start_ticks(pid));
}

/* As the kernel would have. */
static void kill_largest(struct supervisor *supervisor, const struct numbers *pids)
{
    if (last_victim_lingers(supervisor))
        return;
    meter_sample(supervisor);
    supervisor->oom_victim = find_largest(pids);
    if (!supervisor->oom_victim)
        return;
    struct crew *crew = &supervisor->script;
    VEC_EACH (step, &supervisor->steps)
        if (numbers_has(&(*step)->members, (uint32_t)supervisor->oom_victim))
            crew = &(*step)->crew;
    crew->oom_kills++;
    job_kill_process(supervisor, supervisor->oom_victim);
}

/* The request may have been made before the last victim's memory came free. */
void memory_give_back(struct supervisor *supervisor)
{
    SCOPED(numbers, pids);
    const char *dir = supervisor->group.dirs[CGROUP_MEMORY];
    if (!dir || cgroup_used_kb(dir) / 1024 <= supervisor->node_alloc->mem_mb)
        return;
    job_list_processes(supervisor, &pids);
    kill_largest(supervisor, &pids);
}

bool memory_is_polled(const struct supervisor *supervisor)
{
    const Confinement *site = supervisor->launch->confinement;
    if (!site || supervisor->group.dirs[CGROUP_MEMORY])
        return false;
    return site->ram || site->swap || pool_has_job(supervisor);
}

static void poll_limits(struct supervisor *supervisor)
{
    SCOPED(numbers, all);
    process_descendants(getpid(), &all);
    if (is_over(&all, fence_memory_mb(supervisor, NULL)))
        kill_largest(supervisor, &all);
    if (pool_has_job(supervisor) && pool_is_overdrawn(supervisor, measure_mb(&all, supervisor->node_alloc->mem_mb)))
        kill_largest(supervisor, &all);
    VEC_EACH (step, &supervisor->steps) {
        SCOPED(numbers, pids);
        step_pick_processes(*step, &all, &pids);
        if (is_over(&pids, fence_memory_mb(supervisor, *step)))
            kill_largest(supervisor, &pids);
    }
}

static void kill_whole(struct supervisor *supervisor, struct step *step)
{
    SCOPED(numbers, pids);
    struct crew *crew = step ? &step->crew : &supervisor->script;
    meter_list_processes(supervisor, step, &pids);
    if (crew->went_over || !pids.count)
        return;
    crew->went_over = true;
    crew->oom_kills++;
    VEC_EACH (pid, &pids)
        job_kill_process(supervisor, (pid_t)*pid);
}

/* OverMemoryKill. A step that is over what it or its job asked for is killed whole, and so is all of a job whose steps
 * are over together. */
static void kill_what_is_over(struct supervisor *supervisor)
{
    SCOPED(numbers, all);
    uint64_t job_mb = supervisor->job->mem_basis == MEMORY_BASIS__UNSET ? 0 : supervisor->node_alloc->mem_mb;
    bool one_is_over = false;
    process_descendants(getpid(), &all);
    VEC_EACH (entry, &supervisor->steps) {
        SCOPED(numbers, pids);
        struct step *step = *entry;
        uint64_t step_mb = step->record->node_allocs[step->node_index]->mem_mb;
        step_pick_processes(step, &all, &pids);
        if (is_over(&pids, step_mb ? step_mb : job_mb)) {
            one_is_over = true;
            kill_whole(supervisor, step);
        }
    }
    if (one_is_over || !is_over(&all, job_mb))
        return;
    if (supervisor->script_pid)
        kill_whole(supervisor, NULL);
    VEC_EACH (step, &supervisor->steps)
        kill_whole(supervisor, *step);
}

void memory_enforce(struct supervisor *supervisor)
{
    if (supervisor->launch->over_memory_kill)
        kill_what_is_over(supervisor);
    if (memory_is_polled(supervisor))
        poll_limits(supervisor);
    pool_review(supervisor);
    memory_kill_rest(supervisor, NULL);
    VEC_EACH (step, &supervisor->steps)
        memory_kill_rest(supervisor, *step);
}

/* The kernel may have killed before any sample saw the peak. At that moment little of the group's memory was cache. */
static void note_peak(struct crew *crew)
{
    uint64_t peak_kb = cgroup_peak_kb(crew->group.dirs[CGROUP_MEMORY]);
    crew->usage.total_rss_kb = MAX(crew->usage.total_rss_kb, peak_kb);
    crew->usage.max_rss_kb = MAX(crew->usage.max_rss_kb, peak_kb / MAX(crew->task_count, 1));
}

bool memory_has_run_out(struct crew *crew)
{
    uint64_t kills = cgroup_oom_kills(&crew->group);
    if (kills > crew->oom_kills) {
        crew->oom_kills = kills;
        note_peak(crew);
    }
    return crew->oom_kills;
}

static bool dies_of_oom(const struct supervisor *supervisor, const struct step *step)
{
    const Confinement *site = supervisor->launch->confinement;
    bool usual = choice_or(supervisor->spec->oom_kill_step, site && site->oom_kill_step);
    return step ? choice_or(step->record->oom_kill_step, usual) : usual;
}

void memory_kill_rest(struct supervisor *supervisor, struct step *step)
{
    if (!dies_of_oom(supervisor, step) || !memory_has_run_out(step ? &step->crew : &supervisor->script))
        return;
    if (step)
        step_signal(supervisor, step, SIGKILL);
    else if (supervisor->script_pid)
        job_kill_process(supervisor, supervisor->script_pid);
}

/* In Slurm's words, which people search their logs for. */
void memory_format_oom(struct buf *out, const struct supervisor *supervisor, const struct step *step)
{
    SCOPED(buf, id);
    const struct crew *crew = step ? &step->crew : &supervisor->script;
    buf_printf(&id, "StepId=%u.", supervisor->job->id);
    step_format_id(&id, step ? step->record->id : STEP_BATCH);
    if (crew->went_over)
        buf_printf(out,
                   "berth: error: %s exceeded memory limit, being killed\nberth: error: Exceeded job memory limit\n",
                   id.data);
    else
        buf_printf(out,
                   "berth: error: Detected %" PRIu64
                   " oom_kill event%s in %s. Some of the step tasks have been OOM Killed.\n",
                   crew->oom_kills, crew->oom_kills == 1 ? "" : "s", id.data);
}
