#include "lib/sched/place/pool.h"

void pool_add_cpu(struct pool *pool, uint32_t cpu)
{
    pool->cpu_count += !pool_has_cpu(pool, cpu);
    bits_add(pool->cpus, cpu);
}

static void recount(struct pool *pool)
{
    pool->cpu_count = bits_count(pool->cpus, CPU_WORDS);
}

void pool_fill(struct pool *pool, const struct node *node)
{
    *pool = (struct pool){.gpus = node_gpus_of_type(node, 0), .mem_mb = node_usable_mem_mb(node)};
    memcpy(pool->counted, node->counted, sizeof(pool->counted));
    for (uint32_t cpu = 0; cpu < node->cpus; cpu += 64)
        pool->cpus[cpu / 64] = first_bits(node->cpus - cpu);
    for (size_t i = 0; i < node->spec_cpu_count; i++)
        bits_drop(pool->cpus, node->spec_cpus[i]);
    for (uint32_t i = 0; i < node->gpu_count; i++)
        pool->slices[i] = WHOLE_GPU;
    recount(pool);
}

void pool_add(struct pool *pool, const struct pool *more)
{
    for (size_t i = 0; i < COUNT(pool->cpus); i++)
        pool->cpus[i] |= more->cpus[i];
    for (size_t i = 0; i < MAX_COUNTED_KINDS; i++)
        pool->counted[i] += more->counted[i];
    for (size_t i = 0; i < NODE_MAX_GPUS; i++)
        pool->slices[i] += more->slices[i];
    pool->gpus |= more->gpus;
    pool->mem_mb += more->mem_mb;
    recount(pool);
}

static inline void remove_some(struct pool *pool, const struct pool *less, size_t words, size_t gpus)
{
    for (size_t i = 0; i < words; i++)
        pool->cpus[i] &= ~less->cpus[i];
    for (size_t i = 0; i < MAX_COUNTED_KINDS; i++)
        pool->counted[i] -= MIN(pool->counted[i], less->counted[i]);
    for (size_t i = 0; i < gpus; i++)
        pool->slices[i] -= MIN(pool->slices[i], less->slices[i]);
    pool->gpus &= ~less->gpus;
    pool->mem_mb -= MIN(pool->mem_mb, less->mem_mb);
}

void pool_remove(struct pool *pool, const struct pool *less)
{
    remove_some(pool, less, CPU_WORDS, NODE_MAX_GPUS);
    recount(pool);
}

void pool_remove_on(const struct node *node, struct pool *pool, const struct pool *less)
{
    remove_some(pool, less, node->topology->words, node->gpu_count);
}

void pool_intersect_on(const struct node *node, struct pool *pool, const struct pool *other)
{
    size_t words = node->topology->words, gpus = node->gpu_count;
    for (size_t i = 0; i < words; i++)
        pool->cpus[i] &= other->cpus[i];
    for (size_t i = 0; i < MAX_COUNTED_KINDS; i++)
        pool->counted[i] = MIN(pool->counted[i], other->counted[i]);
    for (size_t i = 0; i < gpus; i++)
        pool->slices[i] = MIN(pool->slices[i], other->slices[i]);
    pool->gpus &= other->gpus;
    pool->mem_mb = MIN(pool->mem_mb, other->mem_mb);
}

void pool_recount_on(const struct node *node, struct pool *pool)
{
    pool->cpu_count = bits_count(pool->cpus, node->topology->words);
}

uint64_t pool_shared_gpus(const struct pool *pool, const struct node *node)
{
    uint64_t shared = 0;
    for (uint32_t gpu = 0; gpu < node->gpu_count; gpu++)
        shared |= (uint64_t)(pool->slices[gpu] < WHOLE_GPU) << gpu;
    return shared;
}

uint64_t pool_whole_gpus(const struct pool *pool, const struct node *node)
{
    return pool->gpus & ~pool_shared_gpus(pool, node);
}

uint64_t pool_free_slices(const struct pool *pool)
{
    uint64_t sum = 0;
    EACH_BIT (gpu, pool->gpus)
        sum += pool->slices[gpu];
    return sum;
}

uint64_t pool_held_slices(const struct pool *pool)
{
    uint64_t sum = (uint64_t)count_bits(pool->gpus) * WHOLE_GPU;
    for (size_t gpu = 0; gpu < NODE_MAX_GPUS; gpu++)
        sum += pool->slices[gpu];
    return sum;
}

bool pool_equals(const struct pool *a, const struct pool *b)
{
    return memcmp(a, b, offsetof(struct pool, cpu_count)) == 0;
}

bool pool_covers(const struct pool *pool, const struct pool *wanted, const struct node *node)
{
    struct pool there = *wanted;
    pool_intersect_on(node, &there, pool);
    for (uint32_t gpu = 0; gpu < node->gpu_count; gpu++)
        if (wanted->slices[gpu] && !(pool->gpus & BIT(gpu)))
            return false;
    return pool_equals(&there, wanted) && !(wanted->gpus & ~pool_whole_gpus(pool, node));
}

void pool_keep_to(struct pool *pool, const struct pool *part)
{
    for (size_t i = 0; i < COUNT(pool->cpus); i++)
        pool->cpus[i] &= part->cpus[i];
    pool->gpus &= part->gpus ? part->gpus : UINT64_MAX;
    recount(pool);
}
