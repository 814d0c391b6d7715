/* shape_size: the two ways in which shapes of one class differ, and bounds on them. */
#pragma once

#include "lib/base/vec.h"

/* A job that is no smaller in either way than one that cannot start cannot start either. */
struct shape_size {
    uint64_t time_s, mem_mb;
};

/* Whatever is at least as large as one of these in both ways is ruled out. Zeroed means that nothing is. */
struct size_bounds {
    struct shape_size *items; /* none of which rules out another */
    size_t count, capacity;
};

static inline bool shape_size_is_at_least(struct shape_size size, struct shape_size bound)
{
    return bound.time_s <= size.time_s && bound.mem_mb <= size.mem_mb;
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
