/* Starting berth-hooks, which runs the site's scripts and programs. */
#pragma once

#include <sys/types.h>

#include "lib/wire/channel.h"

/* Its end of the line. */
enum { HOOKS_FD = 3 };

/* Returns a line to it that does not block, or -1 with errno set. It leads a process group of its own. */
int hooks_start(const char *state, pid_t *pid);
