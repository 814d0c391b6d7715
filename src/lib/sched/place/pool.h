/* pool: some of one node's resources, such as what is free there or what a job holds, and arithmetic on them. */
#pragma once

#include "lib/model/gpu_parts.h"
#include "lib/model/topology.h"

/* Bit i of `cpus` is logical CPU i, and of `gpus` the node's i-th GPU. A job with part of a
 * GPU takes slices, which are billionths of it, and leaves its bit alone. */
struct pool {
    uint64_t cpus[CPU_WORDS];
    uint64_t gpus, mem_mb;
    uint64_t counted[MAX_COUNTED_KINDS];
    uint32_t slices[NODE_MAX_GPUS];
    uint32_t cpu_count;
    uint32_t capped_cpus; /* in what is free for one job: how many count against its MaxCPUsPerNode already */
};

/* Everything on the node that jobs may have. */
void pool_fill(struct pool *pool, const struct node *node);
void pool_add(struct pool *pool, const struct pool *more);
/* Removes as much of `less` as is there. */
void pool_remove(struct pool *pool, const struct pool *less);
/* The next two are quick for leaving alone what the node does not have. The count of CPUs must be put right after. */
void pool_remove_on(const struct node *node, struct pool *pool, const struct pool *less);
/* Keeps only what `other` has too. */
void pool_intersect_on(const struct node *node, struct pool *pool, const struct pool *other);
void pool_recount_on(const struct node *node, struct pool *pool);
/* Keeps only the CPUs of `part`, and its GPUs if it has any. */
void pool_keep_to(struct pool *pool, const struct pool *part);
bool pool_covers(const struct pool *pool, const struct pool *wanted, const struct node *node);
bool pool_equals(const struct pool *a, const struct pool *b);
void pool_add_cpu(struct pool *pool, uint32_t cpu);

/* Of what is free: the GPUs of which some job has a part, and those that are there and of which none has. */
uint64_t pool_shared_gpus(const struct pool *pool, const struct node *node);
uint64_t pool_whole_gpus(const struct pool *pool, const struct node *node);

/* All the GPUs in billionths: of what is free, and of what a job holds. */
uint64_t pool_free_slices(const struct pool *pool);
uint64_t pool_held_slices(const struct pool *pool);

static inline bool pool_has_cpu(const struct pool *pool, uint32_t cpu)
{
    return bits_has(pool->cpus, cpu);
}
