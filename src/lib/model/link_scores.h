/* link_scores: works out, once for each topology, how well every set of its GPUs is linked and which groups it holds.
 *
 * Placement then only looks these up. The tables double with each GPU, so there are none above MAX_EXACT_GPUS. */
#pragma once

#include "lib/model/topology.h"

/* Fills in all from `pair_scores` on. */
void topology_score_links(struct arena *arena, struct topology *topology);
