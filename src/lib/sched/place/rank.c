#include "lib/sched/place/rank.h"

#include "lib/sched/place/choose.h"

enum { THOUSANDTH = WHOLE_GPU / 1000 };

/* What one GPU needs beside it: what jobs have asked for, and at least a core with its share of memory. */
static struct gpu_appetite appetite_on(const struct fit *fit)
{
    const struct node *node = fit->node;
    struct gpu_appetite learnt = fit->appetite ? *fit->appetite : (struct gpu_appetite){0};
    uint64_t core_mem_mb = node_usable_mem_mb(node) * node->cpus_per_core / node_usable_cpus(node);
    return (struct gpu_appetite){.cpus = MAX(learnt.cpus, node->cpus_per_core),
                                 .mem_mb = MAX(learnt.mem_mb, (double)core_mem_mb)};
}

/* The thousandths of a GPU that would be free, with too few CPUs or too little memory left to use them. */
static double count_stranded(struct gpu_appetite appetite, uint64_t slices, uint32_t cpus, uint64_t mem_mb)
{
    double served = cpus / appetite.cpus;
    if (appetite.mem_mb > 0)
        served = MIN(served, (double)mem_mb / appetite.mem_mb);
    return MAX(0, (double)slices / THOUSANDTH - served * 1000);
}

static void rank_stranding(const struct fit *fit, const struct choice *choice, uint32_t *keys)
{
    const struct pool *free = fit->free;
    struct gpu_appetite appetite = appetite_on(fit);
    uint64_t slices = pool_free_slices(free);
    uint64_t taken = (uint64_t)count_bits(choice->pool.gpus) * WHOLE_GPU;
    EACH_BIT (gpu, choice->gpus & ~choice->pool.gpus)
        taken += choice->pool.slices[gpu];
    double before = count_stranded(appetite, slices, free->cpu_count, free->mem_mb);
    double after = count_stranded(appetite, slices - taken, free->cpu_count - choice->pool.cpu_count,
                                  free->mem_mb - choice->pool.mem_mb);
    keys[RANK_STRANDED] = (uint32_t)MAX(0, after - before + 0.5);
}

static uint32_t thousandths(uint32_t slices)
{
    return (slices + THOUSANDTH / 2) / THOUSANDTH;
}

static void rank_slices(const struct fit *fit, const struct choice *choice, uint32_t *keys)
{
    const struct slice_want *want = &fit->request->slices;
    EACH_BIT (gpu, choice->gpus & ~choice->pool.gpus) {
        uint32_t free = fit->free->slices[gpu];
        if (want->shuns_company)
            keys[RANK_COMPANY] += (uint32_t)divide_up(WHOLE_GPU - free, THOUSANDTH);
        if (want->spread)
            continue;
        keys[RANK_NEWLY_SHARED] += free == WHOLE_GPU;
        keys[RANK_LEFT_ON_GPU] += thousandths(free - choice->pool.slices[gpu]);
    }
}

/* A set with no direct link comes after any that has one. Such sets are compared as they stand, and the others with the
 * best that their node could give, so that a faster kind of node is not always taken first. */
static void rank_links(const struct choice *choice, uint32_t *keys)
{
    uint32_t count = count_bits(choice->gpus), pairs = count * (count - 1) / 2;
    if (!choice->best_score)
        return;
    keys[RANK_UNLINKED] = choice->score < LINK_SCORE;
    keys[RANK_LINKS] = keys[RANK_UNLINKED] ? LINK_SCORE - choice->score * 16 / MAX(pairs, 1)
                                           : choice->best_score - MIN(choice->best_score, choice->score);
}

static void rank_leftovers(const struct fit *fit, const struct choice *choice, uint32_t *keys)
{
    const struct topology *topology = fit->node->topology;
    uint64_t before = pool_whole_gpus(fit->free, fit->node), after = before & ~(choice->gpus | choice->pool.gpus);
    keys[RANK_OPENS_NODE] = after && before == first_bits(topology->gpu_count);
    keys[RANK_FREE_GPUS] = count_bits(before);
    if (!topology->scores)
        return;
    uint32_t pairs = topology->has_pairs ? topology->whole_pairs[before] - topology->whole_pairs[after] : 0;
    keys[RANK_BREAKS_PAIRS] = pairs - MIN(pairs, count_bits(before ^ after) / 2);
    keys[RANK_GROUPS_LOST] = topology->whole_groups[before] - topology->whole_groups[after];
}

struct rank rank_of(const struct fit *fit, struct portion portion, struct portion even)
{
    bool uses_gpus = request_uses_gpus(fit->request),
         uneven = portion.tasks < even.tasks || portion.job_gpus < even.job_gpus;
    bool links_matter = fit->request->links.mode != LINKS_ANY &&
                        request_gpus_on_node(fit->request, MAX(even.tasks, portion.tasks)) + even.job_gpus > 1;
    struct rank rank = {{[RANK_WEIGHT] = fit->node->weight,
                         [RANK_WRONG_KIND] = uses_gpus ? uneven : fit->node->gpu_count > 0,
                         [RANK_LOAD] = fit->request->least_loaded ? NODE_MAX_CPUS - fit->free->cpu_count : 0,
                         [RANK_FREE_CPUS] = fit->free->cpu_count}};
    struct choice choice;
    if (!fit->node->gpu_count)
        return rank;
    if (fit_choose(fit, portion, &choice) != SHORT_OF_NOTHING) {
        rank.keys[RANK_WRONG_KIND] = true;
        rank.keys[RANK_UNLINKED] = links_matter;
        return rank;
    }
    rank_links(&choice, rank.keys);
    rank.keys[RANK_UNLINKED] |= links_matter && uneven;
    if (count_bits(choice.pool.gpus & choice.gpus) > 1 && choice.gpus & fit->node->mig_gpus) {
        rank.keys[RANK_UNLINKED] = true;
        rank.keys[RANK_MIG_SLICES] = count_bits(choice.gpus & fit->node->mig_gpus);
    }
    rank_stranding(fit, &choice, rank.keys);
    rank_slices(fit, &choice, rank.keys);
    rank_leftovers(fit, &choice, rank.keys);
    rank.keys[RANK_CROWDING] = uses_gpus ? 0 : choice.crowding_cpus;
    rank.keys[RANK_FAR_CORES] = choice.far_cpus;
    return rank;
}

int rank_compare(const struct rank *a, const struct rank *b)
{
    if (memcmp(a, b, sizeof(*a)) == 0) /* as for most pairs of nodes on a large cluster */
        return 0;
    for (size_t key = 0; key < RANK_KEYS; key++)
        if (a->keys[key] != b->keys[key])
            return COMPARE(a->keys[key], b->keys[key]);
    return 0;
}
