/* slices: divides a node's shard or mps count among its GPUs, evenly unless gres.conf names their files. */
#pragma once

#include "lib/conf/gres/gres_lines.h"

/* `wanted` is the entry of the node's Gres=. The node's GPUs must be settled. */
void slices_assign(struct loader *loader, struct node *node, const struct gres *wanted);
