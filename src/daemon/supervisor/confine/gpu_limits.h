/* What a job and its steps are held to on GPUs of which they have a part. The probe sets the limits and watches them.
 *
 * A GPU is given by its place in the node allocation. `step` is this node's part of a step, or NULL for the job. */
#pragma once

#include "daemon/supervisor/core/run.h"

/* The job's record of the GPU; for a step with a smaller part of its own, with that part's slices and memory. */
Gpu gpu_as_held(const struct run *run, const StepAlloc *step, size_t place);
/* A step is watched if it has a smaller part of its own, and is otherwise left to its job's limit. */
GpuLimit gpu_limit_on(const struct run *run, const StepAlloc *step, size_t place);
/* Whether the job was placed in the trust that a driver or the kernel would refuse it more than its part. */
bool gpu_limits_are_promised(const struct run *run);
/* How much it had, what its part is, and what to ask for. */
void gpu_limits_format_excess(struct buf *out, const struct run *run, const StepAlloc *step, const Excess *excess);
