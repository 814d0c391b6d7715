/* The working directory and TMPDIR. If either cannot be had, the process gets /tmp, is told so, and still runs. */
#pragma once

#include "daemon/supervisor/spawn/stages.h"

extern const struct spawn_plugin work_dir_plugin;
extern const struct spawn_plugin tmpdir_plugin;
