/* The policy's life, and charging for use. */
#include "lib/policy/policy.h"

#include "lib/model/record.h"

/* With nothing configured, a CPU counts for so little that it only breaks ties. */
#define CPU_IN_GPUS 0.001

struct policy *policy_new(Accounts *accounts)
{
    struct policy *policy = xcalloc(1, sizeof(*policy));
    tree_index(&policy->tree, accounts);
    return policy;
}

static void assoc_policy_free(void *assoc_policy)
{
    VEC_FREE(&((struct assoc_policy *)assoc_policy)->limits);
    free(assoc_policy);
}

static void member_free(void *member)
{
    VEC_FREE(&((struct member *)member)->children);
    free(member);
}

static void forget(struct policy *policy)
{
    for (struct tres_list *totals = policy->partition_totals; totals && totals->items; totals++)
        tres_list_done(totals);
    policy->partition_totals = NULL;
    map_clear(&policy->assoc_policies, assoc_policy_free);
    map_clear(&policy->members, member_free);
    map_done(&policy->counters);
    VEC_FREE(&policy->in_order);
    VEC_FREE(&policy->submitted);
    tres_list_done(&policy->totals);
    arena_done(&policy->arena);
}

void policy_free(struct policy *policy)
{
    if (!policy)
        return;
    forget(policy);
    map_clear(&policy->meters, meter_free);
    VEC_FREE(&policy->dirty);
    record_free(policy->tree.record);
    tree_done(&policy->tree);
    free(policy);
}

static void add_totals(struct policy *policy)
{
    const struct cluster *cluster = policy->cluster;
    VEC_EACH (node, &cluster->nodes)
        tres_add_node(&policy->totals, cluster, node);
    policy->partition_totals = ARENA_NEW(&policy->arena, struct tres_list, cluster->partitions.count + 1);
    policy->max_job_factor = 0;
    VEC_EACH (partition, &cluster->partitions) {
        struct tres_list *totals = &policy->partition_totals[partition - cluster->partitions.items];
        tres_offer(totals, "node", 0);
        for (size_t i = 0; cluster->settings.priority.tres.count && i < partition->node_count; i++)
            tres_add_node(totals, cluster, &cluster->nodes.items[partition->nodes[i]]);
        tres_add_licenses(totals, cluster->settings.licenses);
        tres_add(totals, "billing", tres_bill(totals, cluster, partition));
        policy->max_job_factor = MAX(policy->max_job_factor, partition->job_factor);
    }
}

struct member *policy_member(struct policy *policy, const Association *association)
{
    struct member *member = map_get(&policy->members, &association->id, sizeof(association->id));
    if (member)
        return member;
    const Association *above = tree_parent(&policy->tree, association);
    member = xcalloc(1, sizeof(*member));
    *member = (struct member){association, above ? map_get(&policy->members, &above->id, sizeof(above->id)) : NULL,
                              policy_meter(policy, meter_name(false, association->id).text), .fair_share = 1};
    member->meter->half_life_s = 60.0 * policy->cluster->settings.priority.half_life_min;
    map_put(&policy->members, &association->id, sizeof(association->id), member);
    VEC_PUSH(&policy->in_order, member);
    return member;
}

void policy_reset(struct policy *policy, const struct cluster *cluster, Accounts *accounts)
{
    SCOPED(association_set, order);
    forget(policy);
    policy->cluster = cluster;
    if (accounts) {
        record_free(policy->tree.record);
        tree_index(&policy->tree, accounts);
    }
    add_totals(policy);
    policy->max_assoc_priority = policy->max_qos_priority = 0;
    tree_walk(&policy->tree, &order);
    VEC_EACH (association, &order) {
        policy_member(policy, *association);
        policy->max_assoc_priority = MAX(policy->max_assoc_priority, (*association)->priority);
    }
    for (size_t i = 0; i < policy->tree.record->n_qos; i++) {
        const Qos *qos = policy->tree.record->qos[i];
        policy->max_qos_priority = MAX(policy->max_qos_priority, qos->priority);
        policy_meter(policy, meter_name(true, qos->id).text)->half_life_s =
            (qos->flags & QOS_NO_DECAY) ? 0 : 60.0 * cluster->settings.priority.half_life_min;
    }
}

