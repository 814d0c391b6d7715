/* Keeping a suspended job asleep.
 *
 * Where the job has a cgroup, that is frozen, and no signal can wake it. Elsewhere its processes get SIGSTOP, which any
 * SIGCONT undoes, so they are stopped again five times a second. A job that has itself woken faster than that, by a
 * timer, would run with no time limit on CPUs that it has lent. It must be ended once it has taken a few seconds of
 * them. */
#pragma once

#include "daemon/supervisor/procs/proc_tree.h"

struct suspension;

struct suspension *suspension_begin(struct proc_tree *tree, size_t cpu_count);
/* Thaws the job, and frees the suspension. Processes that were stopped, and not frozen, still need SIGCONT. Does
 * nothing for NULL. */
void suspension_end(struct suspension *suspension);

void suspension_watch(const struct suspension *suspension, struct poller *poller);
/* False if the job has kept running, and must be ended. */
bool suspension_enforce(struct suspension *suspension);
