/* topology_build: makes a node's topology, by dividing its CPUs into zones and scoring its GPUs' links.
 *
 * That is costly, so nodes that are wired alike share one, which the cluster owns. */
#pragma once

#include "lib/model/topology.h"

/* Finds or makes the topology of a node whose layout and GPUs are settled. NULL if the near cores overlap in so many
 * ways that they make more than MAX_ZONES zones. */
const struct topology *topology_get(struct cluster *cluster, const struct node *node, const struct wiring *wiring);
