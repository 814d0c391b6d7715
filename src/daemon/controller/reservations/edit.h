/* scontrol create, update and delete reservation. */
#pragma once

#include "daemon/controller/auth/call.h"

bool validate_change_reservation(const struct call *call);
bool handle_change_reservation(const struct call *call);
