/* Making the shape for a spec, or finding that it is there already. */
#include "lib/policy/priority.h"
#include "lib/sched/internal.h"

static void shape_free(struct sched *sched, struct shape *shape)
{
    shape_leave_form(shape);
    scope_put(sched, shape->scope);
    placement_done(&shape->smallest);
    tres_list_done(&shape->asked);
    heap_done(&shape->tickets);
    buf_done(&shape->key);
    free(shape);
}

static Reason why_barred(struct shape *shape)
{
    const struct partition *partition = shape->demand.partition;
    size_t nodes = shape->smallest.count;
    if (shape->demand.request.time_limit_min > partition->max_time_min &&
        !assoc_policy_has_flag(shape->assoc_policy, QOS_PARTITION_TIME_LIMIT))
        return REASON__PartitionTimeLimit;
    if ((nodes > partition->max_nodes && !assoc_policy_has_flag(shape->assoc_policy, QOS_PARTITION_MAX_NODES)) ||
        (MAX(nodes, shape->demand.request.max_nodes) < partition->min_nodes &&
         !assoc_policy_has_flag(shape->assoc_policy, QOS_PARTITION_MIN_NODES)))
        return REASON__PartitionNodeLimit;
    if ((shape->limit = limit_counters_find_bar(shape)))
        return REASON__OverLimit;
    if (partition->state == PARTITION_DOWN)
        return REASON__PartitionDown;
    return partition->state == PARTITION_INACTIVE ? REASON__PartitionInactive : REASON__None;
}

static bool place_on_whole(struct sched *sched, const struct demand *demand, struct placement *placement)
{
    return place_in(demand, (struct room){sched->whole, NULL, stock_list_whole(sched, demand)}, placement);
}

/* A job that insists on links or near cores may not get round that by taking a GPU here and a GPU there. */
static void cap_nodes(struct sched *sched, struct demand *demand)
{
    struct request *request = &demand->request;
    struct demand free_to_spread = *demand;
    SCOPED(placement, fewest);
    free_to_spread.request.links = (struct link_policy){0};
    free_to_spread.request.enforce_binding = false;
    if ((request->links.mode == LINKS_REQUIRE || request->enforce_binding) && !request->max_nodes &&
        !request->wants_many_nodes && place_on_whole(sched, &free_to_spread, &fewest))
        request->max_nodes = (uint32_t)fewest.count;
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
    if (request->slices.sharing)
        tres_add_named(list, "gres", sharing_name(request->slices.sharing), "",
                       (double)MAX(request->slices.per_node, (uint64_t)request->slices.per_task * part->tasks));
    for (const struct counted_want *want = request->counted; want < request->counted + MAX_COUNTED_KINDS && want->kinds;
         want++) {
        const struct counted_kind *kind = &demand->cluster->counted_kinds.items[lowest_bit(want->kinds)];
        tres_add_named(list, "gres", kind->name, count_bits(want->kinds) == 1 ? kind->type : "",
                       (double)MAX(want->per_node, want->per_task * part->tasks));
    }
}

static void list_asked(struct shape *shape, const JobSpec *spec)
{
    const struct request *request = &shape->demand.request;
    struct tres_list *list = &shape->asked;
    uint64_t tasks = 0, mem_mb = 0, nodes = shape->smallest.count;
    add_gpus(list, shape->demand.cluster, request->job_gpus, 1);
    VEC_EACH (part, &shape->smallest) {
        tasks += part->tasks;
        mem_mb += part->mem_mb;
        add_gres(list, &shape->demand, part);
    }
    uint64_t cpus = request->overcommit ? nodes : tasks * request->cpus_per_task;
    cpus = MAX(cpus, MAX((uint64_t)tres_get(list, "gres/gpu") * request->cpus_per_gpu, nodes * request->min_cpus));
    tres_add(list, "cpu", (double)cpus);
    tres_add(list, "mem", (double)(request->mem_basis == MEMORY_BASIS__PER_CPU ? request->mem_mb * cpus : mem_mb));
    tres_add(list, "node", (double)nodes);
    tres_add_licenses(list, spec->licenses);
    tres_add(list, "billing", tres_bill(list, shape->demand.cluster, shape->demand.partition));
}

