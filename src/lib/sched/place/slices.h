/* slices: parts of GPUs, for --gres=shard and --gres=mps. */
#pragma once

#include "lib/sched/place/cores.h"
#include "lib/sched/place/portion.h"

/* Sets in `taken` how many slices of each GPU the portion gets. Returns the GPUs that they come from, or 0 if there are
 * too few. With no `cores`, nearness is ignored. */
uint64_t fit_take_slices(const struct fit *fit, struct portion portion, const struct cores *cores, uint32_t *taken);
