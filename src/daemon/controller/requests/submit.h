/* New jobs, from sbatch, srun and salloc.
 *
 * A submission is refused whole or accepted whole, and its answer leaves only once it is stored. */
#pragma once

#include "daemon/controller/auth/call.h"

#define NEEDS_TIME_LIMIT "this site wants every job to have a --time, and not an unlimited one (require_timelimit)"

bool validate_submit(const struct call *call);
bool authorize_submit(const struct call *call);
bool handle_submit(const struct call *call);
