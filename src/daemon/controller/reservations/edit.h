/* scontrol create, update and delete reservation. */
#pragma once

#include "daemon/controller/auth/call.h"

bool validate_change_reservation(const struct call *call);
/* For operators; with USER_DELETE, those whom it is for may also delete or skip it. */
bool authorize_change_reservation(const struct call *call);
bool handle_change_reservation(const struct call *call);
