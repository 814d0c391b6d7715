/* running: what a running job got, how good that is, and what kept it from better. */
#pragma once

#include "lib/explain/explanation.h"
#include "lib/model/cluster.h"

/* Whether the node has better-linked GPUs, than the job has there, or the job has far cores. */
bool node_alloc_could_be_better(const struct node *node, const NodeAlloc *node_alloc);
void explain_running(const struct cluster *cluster, const JobInfo *info, int64_t now, Explanation *explanation);
/* Says so if a job has several GPUs on a node, and some are MIG slices. */
void explain_mig_slices(const Job *job, Explanation *explanation);
