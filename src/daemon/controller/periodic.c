#include "daemon/controller/periodic.h"

#include "daemon/controller/accounts/purge.h"
#include "daemon/controller/accounts/usage_reset.h"
#include "daemon/controller/agents/timeout.h"
#include "daemon/controller/core/deadlines.h"
#include "daemon/controller/jobs/budgets.h"
#include "daemon/controller/nodes/health_check.h"
#include "daemon/controller/nodes/trials.h"
#include "daemon/controller/power/survey.h"
#include "daemon/controller/reservations/expiry.h"
#include "daemon/controller/reservations/upkeep.h"
#include "daemon/controller/restore/recovery.h"
#include "daemon/controller/triggers/firing.h"
#include "lib/sched/sched.h"

// clang-format off
/* Each returns when it is next due. */
static int64_t (*const tasks[PERIODIC_TASKS])(struct controller *controller) = {
    [DUE_USAGE_RESET] = usage_reset_if_due,
    [DUE_HEALTH_CHECK] = health_check_run_all,
    [DUE_PURGE] = purge_by_age,
    [DUE_BUDGETS] = budgets_enforce,
    [DUE_NODE_TIMEOUT] = nodes_check_timeouts,
    [DUE_TRIALS] = trials_send,
    [DUE_RESERVED_NODES] = reservations_renew_nodes,
    [DUE_RECOVERY] = recovery_advance,
    [DUE_POWER] = power_survey,
    [DUE_TRIGGERS] = triggers_fire,
};
// clang-format on

int64_t periodic_run(struct controller *controller)
{
    int64_t now = now_s(controller);
    int64_t next = reservations_advance(controller);
    for (enum periodic_task task = 0; task < PERIODIC_TASKS; task++)
        if (deadline_of(controller, task) <= now)
            deadline_set(controller, task, tasks[task](controller));
    /* One task may have brought another forward. */
    for (enum periodic_task task = 0; task < PERIODIC_TASKS; task++)
        next = MIN(next, deadline_of(controller, task));
    if (sched_weighing_time(controller->sched) <= now)
        sched_weigh(controller->sched, now_exact_s(controller), true);
    return MIN(next, sched_weighing_time(controller->sched));
}
