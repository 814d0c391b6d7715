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

static uint32_t gauge_for(struct policy *policy, const Limit *limit, const char *whose)
{
    SCOPED(buf, key);
    buf_printf(&key, "%p %s", (const void *)limit, whose);
    uint32_t *gauge = map_get(&policy->gauges, key.data, key.size);
    if (gauge)
        return *gauge;
    gauge = ARENA_NEW(&policy->arena, uint32_t, 1);
    *gauge = (uint32_t)policy->submitted.count;
    VEC_PUSH(&policy->submitted, 0);
    map_put(&policy->gauges, key.data, key.size, gauge);
    return *gauge;
}

/* `from_qos` is how many of the caps so far came from a QOS. */
static bool is_overridden(const struct standing *standing, const Limit *limit, bool of_qos, size_t from_qos)
{
    size_t rivals = !of_qos && limit_kinds[limit->kind].scope == SCOPE_GROUP ? from_qos : standing->caps.count;
    for (size_t i = 0; i < rivals; i++)
        if (standing->caps.items[i].limit->kind == limit->kind &&
            streq(standing->caps.items[i].limit->tres, limit->tres))
            return true;
    return false;
}

static void add_cap(struct policy *policy, struct standing *standing, const struct source *source, const Limit *limit,
                    const char *whose, bool overridden)
{
    const struct limit_kind *kind = &limit_kinds[limit->kind];
    bool past = kind->measure == MEASURE_SPENT || limit->kind == LIMIT__KIND__GROUP_WALL;
    if (kind->measure == MEASURE_UNUSED || (overridden && kind->scope == SCOPE_JOB))
        return;
    VEC_PUSH(&standing->caps, (struct cap){kind, limit, overridden ? INFINITY : (double)limit->most,
                                           kind->scope == SCOPE_JOB ? NO_GAUGE : gauge_for(policy, limit, whose),
                                           past ? meter_tally(source->meter, text_or(limit->tres, WALL)) : NULL,
                                           limit_reason(&policy->arena, limit, source->of_qos),
                                           limit_title(&policy->arena, limit->kind, source->of_qos), source->owner,
                                           standing_has_flag(standing, "DenyOnLimit")});
    if (limit->kind == LIMIT__KIND__JOB_WALL)
        standing->most_minutes = (uint32_t)MIN(limit->most, UNLIMITED);
    if (kind->measure == MEASURE_AMOUNT && streq(limit->tres, "node") && !overridden)
        standing->most_nodes = (uint32_t)MIN(limit->most, standing->most_nodes);
}

static void add_source(struct policy *policy, struct standing *standing, const struct source *source, const char *user,
                       size_t from_qos)
{
    const Association *own = standing->member->record;
    for (size_t i = 0; i < source->count; i++) {
        const Limit *limit = source->limits[i];
        if ((size_t)limit->kind >= LIMIT_KINDS)
            continue;
        enum limit_scope scope = limit_kinds[limit->kind].scope;
        const char *whose = scope == SCOPE_ACCOUNT ? own->account
                            : scope != SCOPE_USER  ? ""
                            : source->of_qos       ? user
                                                   : standing->member->meter->name.text;
        add_cap(policy, standing, source, limit, whose, is_overridden(standing, limit, source->of_qos, from_qos));
    }
}

void caps_gather(struct policy *policy, struct standing *standing, const char *user)
{
    bool job_first = list_has(standing->qos->flags, "OverPartQOS");
    const Qos *both[] = {job_first ? standing->qos : standing->partition_qos,
                         job_first ? standing->partition_qos : standing->qos};
    standing->most_minutes = standing->most_nodes = UNLIMITED;
    if (!policy->cluster->settings.enforce.limits)
        return;
    for (size_t i = 0; i < COUNT(both); i++)
        if (both[i] && (!i || both[0] != both[1]))
            add_source(policy, standing,
                       &(struct source){both[i]->limits, both[i]->n_limits, true,
                                        policy_meter(policy, meter_name(true, both[i]->id).text),
                                        arena_printf(&policy->arena, "QOS %s", both[i]->name)},
                       user, 0);
    size_t from_qos = standing->caps.count;
    for (const struct member *member = standing->member; member; member = member->parent) {
        SCOPED(buf, owner);
        association_describe(&owner, member->record);
        add_source(policy, standing,
                   &(struct source){member->record->limits, member->record->n_limits, false, member->meter,
                                    arena_strdup(&policy->arena, owner.data)},
                   user, from_qos);
    }
}

void policy_list_submission_gauges(const struct standing *standing, struct numbers *gauges)
{
    VEC_EACH (cap, &standing->caps)
        if (cap->kind->measure == MEASURE_SUBMITTED)
            VEC_PUSH(gauges, cap->gauge);
}

void policy_count_submitted(struct policy *policy, const struct numbers *gauges, int change)
{
    VEC_EACH (gauge, gauges)
        policy->submitted.items[*gauge] += (uint32_t)change;
}

const struct cap *policy_submission_cap(const struct policy *policy, const struct standing *standing, size_t more)
{
    VEC_EACH (cap, &standing->caps)
        if (cap->kind->measure == MEASURE_SUBMITTED && (double)(policy->submitted.items[cap->gauge] + more) > cap->most)
            return cap;
    return NULL;
}

void cap_describe(struct buf *out, const struct cap *cap)
{
    buf_printf(out, "%s=%s%s", cap->title, cap->limit->tres, *cap->limit->tres ? "=" : "");
    limit_format_value(out, cap->limit->kind, cap->limit->tres, (double)cap->limit->most);
    buf_printf(out, " of %s", cap->owner);
}
