/* What happens to a node that a trigger can wait for. The events are stored with the node, in the commit that has their
 * cause, until triggers/firing.c has looked at them. */
#pragma once

#include "daemon/controller/core/context.h"
#include "daemon/controller/tables/nodes.h"

/* `events` has bits of enum trigger_event. */
void node_note_events(struct controller *controller, struct live_node *node, uint32_t events);
/* Notes those by which it has come to its present state since the last call. */
void node_find_events(struct controller *controller, struct live_node *node);
