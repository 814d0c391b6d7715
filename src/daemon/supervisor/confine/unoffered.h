/* Finding the GPUs that are in the machine and not in the config, so that no job can open them.
 *
 * The controller names those that the probe has detected. With AutoDetect=off there are none, so the kernel's files
 * are read too. No driver is called. */
#pragma once

#include "daemon/supervisor/core/run.h"
#include "lib/base/vec.h"

/* Appends their device files. False if there may be more, because a GPU that the config does offer cannot be told from
 * the rest. */
bool unoffered_list_files(const struct run *run, struct arena *arena, struct words *files);
