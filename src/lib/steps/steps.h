/* steps: lays a step out inside its job: which of the job's nodes, how many tasks on each, and which CPUs and GPUs.
 *
 * It is pure, and uses none of the scheduler's state. What other steps hold is read from their records. */
#pragma once

#include "lib/base/error.h"
#include "lib/steps/request.h"

enum step_verdict { STEP_FITS, STEP_MUST_WAIT, STEP_NEVER_FITS };

/* Fills in the node allocations and counts of `step`, a heap record, if it fits beside the job's `running` steps. */
enum step_verdict step_lay_out(const Job *job, const JobSpec *job_spec, Step *const *running, size_t running_count,
                               const struct step_request *request, Step *step, struct error *err);
