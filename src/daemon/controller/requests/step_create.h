/* A new step, from srun inside a job.
 *
 * The controller lays the step out and tells the job's nodes what it may use. What it is to run goes from srun to the
 * supervisors, and never through here. */
#pragma once

#include "daemon/controller/auth/call.h"

bool validate_step_create(const struct call *call);
bool authorize_step_create(const struct call *call);
bool handle_step_create(const struct call *call);
