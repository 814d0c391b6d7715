/* What `berth why` says of nodes that are off, or on their way off or on. */
#pragma once

#include "daemon/controller/auth/call.h"
#include "daemon/controller/tables/nodes.h"

/* For a job that is CONFIGURING: adds a blocker for the nodes that it waits for. */
void explain_waking(const struct call *call, const struct job *job, Explanation *explanation);
/* For a node that is neither down nor drained. What follows "n1 is", or NULL if its power does not keep jobs off. */
const char *node_describe_power(const struct controller *controller, const struct live_node *node);
