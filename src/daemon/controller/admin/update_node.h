/* scontrol update node. */
#pragma once

#include "daemon/controller/auth/call.h"

bool validate_change_nodes(const struct call *call);
bool handle_change_nodes(const struct call *call);
