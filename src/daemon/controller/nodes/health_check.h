/* HealthCheckProgram, which each node's agent runs when it starts and then at the site's interval. */
#pragma once

#include "daemon/controller/core/context.h"
#include "daemon/controller/tables/nodes.h"

void health_check_run(struct controller *controller, const struct live_node *node);
/* On the nodes that HealthCheckNodeState names. Returns when to do so again. */
int64_t health_check_run_all(struct controller *controller);
