/* Whether a job's conditions have been met.
 *
 * A condition that is met is dropped from the record. For one that is not, the job is listed as a dependent of the job
 * that it waits for, so it is checked again only when that one has changed. */
#pragma once

#include "daemon/controller/core/context.h"
#include "daemon/controller/tables/job.h"

/* None, Dependency or DependencyNeverSatisfied. Lowers *wake to the end of a delay that is running. */
Reason conditions_check(struct controller *controller, struct job *job, int64_t *wake);
