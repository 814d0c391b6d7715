#include "lib/sched/shape/shape_facts.h"

void shape_facts_done(struct shape_facts *facts)
{
    free(facts->relaxed);
}

static bool fits_reservation(const struct books_view *books, const struct shape_facts *facts)
{
    /* The demand has only the reservation's nodes, so placement reads no other pool. */
    struct pool *pools = xrealloc(NULL, books->cluster->nodes.count * sizeof(*pools));
    VEC_EACH (part, &facts->reservation->alloc.placement) {
        pools[part->node] = books->whole[part->node];
        pool_keep_to(&pools[part->node], &part->pool);
    }
    bool fits = place(&facts->demand, pools, NULL, NULL);
    free(pools);
    return fits;
}

static bool check_reservation(const struct books_view *books, const struct shape_facts *facts, const JobSpec *spec,
                              struct error *err)
{
    const struct demand *demand = &facts->demand;
    if (!facts->reservation || reservation_lets_roam(facts->reservation) || fits_reservation(books, facts))
        return true;
    SCOPED(demand, anywhere);
    anywhere = (struct demand){.cluster = demand->cluster, .partition = demand->partition, .request = demand->request};
    if (!demand_find_nodes(&anywhere, spec, err))
        return false;
    /* A job that would not fit the partition either is refused later, in more useful words. */
    if (!place(&anywhere, books->whole, NULL, NULL))
        return true;
    return REFUSE(err, ERR_NODE_CONFIG_UNAVAILABLE,
                  "reservation %s has too little of partition %s; `scontrol show res` lists it",
                  facts->reservation->name, demand->partition->name);
}

/* A job that takes as many nodes as it can get takes no more than its limits allow. */
static void cap_nodes_by_limits(struct request *request, const struct assoc_policy *assoc_policy)
{
    if (!assoc_policy || !request->wants_many_nodes || request->min_nodes > assoc_policy->max_nodes)
        return;
    if (assoc_policy->max_nodes < (request->max_nodes ? request->max_nodes : UNLIMITED))
        request->max_nodes = assoc_policy->max_nodes;
}

/* A job that insists on links or near cores may not get round that by taking a GPU here and a GPU there. */
static void cap_nodes_if_insisting(const struct books_view *books, struct demand *demand)
{
    struct request *request = &demand->request;
    bool insists = request->links.mode == LINKS_REQUIRE || request->enforce_binding;
    if (!insists || request->max_nodes || request->wants_many_nodes)
        return;
    SCOPED(placement, fewest);
    struct demand easy = *demand;
    easy.request.links = (struct link_policy){0};
    easy.request.enforce_binding = false;
    if (books_place_on_whole(books, &easy, &fewest))
        request->max_nodes = (uint32_t)fewest.count;
}

static void relax(struct request *request)
{
    /* A job that requires links for ever, and holds out only for switches, still requires them afterwards. */
    if (request->links.mode == LINKS_REQUIRE && (request->links.patience_s || !request->max_switches))
        request->links = (struct link_policy){.mode = LINKS_PREFER};
    request->max_switches = 0;
    request->switch_wait_s = 0;
}

static void add_gpus(struct tres_list *list, const struct cluster *cluster, struct gpu_want want, uint64_t times)
{
    tres_add_named(list, "gres", "gpu", cluster->gpu_types.items[want.type], (double)(want.count * times));
}

/* GPUs are counted under a type only if the job names it. */
static void add_gres(struct tres_list *list, const struct demand *demand, const struct part *part)
{
    const struct request *request = &demand->request;
    uint64_t groups = divide_up(part->tasks, request->task_group);
    for (size_t i = 0; i < MAX_GPU_TYPES_ASKED; i++) {
        add_gpus(list, demand->cluster, request->node_gpus[i], 1);
        add_gpus(list, demand->cluster, request->group_types[i], groups);
    }
    if (!request->group_types[0].count)
        add_gpus(list, demand->cluster, request->group_gpus, groups);
    if (request->slices.sharing && request->slices.sharing != SHARING_PART)
        tres_add_named(list, "gres", sharing_name(request->slices.sharing), "",
                       (double)MAX(request->slices.per_node, (uint64_t)request->slices.per_task * part->tasks));
    for (size_t i = 0; i < MAX_COUNTED_KINDS && request->counted[i].kinds; i++) {
        const struct counted_want *want = &request->counted[i];
        const struct counted_kind *kind = &demand->cluster->counted_kinds.items[lowest_bit(want->kinds)];
        tres_add_named(list, "gres", kind->name, count_bits(want->kinds) == 1 ? kind->type : "",
                       (double)MAX(want->per_node, want->per_task * part->tasks));
    }
}

