/* slices: parts of GPUs, in whichever unit they are asked for. */
#pragma once

#include "lib/sched/place/cores.h"
#include "lib/sched/place/portion.h"

/* The node's GPUs of which the request could have a part, free or not. */
uint64_t fit_divisible_gpus(const struct fit *fit);
/* Those of them that it may join as things stand, if they have room. */
uint64_t fit_open_gpus(const struct fit *fit);
/* How many of the request's units one of those has free. For a SHARING_PART that is 1 if the part fits. */
uint64_t fit_free_units(const struct fit *fit, uint32_t gpu);

/* Sets in `taken` how many slices of each GPU the portion gets. Returns the GPUs that they come from, or 0 if there are
 * too few. With no `cores`, any that will do are taken. */
uint64_t fit_take_slices(const struct fit *fit, struct portion portion, const struct cores *cores, uint32_t *taken);
