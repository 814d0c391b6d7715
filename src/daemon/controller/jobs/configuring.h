/* A job that has been given nodes of which some have yet to wake.
 *
 * It holds them as a running job does, but no node is told of it until all are awake. Its time counts from then. Since
 * nothing of it has run, it waits again if it loses a node, whatever its kind and whether or not it may be requeued. */
#pragma once

#include "daemon/controller/core/context.h"
#include "daemon/controller/tables/job.h"

/* Launches it if its nodes are awake, and lets them go if it has been stopped. This may end its run. */
void job_review_configuring(struct controller *controller, struct job *job);
