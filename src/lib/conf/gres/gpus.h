/* gpus: matches the GPUs that a node's Gres= counts with those that gres.conf lists and the hardware shows.
 *
 * A node never gets more GPUs than Gres= counts, nor one device twice. Where the three disagree, jobs get the GPUs on
 * which they agree, and a warning says what to write. */
#pragma once

#include "lib/conf/gres/gres_lines.h"

/* `wanted` has the GPU entries of the node's Gres=, and its counts are used up. `hardware` may be NULL. */
void gpus_assign(struct loader *loader, struct node *node, struct gres_list *wanted, const Hardware *hardware);
