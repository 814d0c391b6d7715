/* wiring: a node's topology, from Cores= and Links= in gres.conf and from what its hardware shows.
 *
 * Where the two clash, the hardware wins. A value that cannot be right is ignored, with a warning that says what to
 * write. */
#pragma once

#include "lib/conf/loader.h"

/* The node's GPUs must be settled. `hardware` may be NULL. */
void wiring_assign(struct loader *loader, struct node *node, const Hardware *hardware);
