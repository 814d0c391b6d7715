/* x11_forward: the process beside srun or salloc that joins a job's displays to the user's own.
 *
 * It has a line to each node that gets a display, on which it hears of the programs that connect there. For each it
 * forks, and calls that node again as any command would, so between machines the bytes go through a tunnel. No port is
 * opened here. It ends with the command. */
#pragma once

#include "lib/wire/channel.h"

/* Returns once the displays are there. There is a process for each component that has --x11, so mostly none. */
bool x11_forward_start(const char *state, const Allocation *allocation, struct error *err);
