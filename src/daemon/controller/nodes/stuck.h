/* The runs on a node that are over, but have processes that SIGKILL does not end. They are stored in its status.
 *
 * Such a run's GPUs stay out of service, even on a node that has been resumed, until its processes have gone.
 * agents/unkillable.c decides when a run is stuck. */
#pragma once

#include "daemon/controller/core/context.h"
#include "daemon/controller/tables/nodes.h"

bool stuck_is_known(const struct live_node *node, const Attempt *attempt);
/* Whether it has such a run of which it is not known what it holds. */
bool stuck_holds_node(const struct live_node *node);
/* The id of the job whose processes are left on the GPU, or 0. */
uint32_t stuck_on_gpu(const struct live_node *node, const struct node *declared, const struct gpu *gpu);

/* Call node_refresh() after either of these. */
/* `had` is NULL if it is not known what the run had. */
void stuck_add(struct controller *controller, struct live_node *node, const Attempt *attempt, const NodeAlloc *had);
/* For a run that has left the node. Returns whether it was stuck. */
bool stuck_forget(struct controller *controller, struct live_node *node, const Attempt *attempt);
