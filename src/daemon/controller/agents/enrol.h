/* An agent's first message, and bringing the controller and the node to agree.
 *
 * The agent lists the runs that it has. Those that the controller expects and the node lacks are launched again, unless
 * the node has rebooted and so lost them. Those that the node has and no job accounts for are killed. */
#pragma once

#include "daemon/controller/auth/call.h"
#include "daemon/controller/core/context.h"
#include "daemon/controller/core/peer.h"

bool validate_enrol(const struct call *call);
bool authorize_enrol(const struct call *call);
bool handle_enrol(const struct call *call);
/* Call when an agent's connection has gone. */
void agent_lose(struct controller *controller, struct peer *agent);
