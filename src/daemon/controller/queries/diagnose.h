/* sdiag. */
#pragma once

#include "daemon/controller/auth/call.h"

bool authorize_diagnose(const struct call *call);
bool handle_diagnose(const struct call *call);
