/* `berth why`, for a job that waits or runs. The command explains one that has ended, from the history. */
#pragma once

#include "daemon/controller/auth/call.h"

bool authorize_explain(const struct call *call);
bool handle_explain(const struct call *call);
