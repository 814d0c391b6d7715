/* multi_prog: the file of srun --multi-prog. Each line is a list of ranks, or *, and a command.
 *
 * As in Slurm, only single quotes and backslashes quote, and only a whole line is a comment. The supervisor replaces %t
 * and %o in the words, and takes %% for one %. */
#pragma once

#include "lib/base/error.h"
#include "lib/base/text.h"
#include "lib/wire/message.pb-c.h"

/* The first operand names the file, and the rest are added to each command. If the spec has no count of tasks, the file
 * gives it one. */
bool multi_prog_read(struct arena *arena, const struct words *operands, JobSpec *spec, StepLaunch *launch,
                     struct error *err);
