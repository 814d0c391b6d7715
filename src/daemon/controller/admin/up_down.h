/* What `berth up` and `berth down` wait for: the nodes to be there, and the jobs to be gone. */
#pragma once

#include "daemon/controller/auth/call.h"

/* Answered, with all that an administrator should know, once those nodes have reported. */
bool handle_await_nodes(const struct call *call);
/* Cancels the jobs that wait. If it is to end those that run too, it is answered once they have gone. */
bool handle_shutdown(const struct call *call);