static uint64_t find_largest_gpu(const struct demand *demand)
{
    uint64_t largest_mb = 0;
    VEC_EACH (choice, &demand->choices) {
        const struct node *previous = NULL;
        VEC_EACH (index, &choice->nodes) {
            const struct node *node = demand_fit(demand, *index, NULL).node;
            EACH_BIT (
                gpu, node == previous ? 0 : node->divisible_gpus & node_gpus_of_type(node, demand->request.slices.type))
                largest_mb = MAX(largest_mb, node->gpus[gpu].bookable_mb);
            previous = node;
        }
    }
    return largest_mb;
}

double shape_facts_least_part(const struct shape_facts *facts)
{
    return (double)request_part_of(&facts->demand.request, &(struct gpu){.bookable_mb = facts->largest_gpu_mb}) /
           WHOLE_GPU;
}

static void list_tres(const struct shape_facts *facts, const struct placement *smallest, const JobSpec *spec,
                      struct tres_list *list)
{
    const struct demand *demand = &facts->demand;
    const struct request *request = &demand->request;
    uint64_t nodes = smallest->count;
    uint64_t tasks = 0;
    uint64_t mem_mb = 0;
    add_gpus(list, demand->cluster, request->job_gpus, 1);
    VEC_EACH (part, smallest) {
        tasks += part->tasks;
        mem_mb += part->mem_mb;
        add_gres(list, demand, part);
    }
    uint64_t gpus = (uint64_t)tres_get(list, "gres/gpu");
    uint64_t cpus = request->overcommit ? nodes : tasks * request->cpus_per_task;
    cpus = MAX(cpus, gpus * request->cpus_per_gpu);
    cpus = MAX(cpus, nodes * request->min_cpus);
    if (request->mem_basis == MEMORY_BASIS__PER_CPU)
        mem_mb = request->mem_mb * cpus;
    if (request->slices.sharing == SHARING_PART)
        tres_add_named(list, "gres", "gpu", demand->cluster->gpu_types.items[request->slices.type],
                       shape_facts_least_part(facts) * (double)nodes);
    tres_add(list, "cpu", (double)cpus);
    tres_add(list, "mem", (double)mem_mb);
    tres_add(list, "node", (double)nodes);
    tres_add_licenses(list, spec->licenses);
    tres_add(list, "billing", tres_bill(list, demand->cluster, demand->partition));
}

/* A job that names no time, or gives --time-min, gets as much as its limits allow. */
static void shorten_to_limits(struct shape_facts *facts, const JobSpec *spec, const struct tres_list *asked)
{
    if (!facts->assoc_policy || (spec->time_limit_min && !spec->time_min_min))
        return;
    uint32_t most = facts->assoc_policy->max_minutes;
    VEC_EACH (limit, &facts->assoc_policy->limits) {
        if (limit->record->kind != LIMIT__KIND__JOB_MINUTES)
            continue;
        double amount = tres_get(asked, limit->record->tres);
        if (amount > 0)
            most = (uint32_t)MIN(most, limit->most / amount);
    }
    if (most < MAX(spec->time_min_min, 1))
        return;
    facts->demand.request.time_limit_min = MIN(facts->demand.request.time_limit_min, most);
    if (facts->relaxed)
        facts->relaxed->request.time_limit_min = facts->demand.request.time_limit_min;
}

/* A limit that the job would break even if it were alone, or NULL. */
static const struct limit *find_barring_limit(const struct shape_facts *facts, const struct tres_list *asked)
{
    uint32_t minutes = facts->demand.request.time_limit_min;
    if (!facts->assoc_policy)
        return NULL;
    VEC_EACH (limit, &facts->assoc_policy->limits)
        if (limit_is_broken_by(limit, limit_wanted_as_asked(limit, facts->assoc_policy, asked, minutes)))
            return limit;
    return NULL;
}

