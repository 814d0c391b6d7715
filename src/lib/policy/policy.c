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

void policy_forget_retired(struct policy *policy)
{
    VEC_EACH (assoc_policy, &policy->retired_assoc_policies)
        policy->free_assoc_policy(*assoc_policy);
    VEC_EACH (member, &policy->retired_members)
        member_free(*member);
    VEC_EACH (accounts, &policy->retired_accounts)
        record_free(*accounts);
    VEC_FREE(&policy->retired_assoc_policies);
    VEC_FREE(&policy->retired_members);
    VEC_FREE(&policy->retired_accounts);
}

static void forget_totals(struct policy *policy)
{
    for (struct tres_list *totals = policy->partition_totals; totals && totals->items; totals++)
        tres_list_done(totals);
    free(policy->partition_totals);
    policy->partition_totals = NULL;
    tres_list_done(&policy->totals);
}

static void forget(struct policy *policy)
{
    policy_forget_retired(policy);
    forget_totals(policy);
    map_clear(&policy->assoc_policies, policy->free_assoc_policy);
    map_clear(&policy->members, member_free);
    map_done(&policy->counters);
    VEC_FREE(&policy->in_order);
    VEC_FREE(&policy->submitted);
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
    memset(policy->divided_gpus, 0, sizeof(policy->divided_gpus));
    VEC_EACH (node, &cluster->nodes) {
        tres_add_node(&policy->totals, cluster, node);
        for (uint32_t gpu = 0; gpu < node->gpu_count; gpu++)
            policy->divided_gpus[node->sharing] += node->gpus[gpu].units > 0;
    }
    policy->partition_totals = xcalloc(cluster->partitions.count + 1, sizeof(struct tres_list));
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

/* Puts the member last in order, under its parent. */
static void enter_member(struct policy *policy, struct member *member, const Association *association)
{
    const Association *above = tree_parent(&policy->tree, association);
    member->record = association;
    member->parent = above ? map_get(&policy->members, &above->id, sizeof(above->id)) : NULL;
    member->is_retired = false;
    VEC_PUSH(&policy->in_order, member);
}

struct member *policy_member(struct policy *policy, const Association *association)
{
    struct member *member = map_get(&policy->members, &association->id, sizeof(association->id));
    if (!member) {
        member = xcalloc(1, sizeof(*member));
        member->meter = policy_meter(policy, meter_name(false, association->id).text);
        member->fair_share = member->weighed_fair_share = 1;
        member->meter->half_life_s = 60.0 * policy->cluster->settings.priority.half_life_min;
        map_put(&policy->members, &association->id, sizeof(association->id), member);
    }
    if (!member->record || member->is_retired)
        enter_member(policy, member, association);
    return member;
}

static void renew_members(struct policy *policy)
{
    SCOPED(association_set, order);
    __typeof__(policy->in_order) before = policy->in_order;
    memset(&policy->in_order, 0, sizeof(policy->in_order));
    VEC_EACH (member, &before)
        (*member)->is_retired = true; /* until it is found again */

    policy->max_assoc_priority = 0;
    tree_walk(&policy->tree, &order);
    VEC_EACH (association, &order) {
        policy_member(policy, *association);
        policy->max_assoc_priority = MAX(policy->max_assoc_priority, (*association)->priority);
    }
    VEC_EACH (member, &before) {
        if ((*member)->is_retired) {
            map_take(&policy->members, &(*member)->record->id, sizeof((*member)->record->id));
            VEC_PUSH(&policy->retired_members, *member);
        }
    }
    VEC_FREE(&before);
}

void policy_take_accounts(struct policy *policy, Accounts *accounts)
{
    if (accounts) {
        VEC_PUSH(&policy->retired_accounts, policy->tree.record);
        tree_index(&policy->tree, accounts);
    } else {
        forget_totals(policy);
    }
    if (!policy->partition_totals)
        add_totals(policy);
    renew_members(policy);
    policy->max_qos_priority = 0;
    for (size_t i = 0; i < policy->tree.record->n_qos; i++) {
        const Qos *qos = policy->tree.record->qos[i];
        policy->max_qos_priority = MAX(policy->max_qos_priority, qos->priority);
        policy_qos_meter(policy, qos)->half_life_s =
            (qos->flags & QOS_NO_DECAY) ? 0 : 60.0 * policy->cluster->settings.priority.half_life_min;
    }
}

void policy_reset(struct policy *policy, const struct cluster *cluster, Accounts *accounts)
{
    forget(policy);
    policy->cluster = cluster;
    policy_take_accounts(policy, accounts);
    policy_forget_retired(policy);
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
