/* Which limits bind a job. For each kind and resource, the first that is set counts: the partition's QOS, the job's
 * QOS, and then the associations from the user's up. Group limits of associations all count. */
#include <math.h>

#include "lib/policy/policy.h"

/* What sets some limits. */
struct source {
    Limit *const *limits;
    size_t count;
    bool of_qos;
    struct meter *meter;
    const char *owner;
};

static uint32_t counter_for(struct policy *policy, const Limit *limit, const char *whose)
{
    SCOPED(buf, key);
    buf_printf(&key, "%p %s", (const void *)limit, whose);
    uint32_t *counter = map_get(&policy->counters, key.data, key.size);
    if (counter)
        return *counter;
    counter = ARENA_NEW(&policy->arena, uint32_t, 1);
    *counter = (uint32_t)policy->submitted.count;
    VEC_PUSH(&policy->submitted, 0);
    map_put(&policy->counters, key.data, key.size, counter);
    return *counter;
}

/* `from_qos` is how many of the caps so far came from a QOS. */
static bool is_overridden(const struct assoc_policy *assoc_policy, const Limit *limit, bool of_qos, size_t from_qos)
{
    size_t rivals = !of_qos && limit_kinds[limit->kind].scope == SCOPE_GROUP ? from_qos : assoc_policy->limits.count;
    for (size_t i = 0; i < rivals; i++)
        if (assoc_policy->limits.items[i].record->kind == limit->kind &&
            streq(assoc_policy->limits.items[i].record->tres, limit->tres))
            return true;
    return false;
}

static void add_limit(struct policy *policy, struct assoc_policy *assoc_policy, const struct source *source,
                      const Limit *limit, const char *whose, bool overridden)
{
    const struct limit_kind *kind = &limit_kinds[limit->kind];
    bool past = kind->measure == MEASURE_SPENT || limit->kind == LIMIT__KIND__GROUP_WALL;
    if (kind->measure == MEASURE_UNUSED || (overridden && kind->scope == SCOPE_JOB))
        return;
    VEC_PUSH(&assoc_policy->limits,
             (struct limit){kind, limit, overridden ? INFINITY : (double)limit->most,
                            kind->scope == SCOPE_JOB ? NO_COUNTER : counter_for(policy, limit, whose),
                            past ? meter_tally(source->meter, text_or(limit->tres, WALL)) : NULL,
                            limit_reason(&policy->arena, limit, source->of_qos),
                            limit_title(&policy->arena, limit->kind, source->of_qos), source->owner,
                            assoc_policy_has_flag(assoc_policy, QOS_DENY_ON_LIMIT)});
    if (limit->kind == LIMIT__KIND__JOB_WALL)
        assoc_policy->max_minutes = (uint32_t)MIN(limit->most, UNLIMITED);
    if (kind->measure == MEASURE_AMOUNT && streq(limit->tres, "node") && !overridden)
        assoc_policy->max_nodes = (uint32_t)MIN(limit->most, assoc_policy->max_nodes);
}

static void add_source(struct policy *policy, struct assoc_policy *assoc_policy, const struct source *source,
                       const char *user, size_t from_qos)
{
    const Association *own = assoc_policy->member->record;
    for (size_t i = 0; i < source->count; i++) {
        const Limit *limit = source->limits[i];
        if ((size_t)limit->kind >= LIMIT_KINDS)
            continue;
        enum limit_scope scope = limit_kinds[limit->kind].scope;
        const char *whose = scope == SCOPE_ACCOUNT ? own->account
                            : scope != SCOPE_USER  ? ""
                            : source->of_qos       ? user
                                                   : assoc_policy->member->meter->name.text;
        add_limit(policy, assoc_policy, source, limit, whose,
                  is_overridden(assoc_policy, limit, source->of_qos, from_qos));
    }
}

void limits_gather(struct policy *policy, struct assoc_policy *assoc_policy, const char *user)
{
    bool job_first = (assoc_policy->qos->flags & QOS_OVER_PART_QOS);
    const Qos *both[] = {job_first ? assoc_policy->qos : assoc_policy->partition_qos,
                         job_first ? assoc_policy->partition_qos : assoc_policy->qos};
    assoc_policy->max_minutes = assoc_policy->max_nodes = UNLIMITED;
    if (!policy->cluster->settings.enforce.limits)
        return;
    for (size_t i = 0; i < COUNT(both); i++)
        if (both[i] && (!i || both[0] != both[1]))
            add_source(policy, assoc_policy,
                       &(struct source){both[i]->limits, both[i]->n_limits, true,
                                        policy_meter(policy, meter_name(true, both[i]->id).text),
                                        arena_printf(&policy->arena, "QOS %s", both[i]->name)},
                       user, 0);
    size_t from_qos = assoc_policy->limits.count;
    for (const struct member *member = assoc_policy->member; member; member = member->parent) {
        SCOPED(buf, owner);
        association_describe(&owner, member->record);
        add_source(policy, assoc_policy,
                   &(struct source){member->record->limits, member->record->n_limits, false, member->meter,
                                    arena_strdup(&policy->arena, owner.data)},
                   user, from_qos);
    }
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

void limit_describe(struct buf *out, const struct limit *limit)
{
    buf_printf(out, "%s=%s%s", limit->title, limit->record->tres, *limit->record->tres ? "=" : "");
    limit_format_value(out, limit->record->kind, limit->record->tres, (double)limit->record->most);
    buf_printf(out, " of %s", limit->owner);
}
