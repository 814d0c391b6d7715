/* Keeping a job to its memory where no cgroup does it, and the site's rules for what else dies when it runs out. */
#pragma once

#include "daemon/supervisor/procs/proc_tree.h"

struct memory_watch;

struct memory_watch *memory_watch_new(const struct run *run, const struct confine *confine, struct proc_tree *tree);
void memory_watch_free(struct memory_watch *watch);

/* Whether the limits must be kept by looking at the processes each second. */
bool memory_watch_polls(const struct memory_watch *watch);
/* Acts on whatever is over its limit. Call after each sample. */
void memory_watch_enforce(struct memory_watch *watch);
/* For MEMORY_POOL_SIGNAL: kills the job's largest process, if the job is past its share. */
void memory_watch_give_back(struct memory_watch *watch);
/* If the group has lost a process for want of memory, and --oom-kill-step holds for it, kills the rest. */
void memory_watch_kill_rest(const struct memory_watch *watch, struct proc_group *group);