/* A job that names no time, or gives --time-min, gets as much as its limits allow. */
static void shorten(struct shape *shape, const JobSpec *spec)
{
    uint32_t *minutes = &shape->demand.request.time_limit_min, most = shape->assoc_policy->max_minutes;
    VEC_EACH (limit, &shape->assoc_policy->limits) {
        double amount = tres_get(&shape->asked, limit->record->tres);
        if (limit->record->kind == LIMIT__KIND__JOB_MINUTES && amount > 0)
            most = (uint32_t)MIN(most, limit->most / amount);
    }
    if ((!spec->time_limit_min || spec->time_min_min) && most >= MAX(spec->time_min_min, 1))
        shape->eased.request.time_limit_min = *minutes = MIN(*minutes, most);
}

/* Where the job would not fit the partition either, that is the more useful thing to say. */
static bool check_reserve(const struct sched *sched, const struct shape *shape, const JobSpec *spec, struct error *err)
{
    const struct sched_reservation *reserve = shape->reservation;
    if (!reserve || reserve_lets_roam(reserve))
        return true;
    VEC_EACH (part, &reserve->alloc.placement) {
        sched->view[part->node] = sched->whole[part->node];
        pool_keep_to(&sched->view[part->node], &part->pool);
    }
    if (place(&shape->demand, sched->view, NULL, NULL))
        return true;
    SCOPED(demand, anywhere);
    anywhere = (struct demand){sched->cluster, shape->demand.partition, shape->demand.request};
    return demand_find_nodes(&anywhere, spec, err) &&
           (!place(&anywhere, sched->whole, NULL, NULL) ||
            REFUSE(err, ERR_NODE_CONFIG_UNAVAILABLE,
                   "reservation %s has too little of partition %s; `scontrol show res` lists it", reserve->name,
                   shape->demand.partition->name));
}

static bool shape_prepare(struct sched *sched, struct shape *shape, const JobSpec *spec, struct error *err)
{
    struct request *request = &shape->demand.request;
    if (!shape_take_scope(sched, shape, spec, err) || !check_reserve(sched, shape, spec, err))
        return false;
    if (shape->assoc_policy && request->wants_many_nodes && request->min_nodes <= shape->assoc_policy->max_nodes &&
        shape->assoc_policy->max_nodes < (request->max_nodes ? request->max_nodes : UNLIMITED))
        request->max_nodes = shape->assoc_policy->max_nodes;
    shape->eased = shape->demand;
    shape->eased.request.max_switches = shape->eased.request.switch_wait_s = 0;
    if (request->links.mode == LINKS_REQUIRE && (request->links.patience_s || !request->max_switches))
        shape->eased.request.links = (struct link_policy){LINKS_PREFER};
    cap_nodes(sched, &shape->eased);
    cap_nodes(sched, &shape->demand);

    struct demand modest = request_patience_s(request) ? shape->eased : shape->demand;
    modest.request.wants_many_nodes = false;
    if (!place_on_whole(sched, &modest, &shape->smallest))
        return sched->explain_infeasible ? sched->explain_infeasible(&modest, sched->whole, spec, err)
                                         : FAIL_CODE(err, ERR_NODE_CONFIG_UNAVAILABLE);
    list_asked(shape, spec);
    VEC_TRIM(&shape->smallest);
    VEC_TRIM(&shape->asked);
    if (shape->assoc_policy)
        shorten(shape, spec);
    if (shape->priority_factors.assoc_policy)
        shape->priority_factors =
            priority_factors_of(shape->assoc_policy, spec, &shape->asked, request->time_limit_min);
    shape->barred = why_barred(shape);
    shape_take_form(sched, shape);
    return true;
}

