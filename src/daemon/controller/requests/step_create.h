/* A new step, from srun inside a job.
 *
 * The controller lays the step out and tells the job's nodes what it may use. What it is to run goes from srun to the
 * supervisors, and never through here. */
#pragma once

#include "daemon/controller/auth/call.h"
#include "daemon/controller/tables/job.h"

bool validate_step_create(const struct call *call);
bool authorize_step_create(const struct call *call);
bool handle_step_create(const struct call *call);
/* Whether the caller may start a step in that job. */
bool step_create_may_use(const struct call *call, uint32_t job_id);

/* For the submission of an srun whose job has started at once: makes its step in the same commit, if that is simple.
 * The srun asks for the step all the same. It is then given this one, by its token, or told why it cannot be. */
void step_create_ahead(const struct call *call, const StepCreate *create, struct job *job);
