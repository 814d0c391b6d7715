/* `berth drain` and `berth resume`. */
#pragma once

#include "daemon/controller/auth/call.h"

bool validate_change_gpus(const struct call *call);
bool handle_change_gpus(const struct call *call);
