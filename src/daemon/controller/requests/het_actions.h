/* Which components of a heterogeneous job a request to change jobs is applied to.
 *
 * Holding, releasing, updating and signalling act on each component that is named. Suspending, resuming and requeueing
 * act only on the whole, which is named by its first component's plain id. The words of the refusals are Slurm's. */
#pragma once

#include "daemon/controller/auth/call.h"
#include "daemon/controller/tables/job.h"

/* In each of these the call is a ChangeJobs, and `ref` is NULL for a job that only a filter has chosen. */

/* The reference as the site's whole_hetjob has it. */
JobRef het_widen_ref(const struct call *call, const JobRef *ref);
/* Whether the component is left alone with no word of it. False for any other job. */
bool het_passes_over(const struct call *call, const struct job *job, const JobRef *ref);
/* Whether the request may be applied to this component. True for any other job. */
bool het_allows_action(const struct call *call, const struct job *job, const JobRef *ref, struct error *err);
