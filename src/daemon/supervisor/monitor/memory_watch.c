#include "daemon/supervisor/monitor/memory_watch.h"

#include "lib/base/procfs.h"

struct memory_watch {
    const struct run *run;
    const struct confine *confine;
    struct proc_tree *tree;
    pid_t last_victim; /* or 0 */
};

struct memory_watch *memory_watch_new(const struct run *run, const struct confine *confine, struct proc_tree *tree)
{
    struct memory_watch *watch = xcalloc(1, sizeof(*watch));
    *watch = (struct memory_watch){.run = run, .confine = confine, .tree = tree};
    return watch;
}

void memory_watch_free(struct memory_watch *watch)
{
    free(watch);
}

/* Some processes, and the sum of their resident memory at the last sample. */
struct sampled {
    struct numbers pids;
    uint64_t rss_kb;
};

static void sampled_done(struct sampled *sampled)
{
    numbers_done(&sampled->pids);
}

static void add_group(struct sampled *sampled, const struct proc_tree *tree, const struct proc_group *group)
{
    proc_tree_list_group(tree, group, &sampled->pids);
    sampled->rss_kb += proc_group_rss_kb(group);
}

static void add_all(struct sampled *sampled, const struct proc_tree *tree)
{
    add_group(sampled, tree, proc_tree_batch(tree));
    VEC_EACH (step, proc_tree_steps(tree))
        add_group(sampled, tree, *step);
}

/* Pages that processes share count once, and cached files not at all. That is slow to find, so the sample's figure,
 * which is never less, is returned if it is within `limit_mb`. */
static uint64_t measure_mb(const struct sampled *sampled, uint64_t limit_mb)
{
    uint64_t quick_mb = divide_up(sampled->rss_kb, 1024);
    if (quick_mb <= limit_mb)
        return quick_mb;
    uint64_t total_kb = 0;
    VEC_EACH (pid, &sampled->pids)
        total_kb += process_own_memory_kb((pid_t)*pid);
    return divide_up(total_kb, 1024);
}

/* A limit of 0 is none. */
static bool is_over(const struct sampled *sampled, uint64_t limit_mb)
{
    return limit_mb && measure_mb(sampled, limit_mb) > limit_mb;
}

/* 0 if there is none. */
static pid_t find_largest(const struct numbers *pids)
{
    uint64_t largest_kb = 0;
    pid_t largest = 0;
    VEC_EACH (pid, pids) {
        uint64_t kb = process_own_memory_kb((pid_t)*pid);
        if (kb > largest_kb) {
            largest_kb = kb;
            largest = (pid_t)*pid;
        }
    }
    return largest;
}

/* A process that is ending shows no memory well before it has given it all back. */
static bool last_victim_lingers(const struct memory_watch *watch)
{
    pid_t pid = watch->last_victim;
    return pid && proc_tree_has_descendant(watch->tree, pid) && process_is_running(pid, process_start_ticks(pid));
}

/* As the kernel would have. */
static void kill_largest(struct memory_watch *watch, const struct numbers *pids)
{
    if (last_victim_lingers(watch))
        return;
    proc_tree_sample(watch->tree);
    watch->last_victim = find_largest(pids);
    if (!watch->last_victim)
        return;
    struct proc_group *group = proc_tree_batch(watch->tree);
    VEC_EACH (step, proc_tree_steps(watch->tree))
        if (numbers_has(proc_group_members(*step), (uint32_t)watch->last_victim))
            group = *step;
    proc_group_count_oom_kill(group);
    proc_tree_signal_one(watch->tree, watch->last_victim, SIGKILL);
}

static const char *memory_cgroup(const struct memory_watch *watch)
{
    return confine_job_cgroup(watch->confine)->dirs[CGROUP_MEMORY];
}

/* The request may have been made before the last victim's memory came free. */
void memory_watch_give_back(struct memory_watch *watch)
{
    const char *dir = memory_cgroup(watch);
    if (!dir || cgroup_used_kb(dir) / 1024 <= watch->run->node_alloc->mem_mb)
        return;
    SCOPED(numbers, pids);
    proc_tree_list_all(watch->tree, &pids);
    kill_largest(watch, &pids);
}

bool memory_watch_polls(const struct memory_watch *watch)
{
    const Confinement *site = watch->run->launch->confinement;
    if (!site || memory_cgroup(watch))
        return false;
    return site->ram || site->swap || memory_pool_has_job(confine_memory_pool(watch->confine));
}

static void poll_limits(struct memory_watch *watch)
{
    SCOPED(sampled, all);
    add_all(&all, watch->tree);
    if (is_over(&all, confine_job_limit_mb(watch->confine)))
        kill_largest(watch, &all.pids);

    struct memory_pool *pool = confine_memory_pool(watch->confine);
    if (memory_pool_has_job(pool) && memory_pool_is_overdrawn(pool, measure_mb(&all, watch->run->node_alloc->mem_mb)))
        kill_largest(watch, &all.pids);

    VEC_EACH (step, proc_tree_steps(watch->tree)) {
        SCOPED(sampled, own);
        add_group(&own, watch->tree, *step);
        if (is_over(&own, proc_group_terms(*step)->limit_mb))
            kill_largest(watch, &own.pids);
    }
}

static void kill_whole(const struct memory_watch *watch, struct proc_group *group)
{
    SCOPED(numbers, pids);
    proc_tree_list_group(watch->tree, group, &pids);
    if (pids.count && proc_group_mark_over_memory(group))
        proc_tree_signal(watch->tree, &pids, SIGKILL);
}

/* OverMemoryKill. A step that is over what it or its job asked for is killed whole, and so is all of a job whose steps
 * are over together. */
static void kill_what_is_over(const struct memory_watch *watch)
{
    SCOPED(sampled, all);
    add_all(&all, watch->tree);
    uint64_t job_mb = run_asked_for_memory(watch->run) ? watch->run->node_alloc->mem_mb : 0;
    bool one_is_over = false;
    VEC_EACH (step, proc_tree_steps(watch->tree)) {
        SCOPED(sampled, own);
        add_group(&own, watch->tree, *step);
        uint64_t step_mb = proc_group_terms(*step)->asked_mb;
        if (is_over(&own, step_mb ? step_mb : job_mb)) {
            one_is_over = true;
            kill_whole(watch, *step);
        }
    }
    if (one_is_over || !is_over(&all, job_mb))
        return;
    struct proc_group *batch = proc_tree_batch(watch->tree);
    if (proc_group_leader(batch, 0))
        kill_whole(watch, batch);
    VEC_EACH (step, proc_tree_steps(watch->tree))
        kill_whole(watch, *step);
}

void memory_watch_enforce(struct memory_watch *watch)
{
    if (watch->run->launch->over_memory_kill)
        kill_what_is_over(watch);
    if (memory_watch_polls(watch))
        poll_limits(watch);
    memory_pool_review(confine_memory_pool(watch->confine));
    memory_watch_kill_rest(watch, proc_tree_batch(watch->tree));
    VEC_EACH (step, proc_tree_steps(watch->tree))
        memory_watch_kill_rest(watch, *step);
}

void memory_watch_kill_rest(const struct memory_watch *watch, struct proc_group *group)
{
    if (!proc_group_terms(group)->dies_of_oom || !proc_group_check_oom(group))
        return;
    if (group != proc_tree_batch(watch->tree))
        proc_tree_signal_step(watch->tree, group, SIGKILL);
    else if (proc_group_leader(group, 0)) /* the script's end takes the rest of the job with it */
        proc_tree_signal_one(watch->tree, proc_group_leader(group, 0), SIGKILL);
}
