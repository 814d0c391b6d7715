/* What the controller adds to the explanation of a heterogeneous job. One that waits is explained as a whole. */
#pragma once

#include "daemon/controller/auth/call.h"
#include "daemon/controller/tables/job.h"
#include "lib/model/explanation.pb-c.h"

/* Adds what each component asks for, and what keeps any of them from the scheduler. */
void explain_het_kept_back(const struct call *call, const struct job *job, Explanation *explanation);
/* For a component that runs: how the others stand. Adds nothing for any other job. */
void explain_het_running(const struct job *job, Explanation *explanation);
