/* What a heterogeneous job's steps and variables need to know of all its components. */
#pragma once

#include "daemon/controller/tables/job.h"
#include "lib/wire/message.pb-c.h"

/* Lists them in the job's allocation, if it is the first of a heterogeneous one. */
void het_members_describe(const struct job *job, Allocation *allocation, struct arena *arena);
/* The components draw their steps' ids from one count. */
uint32_t het_members_next_step(const struct job *job);
