#include "lib/sched/shape/shape_class.h"

#include <math.h>

#include "lib/sched/shape/request_key.h"

/* These two have no padding, since their bytes are keys. */

/* All that a search for room can see of a job, apart from its request and its limits. */
struct class_facts {
    const struct allowed_nodes *nodes; /* which also stands for the partition and the reservation */
    uint64_t
        preempting_qos; /* decides whom the job may displace, and so what it must keep clear of; its id + 1, or 0 */
    uint32_t relaxed_max_nodes; /* the one part of the relaxed request that does not follow from the other */
    uint32_t is_bookable;
};

struct lane_facts {
    const struct interned *shape_class, *amounts;
    const struct assoc_policy *assoc_policy;
    uint32_t uid, is_weighed;
};

void shape_groups_done(struct shape_groups *groups)
{
    intern_table_done(&groups->classes);
    intern_table_done(&groups->lanes);
    intern_table_done(&groups->amounts);
}

static uint64_t gpu_part_of(const struct request *request)
{
    if (request->slices.sharing != SHARING_PART)
        return 0;
    return request->slices.billionths ? request->slices.billionths : request->gpu_mem_mb;
}

struct shape_size shape_size_of(const struct request *request)
{
    bool takes_all_memory = request->mem_basis == MEMORY_BASIS__PER_NODE && !request->mem_mb;
    return (struct shape_size){
        .time_s = (uint64_t)request->time_limit_min * 60 - request->spare_s,
        .mem_mb = takes_all_memory ? UINT64_MAX - 1 : request->mem_mb,
        .gpu_part = gpu_part_of(request),
    };
}

void request_set_size(struct request *request, struct shape_size size)
{
    request->time_limit_min = (uint32_t)divide_up(size.time_s, 60);
    request->spare_s = (uint32_t)((uint64_t)request->time_limit_min * 60 - size.time_s);
    /* An amount of 0 has a meaning of its own, so it stays apart from the others. */
    if (request->mem_mb)
        request->mem_mb = size.mem_mb;
    if (request->slices.billionths)
        request->slices.billionths = (uint32_t)size.gpu_part;
    else if (request->slices.sharing == SHARING_PART)
        request->gpu_mem_mb = size.gpu_part;
}

void request_add_sizeless_key(struct buf *key, const struct request *request)
{
    struct request sizeless = *request;
    request_set_size(&sizeless, (struct shape_size){.time_s = 0, .mem_mb = 1, .gpu_part = 1});
    request_key_add(key, &sizeless);
}

static struct interned *get_class(struct shape_groups *groups, const struct shape_facts *facts)
{
    SCOPED(buf, key);
    const struct assoc_policy *assoc_policy = facts->assoc_policy;
    struct class_facts class_facts = {
        .nodes = facts->nodes,
        .preempting_qos = assoc_policy && assoc_policy->preempts_any ? (uint64_t)assoc_policy->qos->id + 1 : 0,
        .relaxed_max_nodes = shape_facts_demand(facts, RELAXED)->request.max_nodes,
        .is_bookable = assoc_policy && assoc_policy->reserves,
    };
    buf_add(&key, &class_facts, sizeof(class_facts));
    request_add_sizeless_key(&key, &facts->demand.request);
    return interned_get(&groups->classes, key.data, key.size);
}

static bool counts_part(const struct request *request, const struct tres *tres)
{
    return request->slices.sharing == SHARING_PART && tres_counts_gpus(tres->name);
}

static struct interned *get_amounts(struct shape_groups *groups, const struct shape_facts *facts,
                                    struct tres_list *asked)
{
    const struct request *request = &facts->demand.request;
    size_t count = 0;
    VEC_EACH (tres, asked) {
        if (request->mem_mb && streq(tres->name, "mem"))
            tres->count /= (double)request->mem_mb;
        if (counts_part(request, tres))
            tres->count = facts->smallest.nodes;
        if (!streq(tres->name, "billing"))
            asked->items[count++] = *tres;
    }
    return interned_get(&groups->amounts, asked->items, count * sizeof(struct tres));
}

struct membership shape_groups_join(struct shape_groups *groups, const struct shape_facts *facts,
                                    struct tres_list *asked)
{
    struct lane_facts lane = {
        .assoc_policy = facts->assoc_policy,
        .uid = facts->uid,
        .is_weighed = facts->priority_factors.assoc_policy != NULL,
    };
    struct membership membership;
    lane.shape_class = membership.shape_class = get_class(groups, facts);
    lane.amounts = membership.amounts = get_amounts(groups, facts, asked);
    membership.lane = interned_get(&groups->lanes, &lane, sizeof(lane));
    return membership;
}

struct membership shape_groups_join_het(struct shape_groups *groups, const struct membership *last,
                                        const struct membership *members, size_t count)
{
    SCOPED(buf, classes);
    SCOPED(buf, lanes);
    for (size_t i = 0; i <= count; i++) {
        const struct membership *member = i ? &members[i - 1] : last;
        buf_add(&classes, &member->shape_class, sizeof(struct interned *));
        buf_add(&lanes, &member->lane, sizeof(struct interned *));
    }
    return (struct membership){
        .shape_class = interned_get(&groups->classes, classes.data, classes.size),
        .lane = interned_get(&groups->lanes, lanes.data, lanes.size),
        .amounts = interned_get(&groups->amounts, last->amounts->bytes, last->amounts->size),
    };
}

void shape_groups_leave(struct shape_groups *groups, const struct membership *membership)
{
    interned_put(&groups->lanes, membership->lane);
    interned_put(&groups->amounts, membership->amounts);
    interned_put(&groups->classes, membership->shape_class);
}

void membership_list_tres(const struct membership *membership, const struct shape_facts *facts, struct tres_list *list)
{
    const struct demand *demand = &facts->demand;
    const struct interned *amounts = membership->amounts;
    list->count = amounts->size / sizeof(struct tres);
    list->capacity = list->count + 1;
    list->items = memcpy(xrealloc(NULL, list->capacity * sizeof(struct tres)), amounts->bytes, amounts->size);
    VEC_EACH (tres, list) {
        if (demand->request.mem_mb && streq(tres->name, "mem"))
            tres->count = round(tres->count * (double)demand->request.mem_mb);
        if (counts_part(&demand->request, tres))
            tres->count *= shape_facts_least_part(facts);
    }
    tres_add(list, "billing", tres_bill(list, demand->cluster, demand->partition));
}
