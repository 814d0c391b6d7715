#include "lib/policy/assoc_policy.h"

#include "lib/model/record.h"
#include "lib/policy/admission.h"

/* An account that the user is not in is only a label, so that naming one cannot win a fresh share. NULL if the user has
 * none. */
static const Association *find_association(const struct policy *policy, const JobSpec *spec,
                                           const struct partition *partition)
{
    const char *user = text_or(spec->user, ROOT);
    const char *partition_name = partition ? partition->name : "";
    const Association *found = policy_association(policy, user, spec->account, partition_name);
    if (!found)
        found = policy_association(policy, user, "", partition_name);
    return found ? found : tree_find(&policy->tree, ROOT, user, "");
}

static const Association *add_association(struct policy *policy, const char *user)
{
    struct tree *tree = &policy->tree;
    Association *made = tree_add_association(tree, ROOT, user, "");
    made->implicit = true;
    policy->gained_user = true;
    if (!tree_person(tree, user))
        record_set_text(&tree_add_person(tree, user)->default_account, ROOT);
    return made;
}

static double scaled(const struct policy *policy, uint32_t value, uint32_t most, enum priority_flag unscaled)
{
    if (policy->cluster->settings.priority.flags & unscaled)
        return value;
    return most ? (double)value / most : 0;
}

static void set_factors(struct assoc_policy *assoc_policy)
{
    const struct policy *policy = assoc_policy->policy;
    const Association *ranked = tree_priority_source(&policy->tree, assoc_policy->member->record);
    const struct partition *partition = assoc_policy->partition;
    if (ranked)
        assoc_policy->assoc_factor =
            scaled(policy, ranked->priority, policy->max_assoc_priority, PRIORITY_NO_NORMAL_ASSOC);
    if (partition)
        assoc_policy->partition_factor =
            scaled(policy, partition->job_factor, policy->max_job_factor, PRIORITY_NO_NORMAL_PART);
    assoc_policy->qos_factor =
        scaled(policy, assoc_policy->qos->priority, policy->max_qos_priority, PRIORITY_NO_NORMAL_QOS);
}

/* The partition's QOS has the first say, unless OverPartQOS is set on either. */
static uint32_t find_exempt_s(const struct assoc_policy *assoc_policy)
{
    const Qos *in_order[] = {assoc_policy->partition_qos, assoc_policy->qos};
    if (assoc_policy_has_flag(assoc_policy, QOS_OVER_PART_QOS)) {
        in_order[0] = assoc_policy->qos;
        in_order[1] = assoc_policy->partition_qos;
    }
    for (size_t i = 0; i < COUNT(in_order); i++)
        if (in_order[i] && in_order[i]->exemption_case)
            return in_order[i]->exempt_s;
    return assoc_policy->policy->cluster->settings.preemption.exempt_s;
}

static void set_preemption(struct assoc_policy *assoc_policy)
{
    const struct preemption *site = &assoc_policy->policy->cluster->settings.preemption;
    const struct partition *partition = assoc_policy->partition;
    const Qos *qos = assoc_policy->qos;
    assoc_policy->exempt_s = find_exempt_s(assoc_policy);
    if (!site->by_qos && !site->by_partition)
        return;

    if (site->by_qos && *qos->preempt_mode)
        preempt_mode_parse(qos->preempt_mode, &assoc_policy->preempt_mode);
    else if (site->by_qos)
        assoc_policy->preempt_mode = site->mode;
    else if (partition)
        assoc_policy->preempt_mode = partition->preempt_mode;

    if (site->by_qos && qos->grace_s)
        assoc_policy->grace_s = qos->grace_s;
    else if (partition)
        assoc_policy->grace_s = partition->grace_s;
    assoc_policy->preempts_any = site->by_partition || *qos->preempts;
}

