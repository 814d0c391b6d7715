#include "lib/sched/backfill/limited_place.h"

enum { MAX_TRIES = 4 };

/* Of the limits on each job. */
static struct breach check_alone(const struct window *window)
{
    const struct alloc *own = window->own;
    if (!own->assoc_policy)
        return (struct breach){0};
    VEC_EACH (limit, &own->assoc_policy->limits) {
        if (limit->counter != NO_COUNTER || limit->kind->measure == MEASURE_LEAST)
            continue;
        if (limit_is_broken_by(limit, limit_wanted_as_placed(limit, own, window->books->cluster)))
            return (struct breach){.found = true, .limit = limit};
    }
    return (struct breach){0};
}

static struct breach check_placement(const struct window *window)
{
    limit_uses_list(window->books->cluster, window->own, NULL);
    struct breach breach = check_alone(window);
    return breach.found ? breach : limit_counters_check(window);
}

/* How many of the `placed` GPUs that broke the limit it would allow. */
static uint32_t count_allowed(const struct window *window, const struct limit *limit, uint32_t placed)
{
    if (limit->counter == NO_COUNTER) {
        double wanted = limit_wanted_as_placed(limit, window->own, window->books->cluster);
        return (uint32_t)(placed * (limit->most + LIMIT_SLACK) / wanted);
    }
    uint32_t good = 0;
    uint32_t bad = placed;
    VEC_EACH (use, &window->own->limit_uses) {
        double each = use->amount / placed;
        while (use->limit == limit && bad - good > 1) {
            uint32_t probe = good + (bad - good) / 2;
            use->amount = each * probe;
            if (limit_counters_have_room(window, use))
                good = probe;
            else
                bad = probe;
        }
    }
    return good;
}

static uint64_t lowest_bits(uint64_t bits, uint32_t count)
{
    uint64_t rest = bits;
    while (rest && count--)
        rest &= rest - 1;
    return bits & ~rest;
}

/* Leaves the pool only the `kept` ones of its `typed` GPUs. A job that takes all of a node's loses the node instead. */
static void keep_only(struct pool *pool, uint64_t typed, uint64_t kept, bool takes_all)
{
    uint64_t excess = pool->gpus & typed & ~kept;
    if (excess && takes_all)
        *pool = (struct pool){0};
    pool->gpus &= ~excess;
}

/* Marks as many of the GPUs of the type that were just tried as the limit allows. They are known to suit the job. */
static void mark_allowed(const struct window *window, const struct limit *limit, uint32_t type, uint64_t *kept)
{
    const struct node *nodes = window->books->cluster->nodes.items;
    uint32_t placed = 0;
    VEC_EACH (part, &window->own->placement)
        placed += count_bits(part->pool.gpus & node_gpus_of_type(&nodes[part->node], type));
    uint32_t left = placed ? count_allowed(window, limit, placed) : 0;
    VEC_EACH (part, &window->own->placement) {
        kept[part->node] = lowest_bits(part->pool.gpus & node_gpus_of_type(&nodes[part->node], type), left);
        left -= count_bits(kept[part->node]);
    }
}

/* Leaves in the pools only as many GPUs of the type as the limit allows. */
static void limit_gpu_type(const struct window *window, const struct demand *demand, const struct limit *limit,
                           uint32_t type, struct pool *pools)
{
    const struct cluster *cluster = window->books->cluster;
    bool is_per_node = limit->kind->measure == MEASURE_PER_NODE;
    uint64_t *kept = xcalloc(cluster->nodes.count, sizeof(*kept));
    if (!is_per_node)
        mark_allowed(window, limit, type, kept);
    for (size_t node = 0; node < cluster->nodes.count; node++) {
        uint64_t typed = node_gpus_of_type(&cluster->nodes.items[node], type);
        if (is_per_node)
            kept[node] = lowest_bits(pools[node].gpus & typed, (uint32_t)limit->most);
        keep_only(&pools[node], typed, kept[node], request_takes_all_gpus(&demand->request, cluster));
    }
    free(kept);
}

static void keep_to_counted_nodes(const struct window *window, const struct limit *limit, struct pool *pools)
{
    size_t count = window->books->cluster->nodes.count;
    bool *counted = xcalloc(count, sizeof(bool));
    limit_counters_mark_nodes(window, limit, counted);
    for (size_t node = 0; node < count; node++)
        if (!counted[node])
            pools[node] = (struct pool){0};
    free(counted);
}

