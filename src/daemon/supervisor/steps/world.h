/* The step that a task sees: its ranks, its nodes and its MPI program.
 *
 * That is the step itself, unless one srun has a step in several components of a heterogeneous job. Then srun says how
 * they are joined. The streams, the binding and the reports go on using the step's own ranks. */
#pragma once

#include "lib/base/error.h"
#include "lib/wire/message.pb-c.h"

struct world {
    const Step *step;
    size_t node; /* this one's index in it */
};

/* Borrows from both. `told` may be NULL. It is the user's word, so this fails unless it agrees with the step. */
bool world_find(struct world *world, const World *told, const Step *step, size_t step_node, struct error *err);

static inline uint32_t world_rank(const struct world *world, size_t task)
{
    return world->step->node_allocs[world->node]->ranks[task];
}
