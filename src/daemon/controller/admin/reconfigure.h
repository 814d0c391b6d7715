/* scontrol reconfigure. A config that has errors, or lacks what a running job holds, changes nothing. */
#pragma once

#include "daemon/controller/auth/call.h"

bool handle_reconfigure(const struct call *call);
