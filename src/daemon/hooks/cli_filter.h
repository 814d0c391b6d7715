/* cli_filter: runs one stage of cli_filter.lua, for sbatch, srun or salloc.
 *
 * The script gets the options as an empty table that reads from a hidden one, so that every assignment is seen. */
#pragma once

#include "daemon/hooks/script.h"
#include "lib/wire/message.pb-c.h"

/* Appends the answer: the options that were set or unset, or a failure. */
void cli_filter_answer(struct script *script, const Filter *request, struct buf *frames);
