/* TaskProlog and TaskEpilog: the site's, and srun's own. They run as the user, with the task's environment. */
#pragma once

#include "daemon/supervisor/spawn/stages.h"

/* The site's runs first. The lines that each prints can set and unset variables, and print to the task's output. */
extern const struct spawn_plugin task_prolog_plugin;

/* The work of a PROCESS_TASK_EPILOG. `own` is srun's program, or "", and runs first. */
void task_epilogs_run(struct child *child, const char *own);
