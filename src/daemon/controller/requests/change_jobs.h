/* scancel, and scontrol's commands on jobs: choosing the jobs, and telling the caller what came of each.
 *
 * The caller's rights are checked job by job. One job's refusal does not keep the others from being changed.
 *
 * The jobs are changed in stints, and none starts meanwhile. A change that has begun goes on if its caller hangs up,
 * since it may have ended that very caller. The answer comes after the last job has been changed. */
#pragma once

#include "daemon/controller/auth/call.h"

bool validate_change_jobs(const struct call *call);
bool authorize_change_jobs(const struct call *call);
bool handle_change_jobs(const struct call *call);
