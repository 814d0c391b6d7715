/* What the controller does by the clock. A cluster with none of these set sleeps until something happens. */
#include "daemon/controller/restore/recovery.h"
#include "lib/base/dates.h"

/* Its time is that of the last reset. */
#define RESET_METER "reset"

enum { PURGE_EVERY_S = 3600 };

static void clear_usage(struct controller *controller)
{
    struct policy *policy = controller->policy;
    double now = now_exact_s(controller);
    VEC_EACH (member, &policy->in_order)
        policy_clear_meter(policy, (*member)->meter, now);
    for (size_t i = 0; i < policy->tree.record->n_qos; i++)
        if (!(policy->tree.record->qos[i]->flags & QOS_NO_DECAY))
            policy_clear_meter(policy, policy_meter(policy, meter_name(true, policy->tree.record->qos[i]->id).text),
                               now);
    sched_weigh(controller->sched, now_exact_s(controller), true);
}

/* PriorityUsageResetPeriod */
static int64_t reset_usage(struct controller *controller)
{
    static const enum date_unit units[] = {
        [RESET_DAILY] = DATE_DAY,         [RESET_WEEKLY] = DATE_WEEK, [RESET_MONTHLY] = DATE_MONTH,
        [RESET_QUARTERLY] = DATE_QUARTER, [RESET_YEARLY] = DATE_YEAR,
    };
    enum usage_reset period = controller->cluster->settings.priority.reset_period;
    if (period == RESET_NOW)
        clear_usage(controller);
    if (period == RESET_NOW || period == RESET_NONE)
        return NEVER;
    struct meter *last = policy_meter(controller->policy, RESET_METER);
    int64_t began = date_floor(now_s(controller), units[period]);
    if (last->as_of > 0 && last->as_of < (double)began)
        clear_usage(controller);
    policy_clear_meter(controller->policy, last, now_exact_s(controller));
    return date_add(began, 1, units[period]);
}

static int64_t check_health(struct controller *controller)
{
    const struct hooks *hooks = &controller->cluster->settings.hooks;
    if (!*hooks->health_check || !hooks->health_interval_s)
        return NEVER;
    for (size_t i = 0; i < controller->cluster->nodes.count; i++)
        errand_check_health(controller, i, false);
    return now_s(controller) + hooks->health_interval_s;
}

static int64_t purge_history(struct controller *controller)
{
    const struct age *ages = controller->cluster->settings.history.purge_after;
    int64_t now = now_s(controller), before[PURGE_KINDS] = {0}, least_age_s = NEVER;
    for (size_t kind = 0; kind < PURGE_KINDS; kind++) {
        if (!ages[kind].months && !ages[kind].seconds)
            continue;
        before[kind] = age_cutoff(ages[kind], now);
        least_age_s = MIN(least_age_s, now - before[kind]);
    }
    if (least_age_s == NEVER)
        return NEVER;
    purge_begin(controller, before);
    return now + MAX(PURGE_EVERY_S, MIN(least_age_s / 24, 24 * PURGE_EVERY_S));
}

int64_t chores_run(struct controller *controller)
{
    struct chores *due = &controller->chores;
    const struct {
        int64_t *time;
        int64_t (*run)(struct controller *controller);
    } chores[] = {{&due->usage_reset, reset_usage},     {&due->health_check, check_health},
                  {&due->purge, purge_history},         {&due->budgets, budgets_enforce},
                  {&due->silence, nodes_check_silence}, {&due->trials, nodes_send_trials},
                  {&due->recovery, recovery_advance}};
    int64_t now = now_s(controller), next = reservations_advance(controller);
    for (size_t i = 0; i < COUNT(chores); i++) {
        if (*chores[i].time <= now)
            *chores[i].time = chores[i].run(controller);
        next = MIN(next, *chores[i].time);
    }
    if (sched_weighing_time(controller->sched) <= now)
        sched_weigh(controller->sched, now_exact_s(controller), true);
    return MIN(next, sched_weighing_time(controller->sched));
}
