#include "sched/pool.h"

void pool_add_cpu(struct pool *pool, uint32_t cpu)
{
    pool->cpu_count += !pool_has_cpu(pool, cpu);
    pool->cpus[cpu / 64] |= UINT64_C(1) << cpu % 64;
}

static void recount(struct pool *pool)
{
    pool->cpu_count = 0;
    for (size_t i = 0; i < COUNT(pool->cpus); i++)
        if (pool->cpus[i])
            pool->cpu_count += (uint32_t)__builtin_popcountll(pool->cpus[i]);
}

void pool_fill(struct pool *pool, const struct node *node)
{
    *pool = (struct pool){.gpus = node_gpus_of_type(node, 0), .mem_mb = node_usable_mem_mb(node)};
    memcpy(pool->counted, node->counted, sizeof(pool->counted));
    for (uint32_t cpu = 0; cpu < node->cpus; cpu += 64)
        pool->cpus[cpu / 64] = UINT64_MAX >> (64 - MIN(64, node->cpus - cpu));
    for (size_t i = 0; i < node->spec_cpu_count; i++)
        pool->cpus[node->spec_cpus[i] / 64] &= ~(UINT64_C(1) << node->spec_cpus[i] % 64);
    recount(pool);
}

void pool_add(struct pool *pool, const struct pool *more)
{
    for (size_t i = 0; i < COUNT(pool->cpus); i++)
        pool->cpus[i] |= more->cpus[i];
    for (size_t i = 0; i < MOST_COUNTED_KINDS; i++)
        pool->counted[i] += more->counted[i];
    pool->gpus |= more->gpus;
    pool->mem_mb += more->mem_mb;
    recount(pool);
}

void pool_remove(struct pool *pool, const struct pool *less)
{
    for (size_t i = 0; i < COUNT(pool->cpus); i++)
        pool->cpus[i] &= ~less->cpus[i];
    for (size_t i = 0; i < MOST_COUNTED_KINDS; i++)
        pool->counted[i] -= MIN(pool->counted[i], less->counted[i]);
    pool->gpus &= ~less->gpus;
    pool->mem_mb -= MIN(pool->mem_mb, less->mem_mb);
    recount(pool);
}

void pool_intersect(struct pool *pool, const struct pool *other)
{
    for (size_t i = 0; i < COUNT(pool->cpus); i++)
        pool->cpus[i] &= other->cpus[i];
    for (size_t i = 0; i < MOST_COUNTED_KINDS; i++)
        pool->counted[i] = MIN(pool->counted[i], other->counted[i]);
    pool->gpus &= other->gpus;
    pool->mem_mb = MIN(pool->mem_mb, other->mem_mb);
    recount(pool);
}
