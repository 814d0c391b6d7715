/* What a heterogeneous job's steps and variables need to know of all its components. */
#pragma once

#include "daemon/controller/core/context.h"
#include "daemon/controller/tables/job.h"

/* Lists those that have nodes in the allocation, if its job is the first of a heterogeneous one. */
void het_members_describe(const struct controller *controller, Allocation *allocation, struct arena *arena);
/* The components draw their steps' ids from one count. */
uint32_t het_members_next_step(const struct controller *controller, const struct job *job);
void het_members_use_step(struct controller *controller, struct job *job, uint32_t step_id);
