/* A relay's first message, by which it is admitted, and its later news of itself. */
#pragma once

#include "daemon/controller/auth/call.h"

bool authorize_hello(const struct call *call);
bool handle_hello(const struct call *call);
