#include "daemon/supervisor/steps/world.h"

#include "lib/model/request.h"

static bool counts_agree(const Step *step)
{
    size_t tasks = 0;
    for (size_t i = 0; i < step->n_node_allocs; i++) {
        const StepAlloc *part = step->node_allocs[i];
        tasks += part->n_ranks;
        for (size_t j = 0; j < part->n_ranks; j++)
            if (part->ranks[j] >= step->tasks)
                return false;
    }
    return tasks == step->tasks && tasks <= MAX_TASKS;
}

static bool is_same_part(const StepAlloc *told, const StepAlloc *own, uint32_t first_rank)
{
    if (!streq(told->node, own->node) || told->n_ranks != own->n_ranks)
        return false;
    for (size_t i = 0; i < own->n_ranks; i++)
        if (told->ranks[i] != own->ranks[i] + first_rank)
            return false;
    return true;
}

bool world_find(struct world *world, const World *told, const Step *step, size_t step_node, struct error *err)
{
    *world = (struct world){.step = step, .node = step_node};
    if (!told)
        return true;
    size_t node = (size_t)told->first_node + step_node;
    if (!told->step || node >= told->step->n_node_allocs || !counts_agree(told->step) ||
        !is_same_part(told->step->node_allocs[node], step->node_allocs[step_node], told->first_rank))
        return FAIL(err, "srun's account of the components does not agree with the step");
    /* The node's own number is that of the launch. srun's differs if the job has given nodes back since. */
    told->step->node_allocs[node]->node_index = step->node_allocs[step_node]->node_index;
    *world = (struct world){.step = told->step, .node = node};
    return true;
}
