/* Runs that are on a node and should not be, such as one of a job that was requeued while the node was away.
 *
 * The node gets no work until they have been killed, since they may still hold CPUs and GPUs. */
#pragma once

#include "daemon/controller/core/context.h"
#include "daemon/controller/tables/nodes.h"

/* The node must have an agent. */
void node_kill_stale(struct controller *controller, struct live_node *node, const Attempt *attempt);
bool node_has_stale(const struct live_node *node, const Attempt *attempt);
/* For any run that has left the node. */
void node_drop_stale(struct controller *controller, struct live_node *node, const Attempt *attempt);
/* For a node whose agent is about to list its runs afresh. */
void node_forget_stale(struct live_node *node);
