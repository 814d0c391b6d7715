/* Keeping a suspended job asleep.
 *
 * Where the job has a cgroup, that is frozen, and no signal can wake it. Elsewhere its processes get SIGSTOP, which any
 * SIGCONT undoes, so they are stopped again five times a second. A job that has itself woken faster than that, by a
 * timer, would run with no time limit on CPUs that it has lent. It is ended once it has taken a few seconds of them. */
#include <signal.h>

#include "daemon/supervisor/supervisor.h"
#include "lib/base/procfs.h"

enum { CHECK_MS = 200, MAX_STOLEN_US_PER_CPU = 3000000 };

bool job_is_suspended(const struct supervisor *supervisor)
{
    return supervisor->control.suspended && !supervisor->outcome;
}

/* Until the list of processes stands still, since one may fork before it is stopped. */
static void stop_processes(const struct supervisor *supervisor)
{
    enum { MAX_ROUNDS = 16 };
    for (size_t round = 0, before = SIZE_MAX; round < MAX_ROUNDS; round++) {
        SCOPED(numbers, pids);
        job_list_processes(supervisor, &pids);
        VEC_EACH (pid, &pids)
            kill((pid_t)*pid, SIGSTOP);
        if (pids.count == before)
            return;
        before = pids.count;
    }
}

/* System time is left out, since a process that is told to stop may first have to finish a long call. */
static uint64_t count_user_us(const struct supervisor *supervisor)
{
    SCOPED(numbers, pids);
    uint64_t total_us = supervisor->script.usage.user_us;
    VEC_EACH (step, &supervisor->steps)
        total_us += (*step)->crew.usage.user_us;
    job_list_processes(supervisor, &pids);
    VEC_EACH (pid, &pids) {
        struct process_use use = {0};
        process_measure((pid_t)*pid, &use);
        total_us += use.user_us;
    }
    return total_us;
}

void suspension_begin(struct supervisor *supervisor)
{
    struct suspension *suspension = &supervisor->suspension;
    int64_t now = clock_steady_ms();
    *suspension = (struct suspension){.began_at_ms = now, .check_at_ms = NEVER};
    suspension->is_frozen = cgroup_freeze(supervisor->group.dirs[CGROUP_TRACKING], true);
    if (suspension->is_frozen)
        return;
    stop_processes(supervisor);
    suspension->seen_us = count_user_us(supervisor);
    suspension->check_at_ms = now + CHECK_MS;
}

void suspension_end(struct supervisor *supervisor)
{
    struct suspension *suspension = &supervisor->suspension;
    if (suspension->is_frozen)
        cgroup_freeze(supervisor->group.dirs[CGROUP_TRACKING], false);
    suspension->is_frozen = false;
    suspension->check_at_ms = NEVER;
}

int64_t suspension_advance(struct supervisor *supervisor)
{
    struct suspension *suspension = &supervisor->suspension;
    int64_t now = clock_steady_ms();
    if (now < suspension->check_at_ms)
        return suspension->check_at_ms;
    suspension->check_at_ms = now + CHECK_MS;
    stop_processes(supervisor);
    uint64_t used_us = count_user_us(supervisor);
    if (used_us > suspension->seen_us)
        suspension->stolen_us += used_us - suspension->seen_us;
    suspension->seen_us = used_us;
    if (suspension->stolen_us > MAX_STOLEN_US_PER_CPU * MAX(supervisor->node_alloc->n_cpus, 1)) {
        supervisor->failure = "it kept running while it was suspended";
        job_stop(supervisor, JOB_STATE__CANCELLED);
        job_report_stopping(supervisor);
    }
    return suspension->check_at_ms;
}

void job_kill_process(const struct supervisor *supervisor, pid_t pid)
{
    if (kill(pid, SIGKILL) == 0 && supervisor->suspension.is_frozen)
        cgroup_let_die(supervisor->group.dirs[CGROUP_TRACKING], pid);
}
