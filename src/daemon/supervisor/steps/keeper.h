/* For srun --wait-for-children: a process that stands for a task until all that the task has started has ended.
 *
 * It is the task's parent and a subreaper, so even a daemon that has left its session is found, with or without
 * cgroups. It passes signals on to the task, or once that has gone to what it left. It ends as the task's first process
 * did. */
#pragma once

#include "daemon/supervisor/spawn/stages.h"

/* Call in the task's process, which becomes the keeper. Only the new process, which is to be the task, returns true. */
bool keeper_start(struct child *child, bool ends_on_failure, struct error *err);