static Reason find_bar(struct shape_facts *facts, const struct tres_list *asked)
{
    const struct request *request = &facts->demand.request;
    const struct partition *partition = facts->demand.partition;
    const struct assoc_policy *rules = facts->assoc_policy;
    size_t nodes = facts->smallest.nodes;
    if (!partition->max_cpus_per_node || !partition->max_cpus_per_socket)
        return REASON__PartitionConfig;
    if (request->time_limit_min > partition->max_time_min && !assoc_policy_has_flag(rules, QOS_PARTITION_TIME_LIMIT))
        return REASON__PartitionTimeLimit;
    if (nodes > partition->max_nodes && !assoc_policy_has_flag(rules, QOS_PARTITION_MAX_NODES))
        return REASON__PartitionNodeLimit;
    if (MAX(nodes, request->max_nodes) < partition->min_nodes && !assoc_policy_has_flag(rules, QOS_PARTITION_MIN_NODES))
        return REASON__PartitionNodeLimit;
    facts->barring_limit = find_barring_limit(facts, asked);
    if (facts->barring_limit)
        return REASON__OverLimit;
    if (partition->state == PARTITION_DOWN)
        return REASON__PartitionDown;
    if (partition->state == PARTITION_INACTIVE)
        return REASON__PartitionInactive;
    return REASON__None;
}

static void settle_demands(struct shape_facts *facts, const struct books_view *books)
{
    cap_nodes_by_limits(&facts->demand.request, facts->assoc_policy);
    struct demand relaxed = facts->demand;
    relax(&relaxed.request);
    cap_nodes_if_insisting(books, &relaxed);
    cap_nodes_if_insisting(books, &facts->demand);
    if (request_patience_s(&facts->demand.request) || facts->demand.request.links.mode == LINKS_REQUIRE)
        facts->relaxed = memcpy(xrealloc(NULL, sizeof(relaxed)), &relaxed, sizeof(relaxed));
}

static struct demand least_demand(const struct shape_facts *facts)
{
    struct demand least = *shape_facts_demand(facts, request_patience_s(&facts->demand.request) ? RELAXED : AS_ASKED);
    least.request.wants_many_nodes = false;
    return least;
}

bool shape_facts_place_smallest(const struct shape_facts *facts, const struct books_view *books,
                                struct placement *placement)
{
    struct demand least = least_demand(facts);
    return books_place_on_whole(books, &least, placement);
}

static struct footprint footprint_of(const struct placement *placement)
{
    struct footprint footprint = {
        .nodes = (uint32_t)placement->count,
        .first_tasks = placement->items->tasks,
        .first_cpus = placement->items->pool.cpu_count,
        .first_mem_mb = placement->items->mem_mb,
    };
    VEC_EACH (part, placement) {
        footprint.tasks += part->tasks;
        footprint.cpus += part->pool.cpu_count;
        footprint.mem_mb += part->pool.mem_mb;
        footprint.gpus += (double)pool_held_slices(&part->pool) / WHOLE_GPU;
        footprint.most_tasks = MAX(footprint.most_tasks, part->tasks);
    }
    return footprint;
}

/* A job that is too large only for MaxCPUsPerNode waits until that is raised, and is sized as if it had been. */
static bool lift_node_cap(struct shape_facts *facts)
{
    struct request *request = &facts->demand.request;
    if (!request->tenancy.max_node_cpus || request->exclusive)
        return false;

    request->tenancy.max_node_cpus = 0;
    if (facts->relaxed)
        facts->relaxed->request.tenancy.max_node_cpus = 0;
    return true;
}

bool shape_facts_complete(struct shape_facts *facts, const struct books_view *books, const JobSpec *spec,
                          infeasible_explainer *explainer, struct tres_list *asked, struct error *err)
{
    SCOPED(placement, smallest);
    if (!check_reservation(books, facts, spec, err))
        return false;
    settle_demands(facts, books);
    bool fits = shape_facts_place_smallest(facts, books, &smallest);
    bool is_over_cap = !fits && lift_node_cap(facts);
    if (!fits && !(is_over_cap && shape_facts_place_smallest(facts, books, &smallest))) {
        struct demand least = least_demand(facts);
        return explainer ? explainer(&least, books->whole, spec, err) : FAIL_CODE(err, ERR_NODE_CONFIG_UNAVAILABLE);
    }

    facts->smallest = footprint_of(&smallest);
    if (facts->demand.request.slices.sharing == SHARING_PART && facts->demand.request.gpu_mem_mb)
        facts->largest_gpu_mb = find_largest_gpu(&facts->demand);
    list_tres(facts, &smallest, spec, asked);
    shorten_to_limits(facts, spec, asked);
    if (facts->priority_factors.assoc_policy)
        facts->priority_factors =
            priority_factors_of(facts->assoc_policy, spec, asked, facts->demand.request.time_limit_min);
    facts->bar = is_over_cap ? REASON__PartitionConfig : find_bar(facts, asked);
    return true;
}
