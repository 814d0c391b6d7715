/* tenancy: on what terms a job has its nodes, as its options and its partition's keys settle that between them.
 *
 * The scheduler enforces those terms (sched/books/occupancy.h). A job keeps the ones that it started with. */
#pragma once

#include "lib/model/request_types.h"

/* By --exclusive with no value, or by --core-spec or --thread-spec. */
bool spec_wants_whole_nodes(const JobSpec *spec);
/* Sets all that says whether the request has whole nodes, and with whom it shares them. */
void request_add_tenancy(const struct partition *partition, const JobSpec *spec, struct request *request);

/* Notes in the record what the request comes to in that partition. */
void job_set_tenancy(Job *record, const struct partition *partition, const struct request *request);
/* Of a job that has started. `partition` is NULL if that has gone. */
struct tenancy job_tenancy(const Job *record, const struct partition *partition);

/* Slurm's words for a job's OverSubscribe and Exclusive. */
const char *job_oversubscribe_name(const Job *record, const JobSpec *spec);
const char *job_exclusive_name(const Job *record, const JobSpec *spec);

/* What MaxCPUsPerNode or MaxCPUsPerSocket comes to on the node: whole cores, unless threads are handed out. It is
 * UINT32_MAX for a `cap` of 0. */
static inline uint32_t cpu_cap_on(const struct node *node, enum cpu_unit unit, uint32_t cap)
{
    if (!cap)
        return UINT32_MAX;
    return unit == UNIT_THREAD ? cap : (uint32_t)divide_up(cap, node->cpus_per_core) * node->cpus_per_core;
}

/* How many of the node's CPUs the processes of a job that has all of it may use. */
uint32_t request_cpus_of_whole_node(const struct request *request, const struct node *node);

/* Whether other jobs may be using the job's GPU. */
static inline bool gpu_is_shared(const Gpu *gpu)
{
    return gpu->slices || gpu->unconsumed;
}

/* Whether the job has GPUs there, and no other job may have any part of them. */
bool node_alloc_owns_gpus(const NodeAlloc *node_alloc);
