/* A machine that comes with a token. It is checked, named, and given the roles that the token has. */
#pragma once

#include "daemon/controller/auth/call.h"

bool validate_join(const struct call *call);
bool authorize_join(const struct call *call);
bool handle_join(const struct call *call);
