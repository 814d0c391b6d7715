#include "lib/sched/place/slices.h"

uint64_t fit_divisible_gpus(const struct fit *fit)
{
    const struct slice_want *want = &fit->request->slices;
    uint64_t gpus = fit_gpus_of_type(fit, want->type);
    if (want->sharing == SHARING_PART)
        return gpus & fit->node->divisible_gpus;
    return want->sharing == fit->node->sharing ? gpus : 0;
}

uint64_t fit_open_gpus(const struct fit *fit)
{
    uint64_t open = fit->free->gpus & fit_divisible_gpus(fit);
    if (fit->request->exclusive) /* it is given whole GPUs instead */
        return open & pool_whole_gpus(fit->free, fit->node);
    uint64_t shared = fit->node->shares_one_gpu ? pool_shared_gpus(fit->free, fit->node) : 0;
    return shared ? open & shared : open;
}

uint64_t fit_free_units(const struct fit *fit, uint32_t gpu)
{
    if (fit->request->slices.sharing == SHARING_PART)
        return fit->free->slices[gpu] >= request_part_of(fit->request, &fit->node->gpus[gpu]);
    return amount_in(fit->free->slices[gpu], fit->node->gpus[gpu].units);
}

static uint32_t slices_for(const struct fit *fit, uint32_t gpu, uint64_t units)
{
    if (fit->request->slices.sharing == SHARING_PART)
        return request_part_of(fit->request, &fit->node->gpus[gpu]);
    return billionths_of(units, fit->node->gpus[gpu].units);
}

/* Less is better. Filling a GPU that is already shared keeps the others whole, unless the job is to be spread. */
static uint64_t cost_of(const struct fit *fit, const struct cores *cores, uint64_t taken, uint32_t gpu, uint64_t wanted)
{
    enum { LOAD_STEPS = 1000000 }; /* coarser than the slices, whose rounding must not break a tie */
    const struct topology *topology = fit->node->topology;
    uint64_t free = fit_free_units(fit, gpu);
    uint64_t load = divide_up(WHOLE_GPU - fit->free->slices[gpu], WHOLE_GPU / LOAD_STEPS);
    uint64_t whole = pool_whole_gpus(fit->free, fit->node) & ~(taken | BIT(gpu));
    struct nearness nearness = {0};
    bool enough = !cores || cores_judge(cores, taken | BIT(gpu), &nearness);
    bool unfit = !enough || (fit->request->enforce_binding && nearness.far);
    uint64_t order = fit->request->slices.spread ? load : LOAD_STEPS - load;
    if (free < wanted) /* it will take several, so the roomiest */
        order = LOAD_STEPS + 1 + (WHOLE_GPU - free);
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
        if (fit_free_units(fit, (uint32_t)gpu) < least)
            continue;
        if (!cores && least == wanted) /* only whether it fits is asked */
            return (int)gpu;
        uint64_t cost = cost_of(fit, cores, taken, (uint32_t)gpu, wanted);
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
    uint64_t open = fit_open_gpus(fit);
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
        uint64_t units = apart ? piece : MIN(missing, fit_free_units(fit, (uint32_t)gpu) / piece * piece);
        taken[gpu] = slices_for(fit, (uint32_t)gpu, units);
        missing -= units;
        gpus |= BIT(gpu);
    }
    return gpus;
}
