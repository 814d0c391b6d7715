#include "lib/policy/policy.h"

#include "lib/model/record.h"

struct policy *policy_new(Accounts *accounts)
{
    struct policy *policy = xcalloc(1, sizeof(*policy));
    tree_index(&policy->tree, accounts);
    return policy;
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
    map_done(&policy->assoc_policies);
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
    member->record = association;
    if (above)
        member->parent = map_get(&policy->members, &above->id, sizeof(above->id));
    member->meter = policy_meter(policy, meter_name(false, association->id).text);
    member->fair_share = 1;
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
        policy_qos_meter(policy, qos)->half_life_s =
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

struct meter *policy_qos_meter(struct policy *policy, const Qos *qos)
{
    return policy_meter(policy, meter_name(true, qos->id).text);
}

void policy_load_meter(struct policy *policy, const Meter *record)
{
    struct meter *meter = policy_meter(policy, record->name);
    meter->as_of = record->as_of;
    for (size_t i = 0; i < record->n_spent; i++)
        meter_tally(meter, record->spent[i]->what)->seconds = record->spent[i]->seconds;
}

void policy_mark_dirty(struct policy *policy, struct meter *meter)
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
    policy_mark_dirty(policy, meter);
}
