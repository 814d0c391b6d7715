/* What an administrator asks of nodes' power: scontrol power, reboot and cancel_reboot.
 *
 * A request only leaves a wish on each node, and may drain it. survey.c grants the wish when the node is idle. */
#pragma once

#include "daemon/controller/auth/call.h"
#include "daemon/controller/tables/nodes.h"

/* Whether the config has a program for it. */
bool power_change_is_possible(const struct cluster *cluster, const ChangePower *change, struct error *err);
/* False if the node's state rules it out. The change's `nodes` is not read. */
bool node_take_wish(struct controller *controller, struct live_node *node, const ChangePower *change, const char *user);
/* False if no reboot is wished. */
bool node_cancel_reboot(struct controller *controller, struct live_node *node, const char *user);
/* State=RESUME, which also ends any reboot and any wait for SuspendTimeout. `user` is NULL for the controller. */
void node_resume(struct controller *controller, struct live_node *node, const char *user);

bool validate_change_power(const struct call *call);
/* The answer's notes have the host list of the nodes that were passed over. */
bool handle_change_power(const struct call *call);
