/* request_gpu_cpus: the part of request_build() in which a job's GPUs and its CPUs bear on each other's counts.
 *
 * A request is the same for all of a partition's nodes, so these go by the roomiest of those that have GPUs. */
#pragma once

#include "lib/model/request_types.h"

/* The sockets that --gpus-per-socket counts: those asked for, or more if the job's CPUs on a node need more. */
uint32_t request_count_sockets(const struct cluster *cluster, const struct partition *partition, const JobSpec *spec);
/* Where the count of nodes is open, a node takes no more tasks than its GPUs bring CPUs for, if the partition has
 * enough nodes for that. */
void request_keep_tasks_to_gpus(const struct cluster *cluster, const struct partition *partition,
                                struct request *request);
