/* What a node is told of the config: how its probe is to work, and what its jobs are held to. */
#pragma once

#include "daemon/controller/core/context.h"
#include "daemon/controller/tables/nodes.h"

uint32_t probe_deadline_s(const struct cluster *cluster);
/* NULL on an emulated node. */
Confinement *confinement_of(const struct cluster *cluster, const struct node *node, struct arena *arena);
/* Only if it has changed. */
void node_send_setup(struct controller *controller, struct live_node *node);
