/* step_variables: the variables that only srun can give its tasks. They are set after the job's. */
#pragma once

#include "lib/options/job_options.h"
#include "lib/wire/message.pb-c.h"

/* Adds to the launch what the step asked for, where that differs from its job, and what is true of this srun. */
void step_variables_add_options(struct parser *parser, bool is_shell, StepLaunch *launch);
/* Adds the launch's umask, and the address by which the job's nodes know this machine. */
void step_variables_add_origin(struct arena *arena, const Job *job, StepLaunch *launch);
