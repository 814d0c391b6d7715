/* What the rest of the controller knows and tells of a node's power. power/ does the switching.
 *
 * A node shows that it is back by a new boot. A real one that was off also shows it just by enrolling, since it may
 * only have slept. An emulated node has no boots, and a new agent stands for one. */
#pragma once

#include "daemon/controller/core/context.h"
#include "daemon/controller/tables/nodes.h"

/* Has power/survey.c look at the nodes within a second, so that those which change together share a program's run. */
void power_look_soon(struct controller *controller);
/* Tells the scheduler how the node sleeps, and has it looked at if it may have to be switched. */
void node_follow_power(struct controller *controller, struct live_node *node);

/* What tells this boot of the node from another; "" if that is not known. */
const char *node_boot_of(const struct controller *controller, const struct live_node *node);
/* Call when its agent has enrolled. */
void node_note_enrolment(struct controller *controller, struct live_node *node);
/* For one that is off, going up or rebooting. */
bool node_is_back(const struct controller *controller, const struct live_node *node);
/* When one that is going up or rebooting has failed to; or NEVER. */
int64_t node_wake_deadline(const struct controller *controller, const struct live_node *node);
/* Whether a job that has been given the node can be launched there without waiting for it. */
bool node_is_awake(const struct controller *controller, const struct live_node *node);
