/* shape_size: the three ways in which shapes of one class differ, and bounds on them. */
#pragma once

#include "lib/base/vec.h"

/* A job that is no smaller in any way than one that cannot start cannot start either. */
struct shape_size {
    uint64_t time_s, mem_mb;
    uint64_t gpu_part; /* the fraction of a GPU that it asks for, or else the megabytes of one; or 0 */
};

/* Whatever is at least as large as one of these in every way is ruled out. Zeroed means that nothing is. */
struct size_bounds {
    struct shape_size *items; /* none of which rules out another */
    size_t count, capacity;
};

static inline bool shape_size_is_at_least(struct shape_size size, struct shape_size bound)
{
    return bound.time_s <= size.time_s && bound.mem_mb <= size.mem_mb && bound.gpu_part <= size.gpu_part;
}

static inline struct shape_size shape_size_least(struct shape_size a, struct shape_size b)
{
    return (struct shape_size){
        .time_s = MIN(a.time_s, b.time_s), .mem_mb = MIN(a.mem_mb, b.mem_mb), .gpu_part = MIN(a.gpu_part, b.gpu_part)};
}

/* For questions to which a job's time makes no difference. */
static inline struct shape_size shape_size_timeless(struct shape_size size)
{
    size.time_s = 0;
    return size;
}

static inline bool size_bounds_rule_out(const struct size_bounds *bounds, struct shape_size size)
{
    for (size_t i = 0; i < bounds->count; i++)
        if (shape_size_is_at_least(size, bounds->items[i]))
            return true;
    return false;
}

static inline void size_bounds_add(struct size_bounds *bounds, struct shape_size size)
{
    if (size_bounds_rule_out(bounds, size))
        return;
    for (size_t i = bounds->count; i--;)
        if (shape_size_is_at_least(bounds->items[i], size))
            VEC_SWAP_OUT(bounds, i);
    VEC_PUSH(bounds, size);
}
