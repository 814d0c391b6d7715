/* `berth machines`. */
#pragma once

#include "daemon/controller/auth/call.h"

bool handle_list_machines(const struct call *call);
