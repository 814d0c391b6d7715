/* Nodes whose agents have gone quiet or are stopped, and their return. */
#pragma once

#include "daemon/controller/auth/call.h"
#include "daemon/controller/core/context.h"
#include "daemon/controller/tables/nodes.h"

/* Each of its jobs loses the node. */
void node_lose_jobs(struct controller *controller, struct live_node *node, const char *cause);
/* Sets down a node that has no agent. A reason that it has from a person is kept. `what_happened` is for its jobs:
 * "its node n1 ...". */
void node_give_up(struct controller *controller, struct live_node *node, const char *reason, const char *what_happened);
/* Undoes that, as far as ReturnToService says, for a node whose agent has come. */
void node_return(struct controller *controller, struct live_node *node, bool rebooted);
/* Gives up the nodes that have been silent for SlurmdTimeout. Returns when to look again. */
int64_t nodes_check_timeouts(struct controller *controller);

/* `berth down` on a node that has joined. It is answered once the node's jobs have gone. */
bool authorize_leave(const struct call *call);
bool handle_leave(const struct call *call);
