/* What is free on one node, and how much of it a request needs. */
#pragma once

#include "model/request.h"

/* Some of a node's resources. Bit i of `cpus` is logical CPU i, and of `gpus` the node's i-th GPU. */
struct pool {
    uint64_t cpus[NODE_MOST_CPUS / 64];
    uint64_t gpus, mem_mb;
    uint64_t counted[MOST_COUNTED_KINDS];
    uint32_t cpu_count;
};

/* Everything on the node that jobs may have. */
void pool_fill(struct pool *pool, const struct node *node);
void pool_add(struct pool *pool, const struct pool *more);
/* Removes as much of `less` as is there. */
void pool_remove(struct pool *pool, const struct pool *less);
/* Keeps only what `other` has too. */
void pool_intersect(struct pool *pool, const struct pool *other);
void pool_add_cpu(struct pool *pool, uint32_t cpu);

static inline bool pool_has_cpu(const struct pool *pool, uint32_t cpu)
{
    return pool->cpus[cpu / 64] >> cpu % 64 & 1;
}

/* One node's part of a request. */
struct portion {
    uint32_t tasks;
    uint32_t job_gpus; /* its part of request.job_gpus */
};

enum shortage {
    SHORT_OF_NOTHING,
    SHORT_OF_LAYOUT,
    SHORT_OF_DISK,
    SHORT_OF_GPUS,
    SHORT_OF_COUNTED,
    SHORT_OF_CPUS,
    SHORT_OF_MEMORY
};

struct fit {
    const struct cluster *cluster;
    const struct request *request;
    const struct node *node;
    const struct pool *free;
};

/* The first thing that keeps the portion from fitting. */
enum shortage fit_check(const struct fit *fit, struct portion portion);
/* Chooses the very CPUs and GPUs for a portion that fits. */
void fit_choose(const struct fit *fit, struct portion portion, struct pool *chosen);
/* The memory that a portion is entitled to, whether or not the site keeps count of memory. */
uint64_t fit_memory_mb(const struct fit *fit, struct portion portion);
