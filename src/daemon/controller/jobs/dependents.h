/* The jobs that wait for news of another job. Each is listed under the one job that must change before it could go on.
 */
#pragma once

#include "daemon/controller/core/context.h"
#include "daemon/controller/tables/job.h"

struct dependents *dependents_new(void);
void dependents_free(struct dependents *dependents);

/* Has `job` reviewed at the next news of the job with that id. */
void dependents_add(struct controller *controller, uint32_t id, const struct job *job);
/* Call after a change to a job that others may be waiting for. It is stored, and the jobs and requests that wait for
 * it are woken. */
void job_announce(struct controller *controller, struct job *job);
