/* Whose each of the supervisor's descendants is, from one walk through /proc, however many steps there are. */
#pragma once

#include "daemon/supervisor/procs/proc_group.h"

struct proc_groups {
    struct proc_group **items;
    size_t count, capacity;
};

/* Tells each group which descendants of `root` are its own. Those of no step
 * are the batch group's. `root` may be 0 if it is known to have none. */
void census_take(pid_t root, struct proc_group *batch, const struct proc_groups *steps);