struct meter *policy_meter(struct policy *policy, const char *name)
{
    struct meter *meter = map_get_text(&policy->meters, name);
    if (!meter) {
        meter = xcalloc(1, sizeof(*meter));
        memcpy(meter->name.text, name, MIN(strlen(name), sizeof(meter->name.text) - 1));
        map_put_text(&policy->meters, name, meter);
    }
    return meter;
}

void policy_load_meter(struct policy *policy, const Meter *record)
{
    struct meter *meter = policy_meter(policy, record->name);
    meter->as_of = record->as_of;
    for (size_t i = 0; i < record->n_spent; i++)
        meter_tally(meter, record->spent[i]->what)->seconds = record->spent[i]->seconds;
}

static void touch(struct policy *policy, struct meter *meter)
{
    if (!meter->dirty)
        VEC_PUSH(&policy->dirty, meter);
    meter->dirty = true;
}

void policy_clear_meter(struct policy *policy, struct meter *meter, double now)
{
    meter_advance(meter, now);
    VEC_EACH (tally, &meter->tallies)
        (*tally)->seconds = 0;
    touch(policy, meter);
}

struct charge {
    const struct tres_list *used;
    double factor, billed, when;
    int sign;
};

static void change_rate(struct meter *meter, const char *what, double change, double since_s)
{
    struct tally *tally = meter_tally(meter, what);
    tally->rate = meter->jobs ? MAX(0, tally->rate + change) : 0;
    tally->seconds = MAX(0, tally->seconds + change * since_s);
}

static void charge_meter(struct policy *policy, struct meter *meter, const struct charge *charge)
{
    double overrun_s = charge->sign < 0 ? MAX(0, meter->as_of - charge->when) : 0;
    meter_advance(meter, charge->when);
    meter->jobs += (size_t)charge->sign;
    change_rate(meter, BILLED, charge->sign * charge->factor * charge->billed, overrun_s);
    change_rate(meter, WALL, charge->sign, overrun_s);
    VEC_EACH (tres, charge->used)
        change_rate(meter, tres->name, charge->sign * charge->factor * tres->count, overrun_s);
    touch(policy, meter);
}

static double billed_for(const struct policy *policy, const struct assoc_policy *assoc_policy,
                         const struct tres_list *used)
{
    const struct tres_list *totals = &policy->totals;
    double gpus = tres_get(totals, "gres/gpu"), slices = tres_get(totals, "gres/shard") + tres_get(totals, "gres/mps");
    if (!policy->cluster->settings.priority.by_gpu_time || gpus == 0 ||
        (assoc_policy->partition && assoc_policy->partition->billing.count))
        return tres_get(used, "billing");
    double parts = tres_get(used, "gres/shard") + tres_get(used, "gres/mps");
    return tres_get(used, "gres/gpu") + parts * gpus / MAX(slices, 1) + tres_get(used, "cpu") * CPU_IN_GPUS;
}

void policy_charge(struct policy *policy, const struct assoc_policy *assoc_policy, const struct tres_list *used,
                   int sign, double when)
{
    struct charge charge = {used, assoc_policy->qos->usage_factor, billed_for(policy, assoc_policy, used), when, sign};
    for (struct member *member = assoc_policy->member; member; member = member->parent)
        charge_meter(policy, member->meter, &charge);
    charge_meter(policy, policy_meter(policy, meter_name(true, assoc_policy->qos->id).text), &charge);
    if (assoc_policy->partition_qos && assoc_policy->partition_qos != assoc_policy->qos)
        charge_meter(policy, policy_meter(policy, meter_name(true, assoc_policy->partition_qos->id).text), &charge);
}
