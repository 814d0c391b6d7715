/* What an emulated node's probe cannot know.
 *
 * So that idle jobs cost nothing there, a job claims its GPUs only once it sets them or puts a load on them. Until then
 * the probe has not heard of it, and it has used nothing. */
#pragma once

#include "daemon/controller/tables/nodes.h"

/* Gives each job on a shared GPU a reading in the node's latest health. */
void emulated_readings_complete(struct live_node *node);
