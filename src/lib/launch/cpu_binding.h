/* Giving a step's tasks their CPUs. A method either names them, or has them dealt out and then widened. */
#pragma once

#include "lib/launch/task_binding.h"

/* Gives each task what a map, a mask or its rank names. */
bool binding_name_cpus(struct binding *binding, struct error *err);
/* Gives each task as many CPUs as it asked for, near the GPUs in `homes`, which has an entry for each. */
void binding_deal_cpus(struct binding *binding, const uint64_t *homes);
/* Widens what was dealt to cores, sockets or more, as the method says. */
void binding_widen_cpus(struct binding *binding);
