/* For `berth why`: all that keeps a job from the scheduler. jobs/queue.c applies the same rules. */
#pragma once

#include "daemon/controller/auth/call.h"
#include "daemon/controller/tables/job.h"

/* Adds a blocker for each. Returns whether other options on its command could make up for all of them. */
bool explain_kept_back(const struct call *call, const struct job *job, Explanation *explanation);
