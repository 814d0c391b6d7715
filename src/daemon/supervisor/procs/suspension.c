#include "daemon/supervisor/procs/suspension.h"

#include "lib/base/dates.h"
#include "lib/base/procfs.h"

enum { CHECK_MS = 200, MAX_STOLEN_US_PER_CPU = 3000000 };

struct suspension {
    struct proc_tree *tree;
    int64_t check_at_ms; /* NEVER if the job is frozen */
    uint64_t seen_us;    /* the job's CPU time at the last check */
    uint64_t stolen_us;  /* the sum of its rises */
    uint64_t max_stolen_us;
};

/* Until the list of processes stands still, since one may fork before it is stopped. */
static void stop_processes(const struct proc_tree *tree)
{
    enum { MAX_ROUNDS = 16 };
    size_t count_before = SIZE_MAX;
    for (size_t round = 0; round < MAX_ROUNDS; round++) {
        SCOPED(numbers, pids);
        proc_tree_list_all(tree, &pids);
        proc_tree_signal(tree, &pids, SIGSTOP);
        if (pids.count == count_before)
            return;
        count_before = pids.count;
    }
}

/* System time is left out, since a process that is told to stop may first have to finish a long call. */
static uint64_t count_user_us(const struct proc_tree *tree)
{
    uint64_t total_us = proc_group_usage(proc_tree_batch(tree)).user_us;
    VEC_EACH (step, proc_tree_steps(tree))
        total_us += proc_group_usage(*step).user_us;
    SCOPED(numbers, pids);
    proc_tree_list_all(tree, &pids);
    VEC_EACH (pid, &pids) {
        struct process_use use = {0};
        process_measure((pid_t)*pid, &use);
        total_us += use.user_us;
    }
    return total_us;
}

struct suspension *suspension_begin(struct proc_tree *tree, size_t cpu_count)
{
    struct suspension *suspension = xcalloc(1, sizeof(*suspension));
    *suspension = (struct suspension){
        .tree = tree,
        .check_at_ms = NEVER,
        .max_stolen_us = MAX_STOLEN_US_PER_CPU * MAX(cpu_count, 1),
    };
    if (proc_tree_freeze(tree))
        return suspension;
    stop_processes(tree);
    suspension->seen_us = count_user_us(tree);
    suspension->check_at_ms = clock_steady_ms() + CHECK_MS;
    return suspension;
}

void suspension_end(struct suspension *suspension)
{
    if (!suspension)
        return;
    proc_tree_thaw(suspension->tree);
    free(suspension);
}

void suspension_watch(const struct suspension *suspension, struct poller *poller)
{
    poller_wake_at(poller, suspension->check_at_ms);
}

bool suspension_enforce(struct suspension *suspension)
{
    int64_t now_ms = clock_steady_ms();
    if (now_ms < suspension->check_at_ms)
        return true;
    suspension->check_at_ms = now_ms + CHECK_MS;
    stop_processes(suspension->tree);
    uint64_t used_us = count_user_us(suspension->tree);
    if (used_us > suspension->seen_us)
        suspension->stolen_us += used_us - suspension->seen_us;
    suspension->seen_us = used_us;
    return suspension->stolen_us <= suspension->max_stolen_us;
}
