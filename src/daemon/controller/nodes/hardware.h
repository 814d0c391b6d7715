/* What has been detected on each node. It is stored, so that jobs can queue for GPUs while a node is away. */
#pragma once

#include "daemon/controller/core/context.h"
#include "daemon/controller/tables/nodes.h"

/* Gives the cluster's node of that name what was last detected on it. Replaces the notes. */
void node_apply_hardware(struct cluster *cluster, const NodeStatus *status, struct buf *notes);
/* Stores what the node's probe has found. Returns whether that is news, which the cluster must then be given. */
bool node_take_hardware(struct controller *controller, struct live_node *node, const Hardware *fresh);
