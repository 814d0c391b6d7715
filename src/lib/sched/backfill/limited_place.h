/* limited_place: places a job so that it keeps every limit.
 *
 * Placement knows nothing of limits. So the job is placed, and the result is checked. If it breaks a limit that another
 * placement might keep, the job is placed again with less to choose from: fewer nodes, fewer GPUs of a limited type, or
 * only the nodes that a limit counts already. */
#pragma once

#include "lib/sched/backfill/limit_counters.h"

/* Gives the window's alloc its placement and limit uses. `breach` is the first that was met on the way, if any was,
 * whether or not the job was placed in the end. */
bool place_within_limits(const struct window *window, const struct demand *demand, struct candidates candidates,
                         struct breach *breach);
