/* placement: the very CPUs, GPUs and memory that a job has, or would have, on each of its nodes. */
#pragma once

#include "lib/sched/place/pool.h"

/* A placement's part of one node. */
struct part {
    uint32_t node, tasks;
    uint64_t mem_mb; /* what the job may use; pool.mem_mb is 0 where the site keeps no count of memory */
    struct pool pool;
    uint64_t unconsumed_gpus; /* that the job may use, and keeps from no other */
    enum sharing sharing;     /* the unit in which it asked for the slices that it has */
};

struct placement {
    struct part *items; /* in node order */
    size_t count, capacity;
};

static inline void placement_done(struct placement *placement)
{
    VEC_FREE(placement);
}

/* Replaces the parts of `to` with copies of those of `from`. */
static inline void placement_assign(struct placement *to, const struct placement *from)
{
    if (to->capacity < from->count) /* parts are large, so it gets no room to spare */
        to->items = xrealloc(to->items, (to->capacity = from->count) * sizeof(struct part));
    for (to->count = 0; to->count < from->count; to->count++)
        to->items[to->count] = from->items[to->count];
}