/* An amount of memory is less of a larger GPU, and so counts for less. Leaves in the pools only GPUs of which the job
 * would take less than it just has. False if there is none. */
static bool keep_to_larger_gpus(const struct window *window, const struct demand *demand, struct pool *pools)
{
    const struct cluster *cluster = window->books->cluster;
    uint64_t tried = 0;
    bool has_larger = false;
    VEC_EACH (part, &window->own->placement)
        tried = MAX(tried, pool_held_slices(&part->pool));
    for (size_t node = 0; node < cluster->nodes.count; node++) {
        for (uint32_t gpu = 0; gpu < cluster->nodes.items[node].gpu_count; gpu++) {
            if (request_part_of(&demand->request, &cluster->nodes.items[node].gpus[gpu]) < tried)
                has_larger = true;
            else
                pools[node].gpus &= ~BIT(gpu);
        }
    }
    return has_larger;
}

/* A demand and its candidates, as they are cut down. */
struct narrowing {
    const struct demand *demand;
    struct candidates candidates;
    /* Copies of those, made only when they have to change. */
    struct demand *own_demand;
    struct pool *own_pools;
    size_t sizes_left_out; /* of GPUs; there are only so many, so each earns another try */
};

static void narrowing_done(struct narrowing *narrowing)
{
    free(narrowing->own_demand);
    free(narrowing->own_pools);
}

static struct demand *own_demand(struct narrowing *narrowing)
{
    if (!narrowing->own_demand) {
        narrowing->own_demand = memcpy(xrealloc(NULL, sizeof(struct demand)), narrowing->demand, sizeof(struct demand));
        narrowing->demand = narrowing->own_demand;
    }
    return narrowing->own_demand;
}

static struct pool *own_pools(struct narrowing *narrowing)
{
    size_t size = narrowing->demand->cluster->nodes.count * sizeof(struct pool);
    if (!narrowing->own_pools) {
        narrowing->own_pools = memcpy(xrealloc(NULL, size), narrowing->candidates.pools, size);
        narrowing->candidates.pools = narrowing->own_pools;
    }
    return narrowing->own_pools;
}

/* False if the job cannot do without what the limit counts. `limit` is NULL for a licence. */
static bool narrow(struct narrowing *narrowing, const struct window *window, const struct limit *limit)
{
    if (narrowing->demand->request.wants_many_nodes) {
        own_demand(narrowing)->request.wants_many_nodes = false;
        return true;
    }
    if (!limit)
        return false;
    const char *type_name = text_after(limit->record->tres, "gres/gpu:");
    int type = type_name ? cluster_find_gpu_type(window->books->cluster, type_name) : -1;
    if (type > 0 && narrowing->demand->request.slices.type != (uint32_t)type) {
        limit_gpu_type(window, narrowing->demand, limit, (uint32_t)type, own_pools(narrowing));
        return true;
    }
    const struct request *request = &narrowing->demand->request;
    bool is_by_memory = request->slices.sharing == SHARING_PART && request->gpu_mem_mb && !request->exclusive;
    if (is_by_memory && (tres_counts_gpus(limit->record->tres) || streq(limit->record->tres, "billing"))) {
        narrowing->sizes_left_out++;
        return keep_to_larger_gpus(window, narrowing->demand, own_pools(narrowing));
    }
    if (limit_counts_nodes(limit) && limit->counter != NO_COUNTER) {
        keep_to_counted_nodes(window, limit, own_pools(narrowing));
        return true;
    }
    return false;
}

bool place_within_limits(const struct window *window, const struct demand *demand, struct candidates candidates,
                         struct breach *breach)
{
    SCOPED(narrowing, narrowing);
    narrowing = (struct narrowing){.demand = demand, .candidates = candidates};
    if (window->ignores_sleep)
        own_demand(&narrowing)->sleep = NULL;
    *breach = (struct breach){0};
    for (size_t tries = 0; tries < MAX_TRIES + narrowing.sizes_left_out; tries++) {
        if (!place_on_candidates(narrowing.demand, narrowing.candidates, &window->own->placement))
            break;
        struct breach latest = check_placement(window);
        if (!latest.found)
            return true;
        if (!breach->found)
            *breach = latest;
        if (!narrow(&narrowing, window, latest.limit))
            break;
    }
    placement_done(&window->own->placement);
    return false;
}
