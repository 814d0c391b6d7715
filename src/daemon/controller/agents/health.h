/* What a node's probe says: its hardware, and how its GPUs are. A GPU that has failed is drained, and its jobs end. */
#pragma once

#include "daemon/controller/auth/call.h"

bool handle_health(const struct call *call);
