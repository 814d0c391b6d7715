/* The jobs that wait for news of another job. Each condition is listed under the one job that must change before it
 * could be met, or under an array that must finish. */
#pragma once

#include "daemon/controller/core/context.h"
#include "daemon/controller/tables/job.h"

/* A job, and one of its conditions as jobs/watches.h numbers them. */
struct dependent {
    uint32_t job_id, condition;
};

struct dependents *dependents_new(void);
void dependents_free(struct dependents *dependents);

/* Has the condition checked at the next news of the job with that id. */
void dependents_add(struct controller *controller, uint32_t id, struct dependent dependent);
/* The same, once all of the submission's jobs have finished. */
void dependents_add_to_array(struct controller *controller, const struct submission *submission,
                             struct dependent dependent);
/* Call after a change to a job that others may be waiting for. It is stored, and the jobs and requests that wait for
 * it are woken. */
void job_announce(struct controller *controller, struct job *job);
