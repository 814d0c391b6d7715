/* The variables of a heterogeneous job. Each component has its own, whose names end in _HET_GROUP_N.
 *
 * The script, salloc or srun that holds the job is given them all, and its steps inherit them. */
#pragma once

#include "lib/base/env.h"
#include "lib/model/job.h"

/* Call after environment_of_job(), for any job: one that is not heterogeneous may have inherited another's. With no
 * `components`, those that were inherited from this same job are kept. */
void het_variables_set(struct env *env, const Job *job, JobInfo *const *components, size_t count);
/* Only those that end in _HET_GROUP_N. */
void het_variables_add_groups(struct env *env, JobInfo *const *components, size_t count);
/* Makes the plain variables those of one component. What only others have is unset, since it describes them. */
void het_variables_select(struct env *env, uint32_t group);
