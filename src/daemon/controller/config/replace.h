/* Putting another cluster in the place of the one that the controller has, under running jobs. */
#pragma once

#include "daemon/controller/core/context.h"
#include "daemon/controller/tables/nodes.h"

/* Makes the first of the errors a refusal. Always returns false. */
bool problems_refuse(const struct problems *problems, struct error *err);
/* Takes over the cluster, which must have all that the running jobs hold. */
void cluster_replace(struct controller *controller, struct cluster *cluster);
/* Takes over the record, and changes the cluster for the nodes that have joined in it. No file is read again. */
bool cluster_take_network(struct controller *controller, Network *network, struct error *err);
/* Gives the cluster what has just been stored of a node's hardware. */
void cluster_take_hardware(struct controller *controller, struct live_node *node);
