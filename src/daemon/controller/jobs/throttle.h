/* An array's limit of tasks at a time, as in --array=0-99%4.
 *
 * A task is admitted while it is with the scheduler or has processes. When one gives up its place, the first task that
 * waits for the throttle is reviewed. */
#pragma once

#include "daemon/controller/core/context.h"
#include "daemon/controller/tables/job.h"

bool throttle_is_full_for(const struct job *job);
/* For a task that found it full: has it reviewed when its turn comes. */
void throttle_keep_back(struct job *job);
/* Does nothing if it has been admitted. */
void throttle_admit(struct job *job);
/* Takes it out of the scheduler's queue, and gives up its place if it has one. */
void throttle_withdraw(struct controller *controller, struct job *job);
/* Sets a new limit, and gives the places to the first tasks again. */
void throttle_change(struct controller *controller, struct submission *submission, uint32_t throttle);
