/* Single GPUs that a person or a fault has taken out of service. They are stored in the node's status.
 *
 * A drain follows the GPU's UUID, or its device's number if it has none. Call node_refresh() after any change. */
#pragma once

#include "daemon/controller/core/context.h"
#include "daemon/controller/tables/nodes.h"

/* As bits. Case is ignored. */
uint64_t gpus_with_uuid(const struct node *node, const char *uuid);
/* An index into status->drains, or -1. */
int gpu_drain_find(const NodeStatus *status, const struct node *node, const struct gpu *gpu);
/* Does nothing for an index of -1. */
void gpu_drain_drop(struct controller *controller, const struct live_node *node, int index);
/* `number` names a GPU that has no UUID. `user` is empty for a fault. */
void gpu_drain_add(struct controller *controller, const struct live_node *node, const char *uuid, uint32_t number,
                   const char *reason, const char *user);