static void make_key(struct shape *shape, const JobSpec *spec)
{
    const char *texts[] = {shape->demand.partition->name,
                           spec->constraint,
                           spec->prefer,
                           spec->nodelist,
                           spec->exclude,
                           spec->reservation};
    const int64_t rules[] = {(intptr_t)shape->assoc_policy, !spec->time_limit_min,
                             shape->priority_factors.assoc_policy ? (int64_t)spec->site_factor - spec->nice
                                                                  : INT64_MIN};
    SCOPED(buf, key);
    key_add_request(&key, &shape->demand.request);
    buf_add(&key, rules, sizeof(rules));
    for (size_t i = 0; i < COUNT(texts); i++)
        buf_add(&key, texts[i], strlen(texts[i]) + 1);
    buf_add(&shape->key, key.data, key.size); /* with no room to spare */
}

struct shape *sched_get_shape(struct sched *sched, const struct partition *partition, const JobSpec *spec,
                              struct error *err)
{
    return sched_get_exact_shape(sched, partition, spec, UNLIMITED, err);
}

struct shape *sched_get_exact_shape(struct sched *sched, const struct partition *partition, const JobSpec *spec,
                                    uint32_t limit_s, struct error *err)
{
    struct shape *shape = xcalloc(1, sizeof(*shape));
    shape->demand = (struct demand){.cluster = sched->cluster, .partition = partition};
    if (!request_build(sched->cluster, partition, spec, &shape->demand.request, err)) {
        shape_free(sched, shape);
        return NULL;
    }
    shape->demand.request.spare_s = limit_s == UNLIMITED ? 0 : (60 - limit_s % 60) % 60;
    shape->reservation = sched_find_reservation(sched, spec->reservation);
    shape->assoc_policy = sched->policy ? policy_assoc_policy(sched->policy, spec, partition) : NULL;
    shape->priority_factors.assoc_policy =
        sched->cluster->settings.priority.multifactor && !spec->priority ? shape->assoc_policy : NULL;
    make_key(shape, spec);

    struct shape *known = map_get(&sched->shapes, shape->key.data, shape->key.size);
    if (known || !shape_prepare(sched, shape, spec, err)) {
        shape_free(sched, shape);
        shape = known;
    } else {
        map_put(&sched->shapes, shape->key.data, shape->key.size, shape);
    }
    if (shape)
        shape->users++;
    return shape;
}

void sched_put_shape(struct sched *sched, struct shape *shape)
{
    if (--shape->users)
        return;
    map_take(&sched->shapes, shape->key.data, shape->key.size);
    shape_free(sched, shape);
}

const struct partition *shape_partition(const struct shape *shape)
{
    return shape->demand.partition;
}

const struct request *shape_request(const struct shape *shape)
{
    return &shape->demand.request;
}

const struct demand *shape_demand(const struct shape *shape)
{
    return &shape->demand;
}

const struct demand *shape_relaxed_demand(const struct shape *shape)
{
    return &shape->eased;
}

const struct placement *shape_smallest(const struct shape *shape)
{
    return &shape->smallest;
}

const struct tres_list *shape_tres(const struct shape *shape)
{
    return &shape->asked;
}

const struct assoc_policy *shape_assoc_policy(const struct shape *shape)
{
    return shape->assoc_policy;
}

const struct sched_reservation *shape_reservation(const struct shape *shape)
{
    return shape->reservation;
}

const struct priority_factors *shape_priority_factors(const struct shape *shape)
{
    return shape->priority_factors.assoc_policy ? &shape->priority_factors : NULL;
}

Reason shape_bar(const struct shape *shape)
{
    return shape->barred;
}

const struct limit *shape_barring_limit(const struct shape *shape)
{
    return shape->barred == REASON__OverLimit ? shape->limit : NULL;
}
