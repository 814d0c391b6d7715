#include "lib/sched/place/slices.h"

/* A GPU that another job has whole cannot be shared. */
static uint64_t open_gpus(const struct fit *fit)
{
    const struct node *node = fit->node;
    uint64_t shared = first_bits(node->gpu_count);
    EACH_BIT (gpu, shared)
        shared &= fit->free->slices[gpu] < node->gpus[gpu].slices ? UINT64_MAX : ~BIT(gpu);
    uint64_t open = fit->free->gpus & fit_gpus_of_type(fit, fit->request->slices.type);
    return node->shares_one_gpu && shared ? open & shared : open;
}

/* Less is better. Filling a GPU that is already shared keeps the others whole, unless the site wants them spread. */
static uint64_t cost_of(const struct fit *fit, const struct cores *cores, uint64_t taken, uint32_t gpu, uint64_t wanted)
{
    const struct topology *topology = fit->node->topology;
    uint64_t free = fit->free->slices[gpu], all = fit->node->gpus[gpu].slices, load = (all - free) * UINT16_MAX / all;
    uint64_t whole = pool_whole_gpus(fit->free, fit->node) & ~(taken | BIT(gpu));
    struct nearness nearness = {0};
    bool enough = !cores || cores_judge(cores, taken | BIT(gpu), &nearness);
    bool unfit = !enough || (fit->request->enforce_binding && nearness.far);
    uint64_t order = fit->request->slices.spread ? load : UINT16_MAX - load;
    if (free < wanted) /* it will take several, so the roomiest */
        order = UINT16_MAX + 1 + (UINT32_MAX - free);
    return (uint64_t)unfit << 62 | order << 20 | (uint64_t)nearness.far << 8 |
           (topology->scores ? UINT8_MAX - topology->whole_groups[whole] : 0);
}

/* -1 if none has `least` free. */
static int best_gpu(const struct fit *fit, const struct cores *cores, uint64_t open, uint64_t taken, uint64_t least,
                    uint64_t wanted)
{
    int best = -1;
    uint64_t best_cost = UINT64_MAX;
    EACH_BIT (gpu, open) {
        uint64_t cost =
            fit->free->slices[gpu] >= least ? cost_of(fit, cores, taken, (uint32_t)gpu, wanted) : UINT64_MAX;
        if (cost < best_cost)
            best = (int)gpu;
        best_cost = MIN(best_cost, cost);
    }
    return best;
}

uint64_t fit_take_slices(const struct fit *fit, struct portion portion, const struct cores *cores, uint32_t *taken)
{
    const struct slice_want *want = &fit->request->slices;
    uint64_t missing = MAX(want->per_node, (uint64_t)want->per_task * portion.tasks), gpus = 0;
    uint64_t open = fit->node->sharing == want->sharing ? open_gpus(fit) : 0;
    bool apart = want->apart && want->per_task && !want->per_node;
    /* A task's slices stay on one GPU. */
    uint64_t piece = apart || want->split ? MAX(want->per_node ? 1 : want->per_task, 1) : missing;
    if (fit->node->shares_one_gpu && apart && portion.tasks > 1)
        return 0;
    if (fit->node->shares_one_gpu)
        piece = missing;
    while (missing) {
        int gpu = best_gpu(fit, cores, open & ~gpus, gpus, piece, apart ? piece : missing);
        if (gpu < 0)
            return 0;
        taken[gpu] = (uint32_t)(apart ? piece : MIN(missing, fit->free->slices[gpu] / piece * piece));
        missing -= taken[gpu];
        gpus |= BIT(gpu);
    }
    return gpus;
}
