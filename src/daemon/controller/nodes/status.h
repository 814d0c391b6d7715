/* How a node stands, from its stored status, its line in the config and its agent. */
#pragma once

#include "daemon/controller/core/context.h"
#include "daemon/controller/tables/nodes.h"

struct node_state node_state_of(const struct controller *controller, const struct live_node *node);
/* Why it is down or drained, or "". */
const char *node_reason(const struct controller *controller, const struct live_node *node);
/* The status that people see, without the hardware. It borrows its parts. A node whose release cannot obey the config
 * shows as drained for as long as that lasts, and one that an administrator is rebooting as down. */
NodeStatus node_shown_status(const struct controller *controller, const struct live_node *node);
bool node_is_future(const struct controller *controller, const struct live_node *node);
/* Its agent is there, and has said what the node holds. */
bool node_has_reported(const struct controller *controller, const struct live_node *node);
Power node_power(const struct controller *controller, const struct live_node *node);
/* Whether a job that waits is to start there within a day. */
bool node_is_planned(const struct controller *controller, const struct live_node *node);
/* Whether a job could be launched there now, even if the node is out of service. */
bool node_can_launch(const struct controller *controller, const struct live_node *node);
/* Whether it can be given a job, which may have to wait for it to wake. */
bool node_is_usable(const struct controller *controller, const struct live_node *node);
