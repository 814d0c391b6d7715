/* A waiting job's priority. The scheduler works it out; these only ask. */
#pragma once

#include "daemon/controller/core/context.h"
#include "daemon/controller/tables/job.h"

/* The highest that it has in any of its partitions. */
uint32_t job_priority(const struct controller *controller, const struct job *job);
/* Its terms in one partition, as a heap record. */
JobPriority *job_weigh(const struct controller *controller, const struct job *job, const struct shape *shape);
