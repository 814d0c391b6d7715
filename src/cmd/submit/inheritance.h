/* inheritance: what a job takes from the shell that submits it: its variables, resource limits and umask.
 *
 * --export, --export-file and --propagate choose among them. */
#pragma once

#include "lib/options/job_options.h"

/* The result borrows from the arena. */
bool inheritance_gather(struct arena *arena, const struct job_options *options, Inheritance *inheritance,
                        struct error *err);
