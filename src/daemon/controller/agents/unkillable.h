/* Jobs with processes that SIGKILL does not end, as on a file system that has hung.
 *
 * The node is drained, and the job ends without them. nodes/stuck.h keeps what they hold out of service. */
#pragma once

#include "daemon/controller/auth/call.h"

bool handle_stuck(const struct call *call);
