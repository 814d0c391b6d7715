/* threads: the CPUs that a job or a step holds, and those that it uses.
 *
 * The two differ under --threads-per-core and --hint, which leave some threads of each core idle. The idle ones are
 * held and charged for, but bring no memory and are not told to the job. A `limit` of 0 is no limit. */
#pragma once

#include "lib/model/cluster.h"

static inline uint32_t threads_used_per_core(const struct node *node, uint32_t limit)
{
    return limit ? MIN(limit, node->cpus_per_core) : node->cpus_per_core;
}

static inline uint64_t threads_usable(const struct node *node, uint32_t limit, uint64_t held)
{
    uint32_t used = threads_used_per_core(node, limit);
    return used < node->cpus_per_core ? divide_up(held, node->cpus_per_core) * used : held;
}

static inline uint64_t threads_held(const struct node *node, uint32_t limit, uint64_t usable)
{
    uint32_t used = threads_used_per_core(node, limit);
    return used < node->cpus_per_core ? divide_up(usable, used) * node->cpus_per_core : usable;
}
