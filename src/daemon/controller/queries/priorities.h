/* The terms of each waiting job's priority, for sprio. */
#pragma once

#include "daemon/controller/auth/call.h"

bool authorize_list_priorities(const struct call *call);
bool handle_list_priorities(const struct call *call);
