#include "daemon/controller/accounts/usage_reset.h"

#include "lib/base/dates.h"
#include "lib/sched/sched.h"

/* Its time is that of the last reset. */
#define RESET_METER "reset"

static void clear_usage(struct controller *controller)
{
    struct policy *policy = controller->policy;
    double now = now_exact_s(controller);
    VEC_EACH (member, &policy->in_order)
        policy_clear_meter(policy, (*member)->meter, now);
    for (size_t i = 0; i < policy->tree.record->n_qos; i++)
        if (!(policy->tree.record->qos[i]->flags & QOS_NO_DECAY))
            policy_clear_meter(policy, policy_qos_meter(policy, policy->tree.record->qos[i]), now);
    sched_weigh(controller->sched, now_exact_s(controller), true);
}

int64_t usage_reset_if_due(struct controller *controller)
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
