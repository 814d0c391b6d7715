/* Launching a job later than its start: after PrologSlurmctld, or on a node that its first launch never reached. */
#pragma once

#include "daemon/controller/core/context.h"
#include "daemon/controller/tables/job.h"

/* Nothing of the job runs on the node, and nothing has. */
void job_launch_again(struct controller *controller, struct job *job, size_t node_index);
/* PrologSlurmctld has ended. `failure` is NULL if it succeeded. */
void job_end_prolog(struct controller *controller, const Attempt *attempt, const char *failure);
