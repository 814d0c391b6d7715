/* For `berth why`: the jobs whose priority puts them ahead of one that waits, and what gives them that. */
#pragma once

#include "daemon/controller/auth/call.h"
#include "daemon/controller/tables/job.h"

void explain_rank(const struct call *call, const struct job *job, Explanation *explanation);
