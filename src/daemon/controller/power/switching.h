/* The steps by which a node goes off, comes on and reboots, with all that each does to its state, reason and jobs.
 * survey.c says when each is due, and sees that the programs are run. */
#pragma once

#include "daemon/controller/core/context.h"
#include "daemon/controller/tables/nodes.h"

/* The reason of a node that is drained only to be switched off. */
#define POWER_DOWN_REASON "POWER_DOWN_ASAP"

/* Each of these three grants the node's wish for it, if there is one. */
void node_switch_off(struct controller *controller, struct live_node *node);
void node_switch_on(struct controller *controller, struct live_node *node);
void node_reboot(struct controller *controller, struct live_node *node);

/* For a node that has been going down for SuspendTimeout. */
void node_end_switching_off(struct controller *controller, struct live_node *node);
/* For one that is back. */
void node_end_waking(struct controller *controller, struct live_node *node);
/* For one that is not, at its deadline. It is set down, and its jobs wait again. */
void node_fail_waking(struct controller *controller, struct live_node *node);
