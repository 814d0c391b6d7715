#include "lib/sched/books/limit_uses.h"

#include <math.h>

uint32_t counter_of_limit(const struct limit *limit)
{
    return 2 * limit->counter;
}

uint32_t counter_of_license(const struct cluster *cluster, const struct sched_reservation *reservation, size_t license)
{
    size_t row = reservation ? 1 + reservation->number : 0;
    return (uint32_t)(2 * (cluster->licenses.count * row + license + 1) + 1);
}

struct limit_use limit_use_of_license(const struct cluster *cluster, const struct alloc *alloc,
                                      struct license_want want)
{
    struct limit_use use = {
        .counter = counter_of_license(cluster, NULL, want.index),
        .amount = (double)want.count,
        .most = (double)(cluster->licenses.items[want.index].count - cluster->licenses.items[want.index].withheld),
    };
    if (!alloc->reservation || alloc->kind == ALLOC_RESERVED)
        return use;
    const struct license_want *reserved = alloc->reservation->alloc.licenses;
    for (size_t i = 0; i < MAX_LICENSE_KINDS && reserved[i].count; i++) {
        if (reserved[i].index == want.index) {
            use.counter = counter_of_license(cluster, alloc->reservation, want.index);
            use.most = (double)reserved[i].count;
            break;
        }
    }
    return use;
}

static struct limit_use limit_use_of_channels(const struct cluster *cluster, const struct alloc *alloc)
{
    uint64_t count = alloc->channels;
    if (alloc->nodes_per_channel && alloc->placement.count)
        count = divide_up(alloc->placement.count, alloc->nodes_per_channel);
    return (struct limit_use){
        .counter = COUNTER_OF_CHANNELS,
        .amount = (double)count,
        .most = cluster->settings.imex_channel_count - 1,
    };
}

/* A stored limit may call a detected GPU by its plainer name. */
static void list_limited(const struct alloc *alloc, const struct cluster *cluster, struct tres_list *list)
{
    SCOPED(arena, arena);
    alloc_list_tres(alloc, cluster, list);
    VEC_EACH (part, &alloc->placement) {
        const struct node *node = &cluster->nodes.items[part->node];
        bool has_part = part->sharing == SHARING_PART;
        EACH_BIT (index, has_part ? first_bits(node->gpu_count) : part->pool.gpus) {
            const struct gpu *gpu = &node->gpus[index];
            uint32_t former = gpu->found_types[FORMER_TYPE];
            if (gpu->type && former && former != gpu->type)
                tres_add(list, arena_printf(&arena, "gres/gpu:%s", cluster->gpu_types.items[former]),
                         has_part ? (double)part->pool.slices[index] / WHOLE_GPU : 1);
        }
    }
}

void limit_uses_list(const struct cluster *cluster, struct alloc *alloc, const struct tres_list *asked)
{
    alloc->limit_uses.count = 0;
    for (size_t i = 0; i < MAX_LICENSE_KINDS && alloc->licenses[i].count; i++)
        VEC_PUSH(&alloc->limit_uses, limit_use_of_license(cluster, alloc, alloc->licenses[i]));
    if (cluster->settings.imex && alloc->channels)
        VEC_PUSH(&alloc->limit_uses, limit_use_of_channels(cluster, alloc));
    if (!alloc->assoc_policy || !alloc->assoc_policy->limits.count)
        return;
    SCOPED(tres_list, placed);
    if (!asked)
        list_limited(alloc, cluster, &placed);
    VEC_EACH (limit, &alloc->assoc_policy->limits) {
        if (limit->counter == NO_COUNTER)
            continue;
        struct limit_use use = {
            .counter = counter_of_limit(limit),
            .amount = limit_amount(limit, alloc->assoc_policy, asked ? asked : &placed),
            .most = limit->most,
            .limit = limit,
        };
        if (use.amount > 0)
            VEC_PUSH(&alloc->limit_uses, use);
    }
}

/* Whether the limit counts the minutes that jobs have left to run, and not the jobs themselves. */
bool limit_counts_minutes(const struct limit *limit)
{
    return limit && (limit->spent || limit->kind->measure == MEASURE_MINUTES);
}

bool limit_counts_nodes(const struct limit *limit)
{
    return limit && limit->kind->measure == MEASURE_AMOUNT && streq(limit->record->tres, "node");
}

static bool has_part_of_gpu(const struct tres_list *tres)
{
    double gpus = tres_get(tres, "gres/gpu");
    return gpus != floor(gpus);
}

double limit_amount(const struct limit *limit, const struct assoc_policy *assoc_policy, const struct tres_list *tres)
{
    if (limit->kind->measure == MEASURE_SUBMITTED)
        return 0;
    if (!limit_names_tres(limit->record->kind))
        return 1;
    double amount = tres_get(tres, limit->record->tres);
    /* Billing counts in whole units, as it is shown. That of a part of a GPU might then be nothing. */
    if (streq(limit->record->tres, "billing") && !has_part_of_gpu(tres))
        amount = (double)(uint64_t)amount;
    return limit->spent ? amount * assoc_policy->qos->usage_factor : amount;
}

static double wanted_alone(const struct limit *limit, const struct assoc_policy *assoc_policy,
                           const struct tres_list *tres, double minutes)
{
    /* Without AccountingStorageEnforce=safe, a job may start while anything at all is left to spend. */
    if (limit->spent && !assoc_policy->policy->cluster->settings.enforce.safe)
        return 0;
    double amount = limit_amount(limit, assoc_policy, tres);
    if (limit->kind->measure == MEASURE_PER_NODE)
        return ceil(amount / MAX(1, tres_get(tres, "node")));
    bool is_timed = limit->kind->measure == MEASURE_WALL || limit->kind->measure >= MEASURE_MINUTES;
    return is_timed && amount > 0 ? amount * minutes : amount;
}

double limit_wanted_as_asked(const struct limit *limit, const struct assoc_policy *assoc_policy,
                             const struct tres_list *tres, uint32_t minutes)
{
    return wanted_alone(limit, assoc_policy, tres, minutes == UNLIMITED ? INFINITY : (double)minutes);
}

static double wanted_by_alloc(const struct limit *limit, const struct alloc *alloc, const struct cluster *cluster)
{
    SCOPED(tres_list, tres);
    double minutes = alloc->end == NEVER ? INFINITY : (double)(alloc->end - alloc->start) / 60;
    list_limited(alloc, cluster, &tres);
    return wanted_alone(limit, alloc->assoc_policy, &tres, minutes);
}

double limit_wanted_as_placed(const struct limit *limit, const struct alloc *alloc, const struct cluster *cluster)
{
    if (limit->kind->measure != MEASURE_PER_NODE)
        return MAX(0, wanted_by_alloc(limit, alloc, cluster));
    struct alloc on_one_node = *alloc;
    double most = 0;
    VEC_EACH (part, &alloc->placement) {
        on_one_node.placement = (struct placement){.items = part, .count = 1};
        double wanted = wanted_by_alloc(limit, &on_one_node, cluster);
        most = MAX(most, wanted);
    }
    return most;
}

bool limit_is_broken_by(const struct limit *limit, double wanted)
{
    if (limit->kind->measure == MEASURE_LEAST)
        return wanted < limit->most;
    return wanted > limit->most + LIMIT_SLACK;
}
