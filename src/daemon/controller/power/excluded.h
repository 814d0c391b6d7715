/* The nodes that are not switched off for being idle, and `scontrol update SuspendExcNodes=` and the like. */
#pragma once

#include "daemon/controller/auth/call.h"

/* A flag for each node, in the arena. */
const bool *nodes_find_excluded(const struct controller *controller, struct arena *arena);

bool validate_change_exclusions(const struct call *call);
bool handle_change_exclusions(const struct call *call);
