/* The variables that are no longer true once a job has given nodes back. */
#pragma once

#include "lib/base/env.h"
#include "lib/model/job.h"

/* Sets those that name and count the job's nodes. The spec's counts of tasks are left out, since they may not fit. */
void environment_of_resized_job(struct env *env, const Job *job, const JobSpec *spec, const char *cluster);
