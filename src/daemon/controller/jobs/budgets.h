/* Ending the running jobs of an account or QOS that has used up its time, as under GrpTRESMins. */
#pragma once

#include "daemon/controller/core/context.h"

/* Ends the jobs whose account or QOS has used up its time. Returns when to look again. */
int64_t budgets_enforce(struct controller *controller);
