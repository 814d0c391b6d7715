#include "daemon/controller/queries/why_power.h"

#include "daemon/controller/auth/rights.h"
#include "daemon/controller/nodes/power.h"
#include "daemon/controller/nodes/status.h"
#include "lib/base/hostlist.h"
#include "lib/explain/explanation.h"
#include "lib/explain/words.h"

enum wait { FOR_TURN, FOR_BOOT, FOR_OTHER_JOBS, FOR_REBOOT, FOR_AGENT, WAITS };

static const char *const wait_words[WAITS] = {
    [FOR_TURN] = "to be switched on, as soon as ResumeRate allows",
    [FOR_BOOT] = "to wake",
    [FOR_OTHER_JOBS] = "to be rebooted, once no other job runs there (--reboot)",
    [FOR_REBOOT] = "to reboot (--reboot)",
    [FOR_AGENT] = "to answer",
};

static enum wait wait_for(const struct controller *controller, const struct live_node *node)
{
    switch (node_power(controller, node)) {
    case POWER__OFF:
        return FOR_TURN;
    case POWER__GOING_UP:
        return FOR_BOOT;
    case POWER__REBOOTING:
        return FOR_REBOOT;
    default:
        return node->status->reboots_for_job ? FOR_OTHER_JOBS : FOR_AGENT;
    }
}

void explain_waking(const struct call *call, const struct job *job, Explanation *explanation)
{
    const struct controller *controller = call->controller;
    struct words names[WAITS] = {0};
    int64_t deadline = NEVER;
    for (size_t i = 0; i < job->record->n_node_allocs; i++) {
        const struct live_node *node = node_of_job(controller, job, i);
        if (node_is_awake(controller, node))
            continue;
        enum wait wait = wait_for(controller, node);
        VEC_PUSH(&names[wait], node->status->name);
        if (wait == FOR_BOOT || wait == FOR_REBOOT)
            deadline = MIN(deadline, node_wake_deadline(controller, node));
    }
    for (enum wait wait = 0; wait < WAITS; wait++) {
        SCOPED(buf, list);
        hostlist_fold(&list, names[wait].items, names[wait].count, FOLD_FOR_PEOPLE);
        if (list.size)
            explain_blocker(explanation, "power", NULL, "it waits for %s %s",
                            caller_is_kept_from(call, PRIVATE_NODES) ? "nodes" : list.data, wait_words[wait]);
        words_done(&names[wait]);
    }
    if (deadline == NEVER)
        return;
    SCOPED(buf, moment);
    format_moment(&moment, deadline, now_s(controller));
    explain_detail(explanation, "if a node is not back by %s, the job waits for others (ResumeTimeout)", moment.data);
}

const char *node_describe_power(const struct controller *controller, const struct live_node *node)
{
    Power power = node_power(controller, node);
    if (power == POWER__GOING_DOWN)
        return "being switched off, and cannot be woken until SuspendTimeout has passed";
    if (power == POWER__REBOOTING)
        return "rebooting";
    if (power != POWER__ON && !controller->cluster->settings.power.resume)
        return "off, and there is no ResumeProgram";
    if (node->status->wish == POWER_WISH__POWER_DOWN)
        return "about to be switched off";
    if (node->status->wish == POWER_WISH__REBOOT)
        return "about to be rebooted";
    return power == POWER__ON ? NULL : "off";
}
