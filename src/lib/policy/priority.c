#include "lib/policy/priority.h"

#include "lib/model/record.h"

enum { AGE_STEPS = 100 };

static const struct priority_rules *rules_of(const struct assoc_policy *assoc_policy)
{
    return &assoc_policy->policy->cluster->settings.priority;
}

static int64_t age_step_s(const struct priority_rules *rules)
{
    return MAX(1, MIN((int64_t)rules->max_age_min * 60 / AGE_STEPS, (int64_t)rules->period_min * 60));
}

static double age_factor(const struct priority_rules *rules, int64_t since, int64_t now)
{
    if (!since)
        return 0;
    int64_t step = age_step_s(rules);
    int64_t age_s = (now / step - since / step) * step;
    if (age_s <= 0)
        return 0;
    return MIN(1, (double)age_s / MAX(1, 60.0 * rules->max_age_min));
}

uint32_t priority_seniority(const struct priority_rules *rules, int64_t since)
{
    return rules->age ? ~(uint32_t)(since / age_step_s(rules)) : 1;
}

int64_t priority_next_change(const struct priority_rules *rules, int64_t now)
{
    if (!rules->multifactor || (!rules->age && !rules->fair_share))
        return NEVER;
    int64_t step = rules->age ? age_step_s(rules) : MAX(1, (int64_t)rules->period_min * 60);
    return (now / step + 1) * step;
}

static double size_factor(const struct assoc_policy *assoc_policy, const struct tres_list *asked, uint32_t minutes)
{
    const struct priority_rules *rules = rules_of(assoc_policy);
    const struct tres_list *totals = &assoc_policy->policy->totals;
    double cpus = tres_get(asked, "cpu") / MAX(1, tres_get(totals, "cpu"));
    double nodes = tres_get(asked, "node") / MAX(1, tres_get(totals, "node"));
    double size = (rules->flags & PRIORITY_SMALL_RELATIVE_TO_TIME) ? cpus / MAX(1, minutes) : (cpus + nodes) / 2;
    return rules->favor_small ? MAX(0, 1 - size) : MIN(1, size);
}

static double tres_factor(const struct assoc_policy *assoc_policy, const struct tres_list *asked, const char *name)
{
    const struct policy *policy = assoc_policy->policy;
    double total =
        tres_get(&policy->partition_totals[assoc_policy->partition - policy->cluster->partitions.items], name);
    if (rules_of(assoc_policy)->flags & PRIORITY_NO_NORMAL_TRES)
        return tres_get(asked, name);
    return total > 0 ? tres_get(asked, name) / total : 0;
}

struct priority_factors priority_factors_of(const struct assoc_policy *assoc_policy, const JobSpec *spec,
                                            const struct tres_list *asked, uint32_t minutes)
{
    const struct priority_rules *rules = rules_of(assoc_policy);
    struct priority_factors priority_factors = {assoc_policy, size_factor(assoc_policy, asked, minutes)};
    priority_factors.points = priority_factors.size * rules->size + spec->site_factor - (double)spec->nice;
    for (size_t i = 0; i < rules->tres.count; i++)
        priority_factors.points +=
            rules->tres.items[i].count * tres_factor(assoc_policy, asked, rules->tres.items[i].name);
    return priority_factors;
}

double priority_owner_points(const struct assoc_policy *assoc_policy)
{
    const struct priority_rules *rules = rules_of(assoc_policy);
    return assoc_policy->assoc_factor * rules->assoc + assoc_policy->partition_factor * rules->partition +
           assoc_policy->qos_factor * rules->qos + assoc_policy->member->weighed_fair_share * rules->fair_share;
}

double priority_age_points(const struct priority_rules *rules, int64_t time)
{
    int64_t step = age_step_s(rules);
    return (double)(time - time % step) / MAX(1, 60.0 * rules->max_age_min) * rules->age;
}

uint32_t priority_sum(const struct priority_rules *rules, double points, int64_t since, int64_t now)
{
    return priority_of_points(points + age_factor(rules, since, now) * rules->age + PRIORITY_ROUNDING);
}

uint32_t priority_factors_priority(const struct priority_factors *priority_factors, int64_t since, int64_t now)
{
    const struct assoc_policy *owner = priority_factors->assoc_policy;
    return priority_sum(rules_of(owner), priority_factors->points + priority_owner_points(owner), since, now);
}

static void add_factor(JobPriority *priority, const char *name, double value, double weight)
{
    Factor *factor = record_new(&factor__descriptor);
    record_set_text(&factor->name, name);
    factor->value = value;
    factor->weight = weight;
    RECORD_APPEND(priority, factors, factor);
}

enum { PLAIN_TERMS = 6 };

static void add_terms(JobPriority *priority, const struct priority_rules *rules, const double values[PLAIN_TERMS])
{
    static const char *const names[PLAIN_TERMS] = {"age", "association", "fair share", "job size", "partition", "QOS"};
    const uint32_t weights[PLAIN_TERMS] = {rules->age,  rules->assoc,     rules->fair_share,
                                           rules->size, rules->partition, rules->qos};
    for (size_t i = 0; i < PLAIN_TERMS; i++)
        if (weights[i])
            add_factor(priority, names[i], values[i], weights[i]);
}

void priority_list_weights(const struct priority_rules *rules, Factor ***weights, size_t *count)
{
    JobPriority holder = JOB_PRIORITY__INIT;
    add_terms(&holder, rules, (double[PLAIN_TERMS]){0});
    for (size_t i = 0; i < rules->tres.count; i++)
        add_factor(&holder, rules->tres.items[i].name, 0, rules->tres.items[i].count);
    *weights = holder.factors;
    *count = holder.n_factors;
}

void priority_factors_list(const struct priority_factors *priority_factors, const struct tres_list *asked,
                           int64_t since, int64_t now, JobPriority *priority)
{
    const struct assoc_policy *assoc_policy = priority_factors->assoc_policy;
    const struct priority_rules *rules = rules_of(assoc_policy);
    add_terms(priority, rules,
              (double[]){age_factor(rules, since, now), assoc_policy->assoc_factor,
                         assoc_policy->member->weighed_fair_share, priority_factors->size,
                         assoc_policy->partition_factor, assoc_policy->qos_factor});
    for (size_t i = 0; i < rules->tres.count; i++)
        add_factor(priority, rules->tres.items[i].name, tres_factor(assoc_policy, asked, rules->tres.items[i].name),
                   rules->tres.items[i].count);
}
