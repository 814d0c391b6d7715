/* Where other machines reach a node, to start or follow a step there. */
#pragma once

#include "daemon/controller/core/context.h"
#include "daemon/controller/tables/nodes.h"

/* From its agent's connection. */
void node_note_contact(struct controller *controller, struct live_node *node);
void node_forget_contact(struct live_node *node);
/* Where other machines reach it; "" for the controller's own. */
const char *node_host(const struct controller *controller, const struct live_node *node);