static void set_limits(struct policy *policy, struct assoc_policy *assoc_policy)
{
    const Qos *own = assoc_policy->qos;
    const Qos *of_partition = assoc_policy->partition_qos;
    struct limit_subject subject = {
        .member = assoc_policy->member,
        .own_qos = own,
        .first_qos = own,
        .denies = assoc_policy_has_flag(assoc_policy, QOS_DENY_ON_LIMIT),
    };
    if (of_partition && of_partition != own) {
        bool own_first = own->flags & QOS_OVER_PART_QOS;
        subject.first_qos = own_first ? own : of_partition;
        subject.second_qos = own_first ? of_partition : own;
    }
    assoc_policy->limits = limits_gather(policy, &subject, &assoc_policy->arena);

    assoc_policy->max_minutes = UNLIMITED;
    assoc_policy->max_nodes = UNLIMITED;
    VEC_EACH (limit, &assoc_policy->limits) {
        if (limit->record->kind == LIMIT__KIND__JOB_WALL)
            assoc_policy->max_minutes = (uint32_t)MIN(limit->most, UNLIMITED);
        if (limit->kind->measure == MEASURE_AMOUNT && streq(limit->record->tres, "node"))
            assoc_policy->max_nodes = (uint32_t)MIN(limit->most, assoc_policy->max_nodes);
    }
}

static void set_meters(struct policy *policy, struct assoc_policy *assoc_policy)
{
    struct meters *meters = &assoc_policy->meters;
    size_t most = 2;
    for (const struct member *member = assoc_policy->member; member; member = member->parent)
        most++;
    meters->items = ARENA_NEW(&assoc_policy->arena, struct meter *, most);
    for (const struct member *member = assoc_policy->member; member; member = member->parent)
        meters->items[meters->count++] = member->meter;
    meters->items[meters->count++] = policy_qos_meter(policy, assoc_policy->qos);
    if (assoc_policy->partition_qos && assoc_policy->partition_qos != assoc_policy->qos)
        meters->items[meters->count++] = policy_qos_meter(policy, assoc_policy->partition_qos);
}

static struct assoc_policy *assoc_policy_new(struct policy *policy, struct member *member, const Qos *qos,
                                             const struct partition *partition)
{
    struct assoc_policy *assoc_policy = xcalloc(1, sizeof(*assoc_policy));
    *assoc_policy = (struct assoc_policy){
        .policy = policy,
        .member = member,
        .qos = qos,
        .partition_qos = partition ? tree_qos(&policy->tree, partition->qos) : NULL,
        .partition = partition,
        .reserves = !(qos->flags & QOS_NO_RESERVE),
    };
    set_factors(assoc_policy);
    set_preemption(assoc_policy);
    set_limits(policy, assoc_policy);
    set_meters(policy, assoc_policy);
    return assoc_policy;
}

static void assoc_policy_free(void *value)
{
    struct assoc_policy *assoc_policy = value;
    arena_done(&assoc_policy->arena);
    free(assoc_policy);
}

struct triple {
    uint64_t association, qos, partition;
};

static struct triple triple_of(const Association *association, const Qos *qos, const struct partition *partition)
{
    return (struct triple){.association = association->id, .qos = qos->id, .partition = (uintptr_t)partition};
}

static const Qos *find_qos(const struct policy *policy, const JobSpec *spec, const Association *association)
{
    SCOPED(buf, allowed);
    const Qos *qos = tree_qos(&policy->tree, policy_choose_qos(policy, spec, association, &allowed));
    return qos ? qos : tree_qos(&policy->tree, DEFAULT_QOS);
}

const struct assoc_policy *policy_find_assoc_policy(const struct policy *policy, const JobSpec *spec,
                                                    const struct partition *partition)
{
    const Association *association = find_association(policy, spec, partition);
    if (!association)
        return NULL;
    struct triple key = triple_of(association, find_qos(policy, spec, association), partition);
    return map_get(&policy->assoc_policies, &key, sizeof(key));
}

const struct assoc_policy *policy_assoc_policy(struct policy *policy, const JobSpec *spec,
                                               const struct partition *partition)
{
    const Association *association = find_association(policy, spec, partition);
    if (!association)
        association = add_association(policy, text_or(spec->user, ROOT));
    const Qos *qos = find_qos(policy, spec, association);
    struct triple key = triple_of(association, qos, partition);
    struct assoc_policy *assoc_policy = map_get(&policy->assoc_policies, &key, sizeof(key));
    if (!assoc_policy) {
        assoc_policy = assoc_policy_new(policy, policy_member(policy, association), qos, partition);
        map_put(&policy->assoc_policies, &key, sizeof(key), assoc_policy);
        policy->free_assoc_policy = assoc_policy_free;
        policy->has_new_points |= !assoc_policy->member->is_weighed && policy->cluster->settings.priority.fair_share;
    }
    return assoc_policy;
}

