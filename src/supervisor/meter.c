/* What the script and each step use while they run, and when they have run out of memory. */
#include <inttypes.h>
#include <signal.h>
#include <unistd.h>

#include "base/process.h"
#include "supervisor/supervisor.h"

enum { WATCHFUL_MS = 1000 };

/* Whatever is in no step is the script's. */
static void list_processes(const struct supervisor *supervisor, const struct step *step, struct numbers *pids)
{
    SCOPED(numbers, all);
    SCOPED(numbers, in_steps);
    if (step) {
        step_list_processes(step, pids);
        return;
    }
    process_descendants(getpid(), &all);
    VEC_EACH (each, &supervisor->steps)
        step_list_processes(*each, &in_steps);
    VEC_SORT(&in_steps, compare_u32);
    VEC_EACH (pid, &all)
        if (!numbers_has(&in_steps, *pid))
            VEC_PUSH(pids, *pid);
}

/* Keeps the peaks, and returns the totals so far. The time of a live process is counted for good only at its end. */
static Usage sample(const struct supervisor *supervisor, const struct step *step, Usage *kept)
{
    SCOPED(numbers, pids);
    Usage now = *kept;
    uint64_t total_kb = 0;
    list_processes(supervisor, step, &pids);
    VEC_EACH (pid, &pids) {
        struct process_use use = {0};
        process_measure((pid_t)*pid, &use);
        now.user_us += use.user_us;
        now.system_us += use.system_us;
        now.max_rss_kb = MAX(now.max_rss_kb, use.rss_kb);
        total_kb += use.rss_kb;
    }
    kept->max_rss_kb = now.max_rss_kb;
    kept->total_rss_kb = now.total_rss_kb = MAX(kept->total_rss_kb, total_kb);
    return now;
}

/* Pages that processes share count once. */
static uint32_t find_hog(const struct numbers *pids, uint64_t limit_mb)
{
    uint64_t total_kb = 0, most_kb = 0;
    uint32_t largest = 0;
    VEC_EACH (pid, pids) {
        struct process_use use = {0};
        process_measure((pid_t)*pid, &use);
        total_kb += use.rss_kb;
    }
    if (!limit_mb || total_kb <= limit_mb * 1024)
        return 0;
    total_kb = 0;
    VEC_EACH (pid, pids) {
        uint64_t kb = process_own_memory_kb((pid_t)*pid);
        total_kb += kb;
        largest = kb > most_kb ? *pid : largest;
        most_kb = MAX(most_kb, kb);
    }
    return total_kb > limit_mb * 1024 ? largest : 0;
}

/* Where no cgroup does it, the largest process is killed from here, as the kernel would have. */
static void enforce_memory(struct supervisor *supervisor)
{
    SCOPED(numbers, all);
    struct crew *crew = &supervisor->script;
    process_descendants(getpid(), &all);
    uint32_t hog = find_hog(&all, fence_memory_mb(supervisor, NULL));
    VEC_EACH (step, &supervisor->steps) {
        SCOPED(numbers, pids);
        step_list_processes(*step, &pids);
        hog = hog ? hog : find_hog(&pids, fence_memory_mb(supervisor, *step));
        VEC_SORT(&pids, compare_u32);
        crew = numbers_has(&pids, hog) ? &(*step)->crew : crew;
    }
    if (hog && !process_is_being_killed((pid_t)hog) && kill((pid_t)hog, SIGKILL) == 0)
        crew->oom_kills++;
}

bool meter_has_oom(struct crew *crew)
{
    crew->oom_kills = MAX(crew->oom_kills, cgroup_oom_kills(&crew->group));
    return crew->oom_kills;
}

static bool dies_of_oom(const struct supervisor *supervisor, const struct step *step)
{
    const Confinement *site = supervisor->launch->confinement;
    bool usual = choice_or(supervisor->spec->oom_kill_step, site && site->oom_kill_step);
    return step ? choice_or(step->record->oom_kill_step, usual) : usual;
}

void meter_kill_for_oom(struct supervisor *supervisor, struct step *step)
{
    if (!dies_of_oom(supervisor, step) || !meter_has_oom(step ? &step->crew : &supervisor->script))
        return;
    if (step)
        step_signal(step, SIGKILL);
    else if (supervisor->script_pid)
        kill(supervisor->script_pid, SIGKILL);
}

/* In Slurm's words, which people search their logs for. */
void meter_format_oom(struct buf *out, const struct supervisor *supervisor, const struct step *step)
{
    uint64_t kills = step ? step->crew.oom_kills : supervisor->script.oom_kills;
    buf_printf(out, "berth: error: Detected %" PRIu64 " oom_kill event%s in StepId=%u.", kills, kills == 1 ? "" : "s",
               supervisor->job->id);
    step_format_id(out, step ? step->record->id : STEP_BATCH);
    buf_puts(out, ". Some of the step tasks have been OOM Killed.\n");
}

int64_t meter_advance(struct supervisor *supervisor)
{
    const Confinement *site = supervisor->launch->confinement;
    int64_t now = clock_steady_ms();
    if (!site || supervisor->outcome)
        return NEVER;
    if (now < supervisor->sample_at_ms)
        return supervisor->sample_at_ms;
    bool polls = (site->ram || site->swap) && !supervisor->group.folders[CGROUP_MEMORY];
    bool first = !supervisor->sample_at_ms;
    supervisor->sample_at_ms =
        now + (polls || first ? WATCHFUL_MS : (int64_t)MAX(supervisor->launch->sample_period_s, 1) * 1000);
    if (first)
        return supervisor->sample_at_ms;
    sample(supervisor, NULL, &supervisor->script.usage);
    VEC_EACH (step, &supervisor->steps)
        sample(supervisor, *step, &(*step)->crew.usage);
    if (polls)
        enforce_memory(supervisor);
    meter_kill_for_oom(supervisor, NULL);
    VEC_EACH (step, &supervisor->steps)
        meter_kill_for_oom(supervisor, *step);
    return supervisor->sample_at_ms;
}

static Step *measure(struct supervisor *supervisor, struct step *step, Measured *measured, struct arena *arena)
{
    Step *record = ARENA_NEW(arena, Step, 1);
    step__init(record);
    record->id = step ? step->record->id : STEP_BATCH;
    record->usage = ARENA_NEW(arena, Usage, 1);
    *record->usage = sample(supervisor, step, step ? &step->crew.usage : &supervisor->script.usage);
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
