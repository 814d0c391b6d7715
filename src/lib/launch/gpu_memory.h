/* gpu_memory: the variables that tell a program how much memory its part of a GPU has.
 *
 * Some frameworks take most of a card unless they are told otherwise. Their variables are set only where the job has
 * not set them. BERTH_GPU_DEFAULTS lists those that Berth did set, so that a step or a job which inherits them can tell
 * them from the user's, and gets its own. */
#pragma once

#include "lib/base/env.h"
#include "lib/model/job.pb-c.h"

/* Takes out all that the next function has set for an enclosing job or step, and the user has not changed since. */
void gpu_memory_clear(struct env *env);
/* For a process that sees some of the node allocation's GPUs: bit i of `gpus` is node_alloc->gpus[i]. `step` is NULL
 * outside a step. */
void gpu_memory_set(struct env *env, const NodeAlloc *node_alloc, const StepAlloc *step, uint64_t gpus);
/* Only the size of the job's part, for a program that does not run on it. */
void gpu_memory_tell(struct env *env, const NodeAlloc *node_alloc);
