/* shared_gpus: what a job has of the GPUs that it shares, what holds it to that, and what it has used of them. */
#pragma once

#include "lib/explain/explanation.h"
#include "lib/model/cluster.h"

/* Each says nothing of a job that has its GPUs whole. */
void explain_gpu_parts(const struct cluster *cluster, const NodeAlloc *node_alloc, Explanation *explanation);
/* From the figures in the job's record. */
void explain_own_gpu_use(const Job *job, Explanation *explanation);