static uint32_t flags_of(const struct assoc_policy *assoc_policy)
{
    return assoc_policy->qos->flags | (assoc_policy->partition_qos ? assoc_policy->partition_qos->flags : 0);
}

/* Whether all that a job's shape, counters and charges follow from is the same. */
static bool binds_alike(const struct assoc_policy *a, const struct assoc_policy *b)
{
    return limits_are_equal(&a->limits, &b->limits) && flags_of(a) == flags_of(b) && a->reserves == b->reserves &&
           a->preempts_any == b->preempts_any && a->qos->usage_factor == b->qos->usage_factor &&
           a->meters.count == b->meters.count &&
           memcmp(a->meters.items, b->meters.items, a->meters.count * sizeof(struct meter *)) == 0;
}

/* False if it must be retired. */
static bool bring_up_to_date(struct policy *policy, struct assoc_policy *assoc_policy)
{
    const Qos *qos = tree_qos(&policy->tree, assoc_policy->qos->name);
    if (assoc_policy->member->is_retired || !qos || qos->id != assoc_policy->qos->id)
        return false;
    struct assoc_policy *fresh = assoc_policy_new(policy, assoc_policy->member, qos, assoc_policy->partition);
    bool is_alike = binds_alike(assoc_policy, fresh);
    if (is_alike) {
        /* Others point into its lists. */
        struct assoc_policy before = *assoc_policy;
        policy->has_new_points |= fresh->assoc_factor != before.assoc_factor ||
                                  fresh->qos_factor != before.qos_factor ||
                                  fresh->partition_factor != before.partition_factor;
        *assoc_policy = *fresh;
        assoc_policy->limits = before.limits;
        assoc_policy->meters = before.meters;
        assoc_policy->arena = before.arena;
    }
    assoc_policy_free(fresh);
    return is_alike;
}

static void gather(void *context, void *value)
{
    VEC_PUSH((struct assoc_policies *)context, value);
}

void policy_update(struct policy *policy, Accounts *accounts)
{
    struct assoc_policies all = {0};
    policy_take_accounts(policy, accounts);
    map_visit(&policy->assoc_policies, gather, &all);
    VEC_EACH (entry, &all) {
        struct assoc_policy *assoc_policy = *entry;
        if (bring_up_to_date(policy, assoc_policy))
            continue;
        struct triple key = triple_of(assoc_policy->member->record, assoc_policy->qos, assoc_policy->partition);
        map_take(&policy->assoc_policies, &key, sizeof(key));
        assoc_policy->is_retired = true;
        VEC_PUSH(&policy->retired_assoc_policies, assoc_policy);
    }
    VEC_FREE(&all);
}

bool assoc_policy_has_flag(const struct assoc_policy *assoc_policy, enum qos_flag flag)
{
    if (!assoc_policy)
        return false;
    const Qos *of_partition = assoc_policy->partition_qos;
    return (assoc_policy->qos->flags & flag) || (of_partition && (of_partition->flags & flag));
}

bool assoc_policy_preempts(const struct assoc_policy *assoc_policy, const struct assoc_policy *victim)
{
    if (!assoc_policy || !victim || !assoc_policy->preempts_any || victim->preempt_mode == PREEMPT_OFF)
        return false;
    if (assoc_policy->policy->cluster->settings.preemption.by_qos)
        return list_has(assoc_policy->qos->preempts, victim->qos->name);
    return victim->partition && assoc_policy->partition->tier > victim->partition->tier;
}

void policy_list_submission_counters(const struct assoc_policy *assoc_policy, struct numbers *counters)
{
    VEC_EACH (limit, &assoc_policy->limits)
        if (limit->kind->measure == MEASURE_SUBMITTED)
            VEC_PUSH(counters, limit->counter);
}

void policy_count_submitted(struct policy *policy, const struct numbers *counters, int change)
{
    VEC_EACH (counter, counters)
        policy->submitted.items[*counter] += (uint32_t)change;
}

const struct limit *policy_submission_limit(const struct policy *policy, const struct assoc_policy *assoc_policy,
                                            size_t more)
{
    VEC_EACH (limit, &assoc_policy->limits)
        if (limit->kind->measure == MEASURE_SUBMITTED &&
            (double)(policy->submitted.items[limit->counter] + more) > limit->most)
            return limit;
    return NULL;
}
