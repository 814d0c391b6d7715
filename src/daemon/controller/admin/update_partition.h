/* scontrol update partition. */
#pragma once

#include "daemon/controller/auth/call.h"

bool validate_change_partition(const struct call *call);
bool handle_change_partition(const struct call *call);
