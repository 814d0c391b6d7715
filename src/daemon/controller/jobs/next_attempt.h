/* The record of a job that waits again: what it keeps from its last run, and how long it must wait. */
#pragma once

#include "daemon/controller/core/context.h"
#include "daemon/controller/tables/job.h"

/* A heap record of a job that is PENDING. */
Job *job_next_attempt(struct controller *controller, const struct job *job);
