/* Changing a node's state. lib/model/node_state.h has the tables.
 *
 * node_apply() is the only code that does so. It also stores the node, records the outage, and tells the scheduler and
 * the node's probe. It does nothing to the node's jobs: that is for the caller, which knows the cause. */
#pragma once

#include "daemon/controller/core/context.h"
#include "daemon/controller/core/peer.h"
#include "daemon/controller/tables/nodes.h"

struct node_change {
    enum node_event event;
    const char *reason; /* NULL keeps the one that it has. A node that is in service and stays on has none */
    const char *user;   /* who asked for it; NULL for the controller itself */
    struct peer *agent; /* with NODE_AGENT_CAME */
};

/* Tells the scheduler what of the node can take jobs, and the node what it needs to know. Call it after any change
 * that node_is_usable() or gpu_condition() could see. */
void node_refresh(struct controller *controller, struct live_node *node);
/* Call when its last job has left it. */
void node_note_idle(struct controller *controller, struct live_node *node);
void node_apply(struct controller *controller, struct live_node *node, const struct node_change *change);
/* Drains it for a fault, until a person resumes it. A node that is out of service already keeps its reason, unless
 * that drain would have ended by itself. */
void node_drain(struct controller *controller, struct live_node *node, const char *reason);
