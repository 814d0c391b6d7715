#include "lib/policy/limits.h"

#include <math.h>

/* A QOS or an association that sets limits. */
struct source {
    Limit *const *limits;
    size_t count;
    bool is_qos;
    struct meter *meter;
    const char *owner;
};

struct gathering {
    struct policy *policy;
    struct arena *arena;
    const struct limit_subject *subject;
    struct limits found;
    size_t from_qos; /* how many of those came from a QOS; they are the first */
};

static uint32_t counter_for(struct policy *policy, const struct source *source, const Limit *limit, const char *whose)
{
    SCOPED(buf, key);
    buf_printf(&key, "%s %d %s %s", source->meter->name.text, limit->kind, limit->tres, whose);
    uint32_t *counter = map_get(&policy->counters, key.data, key.size);
    if (counter)
        return *counter;
    counter = ARENA_NEW(&policy->arena, uint32_t, 1);
    *counter = (uint32_t)policy->submitted.count;
    VEC_PUSH(&policy->submitted, 0);
    map_put(&policy->counters, key.data, key.size, counter);
    return *counter;
}

/* An association's group limit gives way only to a QOS. Any other limit gives way to all that came before it. */

static bool is_overridden(const struct gathering *gathering, const struct source *source, const Limit *limit)
{
    size_t rivals = gathering->found.count;
    if (!source->is_qos && limit_kinds[limit->kind].scope == SCOPE_GROUP)
        rivals = gathering->from_qos;

    for (size_t i = 0; i < rivals; i++) {
        const Limit *rival = gathering->found.items[i].record;
        if (rival->kind == limit->kind && streq(rival->tres, limit->tres))
            return true;
    }
    return false;
}

/* Names the set of jobs that a limit adds up, among all the jobs that the limit covers. */
static const char *whose_jobs(const struct member *member, const struct source *source, enum limit_scope scope)
{
    if (scope == SCOPE_ACCOUNT)
        return member->record->account;
    if (scope == SCOPE_USER)
        return source->is_qos ? member->record->user : member->meter->name.text;
    return "";
}

/* The LimitFactor of the job's QOS scales the amounts that its associations allow. */
static double factor_for(const struct gathering *gathering, const struct source *source, const Limit *limit)
{
    const Qos *qos = gathering->subject->own_qos;
    enum limit_measure measure = limit_kinds[limit->kind].measure;
    bool is_amount = measure == MEASURE_AMOUNT || measure == MEASURE_PER_NODE;
    return is_amount && !source->is_qos && qos->scaling_case ? qos->limit_factor : 1;
}

static const Limit *copy_record(struct arena *arena, const Limit *record, double factor)
{
    Limit *copy = ARENA_NEW(arena, Limit, 1);
    limit__init(copy);
    copy->kind = record->kind;
    copy->tres = arena_strdup(arena, record->tres);
    copy->most = (uint64_t)MIN((double)record->most * factor, (double)INT64_MAX);
    return copy;
}

static void add_limit(struct gathering *gathering, const struct source *source, const Limit *record)
{
    struct policy *policy = gathering->policy;
    const struct limit_kind *kind = &limit_kinds[record->kind];
    bool overridden = is_overridden(gathering, source, record);
    if (kind->measure == MEASURE_UNUSED || (overridden && kind->scope == SCOPE_JOB))
        return;

    record = copy_record(gathering->arena, record, factor_for(gathering, source, record));
    struct limit limit = {
        .kind = kind,
        .record = record,
        .most = overridden ? INFINITY : (double)record->most,
        .counter = NO_COUNTER,
        .reason = limit_reason(gathering->arena, record, source->is_qos),
        .title = limit_title(record->kind, source->is_qos),
        .owner = source->owner,
        .denies = gathering->subject->denies,
    };
    if (kind->scope != SCOPE_JOB)
        limit.counter =
            counter_for(policy, source, record, whose_jobs(gathering->subject->member, source, kind->scope));
    if (kind->measure == MEASURE_SPENT || record->kind == LIMIT__KIND__GROUP_WALL)
        limit.spent = meter_tally(source->meter, text_or(record->tres, WALL));
    VEC_PUSH(&gathering->found, limit);
}

static void add_source(struct gathering *gathering, const struct source *source)
{
    for (size_t i = 0; i < source->count; i++)
        if ((size_t)source->limits[i]->kind < LIMIT_KINDS) /* a later release may have stored other kinds */
            add_limit(gathering, source, source->limits[i]);
}

static void add_qos(struct gathering *gathering, const Qos *qos)
{
    struct source source = {
        .limits = qos->limits,
        .count = qos->n_limits,
        .is_qos = true,
        .meter = policy_qos_meter(gathering->policy, qos),
        .owner = arena_printf(gathering->arena, "QOS %s", qos->name),
    };
    add_source(gathering, &source);
    gathering->from_qos = gathering->found.count;
}

static void add_association(struct gathering *gathering, const struct member *member)
{
    SCOPED(buf, owner);
    association_describe(&owner, member->record);
    struct source source = {
        .limits = member->record->limits,
        .count = member->record->n_limits,
        .meter = member->meter,
        .owner = arena_strdup(gathering->arena, owner.data),
    };
    add_source(gathering, &source);
}

struct limits limits_gather(struct policy *policy, const struct limit_subject *subject, struct arena *arena)
{
    if (!policy->cluster->settings.enforce.limits)
        return (struct limits){0};

    struct gathering gathering = {.policy = policy, .arena = arena, .subject = subject};
    add_qos(&gathering, subject->first_qos);
    if (subject->second_qos)
        add_qos(&gathering, subject->second_qos);
    for (const struct member *member = subject->member; member; member = member->parent)
        add_association(&gathering, member);

    struct limits limits = {.count = gathering.found.count};
    limits.items = arena_copy(arena, gathering.found.items, limits.count * sizeof(struct limit));
    VEC_FREE(&gathering.found);
    return limits;
}

static bool are_equal(const struct limit *a, const struct limit *b)
{
    return a->kind == b->kind && streq(a->record->tres, b->record->tres) && a->record->most == b->record->most &&
           a->most == b->most && a->counter == b->counter && a->spent == b->spent && streq(a->owner, b->owner) &&
           a->denies == b->denies;
}

bool limits_are_equal(const struct limits *a, const struct limits *b)
{
    for (size_t i = 0; a->count == b->count && i < a->count; i++)
        if (!are_equal(&a->items[i], &b->items[i]))
            return false;
    return a->count == b->count;
}

void limit_describe(struct buf *out, const struct limit *limit)
{
    buf_printf(out, "%s=%s%s", limit->title, limit->record->tres, *limit->record->tres ? "=" : "");
    limit_format_value(out, limit->record->kind, limit->record->tres, (double)limit->record->most);
    buf_printf(out, " of %s", limit->owner);
}
