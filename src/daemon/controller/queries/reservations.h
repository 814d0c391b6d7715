/* scontrol show reservation. */
#pragma once

#include "daemon/controller/auth/call.h"

bool handle_list_reservations(const struct call *call);
