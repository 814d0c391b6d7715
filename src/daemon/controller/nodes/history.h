/* What each node has offered over time, and when it was out of service, for sreport and `sacctmgr show event`.
 *
 * A node's status says which span of each is open in the store. Both are compared with the node as it stands whenever
 * that may have changed, so no change of state can leave one open. */
#pragma once

#include "daemon/controller/core/context.h"
#include "daemon/controller/tables/nodes.h"

#define SILENT_REASON "Not responding"

struct node_history *node_history_new(void);
void node_history_free(struct node_history *node_history);

/* Each of these two adds to the batch whatever has changed since the last call. */
void node_history_note_state(struct controller *controller, const struct live_node *node);
void node_history_note_capacities(struct controller *controller);
/* For each stored status. */
void node_history_load(struct controller *controller, NodeStatus *status);
/* For a node that is no longer in the cluster. */
void node_history_end(struct controller *controller, NodeStatus *status);
/* Ends a stored outage that is open though its node's status does not say so, as release 0.1.0 could leave one. */
void node_history_check_outage(struct controller *controller, Outage *outage);
