/* What the start of a job asks of its nodes' power: that they wake, reboot, or go off once they are idle again. */
#pragma once

#include "daemon/controller/core/context.h"
#include "daemon/controller/tables/job.h"

/* For a job that has just been given its nodes. If it must wait for any, it is made CONFIGURING: see configuring.h. */
void job_wake_nodes(struct controller *controller, struct job *job);
/* For a job that was CONFIGURING when the controller stopped. */
void job_await_nodes(struct controller *controller, const struct job *job);
