/* --mem-bind: the NUMA nodes from which a task gets its memory. It comes after the task has been bound to its CPUs.
 *
 * Where tasks are not bound to CPUs, only the variables are set. If the kernel refuses the nodes, the task is told so,
 * and still runs. */
#pragma once

#include "daemon/supervisor/spawn/stages.h"

extern const struct spawn_plugin memory_policy_plugin;
