#include "daemon/controller/nodes/power.h"

#include "daemon/controller/core/deadlines.h"
#include "daemon/controller/nodes/status.h"
#include "lib/sched/sched.h"

/* How long a boot takes that Berth only plays, so that it can be seen. */
enum { PLAYED_BOOT_S = 2 };

void power_look_soon(struct controller *controller)
{
    deadline_bring_forward(controller, DUE_POWER, now_s(controller) + 1);
}

void node_follow_power(struct controller *controller, struct live_node *node)
{
    Power power = node_power(controller, node);
    enum node_sleep sleep = NODE_ASLEEP;
    if (power == POWER__ON)
        sleep = NODE_AWAKE;
    else if (power == POWER__GOING_UP)
        sleep = NODE_WAKING;
    sched_set_sleep(controller->sched, node->index, sleep);
    if (power != POWER__ON || node->status->wish || node->status->resume_time || node->is_awaited ||
        controller->cluster->settings.power.is_automatic)
        power_look_soon(controller);
}

const char *node_boot_of(const struct controller *controller, const struct live_node *node)
{
    if (!controller->cluster->emulated)
        return node->status->boot_id;
    return node->enrolment ? node->enrolment->agent_id : "";
}

void node_note_enrolment(struct controller *controller, struct live_node *node)
{
    NodeStatus *status = node->status;
    Power power = node_power(controller, node);
    node->told_agent = false;
    if (power != POWER__OFF && power != POWER__GOING_UP)
        return;
    if (!controller->cluster->emulated)
        record_set_text(&status->left_boot, "");
    else if (!status->power_is_set) /* `berth up` starts the agents of cloud nodes too */
        record_set_text(&status->left_boot, node_boot_of(controller, node));
    node_store(controller, node);
}

bool node_is_back(const struct controller *controller, const struct live_node *node)
{
    const NodeStatus *status = node->status;
    if (node->link != NODE_CONNECTED || !node_has_reported(controller, node))
        return false;
    if (controller->cluster->emulated && node_power(controller, node) == POWER__OFF)
        return false;
    if (*status->left_boot)
        return !streq(status->left_boot, node_boot_of(controller, node));
    return !controller->cluster->emulated || now_s(controller) >= status->switch_on_time + PLAYED_BOOT_S;
}

/* A node cannot enrol while there is no controller, so the time begins again with one. */
int64_t node_wake_deadline(const struct controller *controller, const struct live_node *node)
{
    uint32_t timeout_s = node_declared(controller, node)->power.resume_timeout_s;
    if (timeout_s == UNLIMITED)
        return NEVER;
    return MAX(node->status->switch_on_time, MIN(controller->started_at, now_s(controller))) + timeout_s + 1;
}

bool node_is_awake(const struct controller *controller, const struct live_node *node)
{
    return node_power(controller, node) == POWER__ON && !node->status->reboots_for_job &&
           node->link == NODE_CONNECTED && node_has_reported(controller, node);
}
