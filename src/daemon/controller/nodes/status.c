#include "daemon/controller/nodes/status.h"

#include "daemon/controller/nodes/needs.h"
#include "daemon/controller/nodes/stuck.h"
#include "daemon/controller/tables/restore.h"
#include "lib/sched/sched.h"

Power node_power(const struct controller *controller, const struct live_node *node)
{
    if (node->status->power_is_set)
        return node->status->power;
    return node_declared(controller, node)->is_cloud && controller->cluster->settings.power.resume ? POWER__OFF
                                                                                                   : POWER__ON;
}

/* slurm.conf's State= counts until something has set the node's state. */
static NodeStatus status_with_config(const struct controller *controller, const struct live_node *node)
{
    const struct node *declared = node_declared(controller, node);
    NodeStatus status = *node->status;
    status.hardware = NULL;
    status.n_stuck = 0;
    status.power = node_power(controller, node);
    if (status.overrides_config)
        return status;
    status.down = declared->state == CONFIGURED_DOWN;
    status.fail = declared->state == CONFIGURED_FAIL;
    status.drain = status.fail || declared->state == CONFIGURED_DRAIN;
    status.reason = "";
    if (status.down || status.drain)
        status.reason = (char *)text_or(declared->reason, "set in slurm.conf");
    return status;
}

struct node_state node_state_of(const struct controller *controller, const struct live_node *node)
{
    NodeStatus status = status_with_config(controller, node);
    struct node_state state = {.down = NODE_UP, .drain = NODE_NOT_DRAINED, .link = node->link, .power = status.power};
    if (status.down)
        state.down = status.given_up ? NODE_GIVEN_UP : NODE_DOWN;
    if (status.drain)
        state.drain = status.launch_fault ? NODE_ON_TRIAL : NODE_DRAINED;
    if (status.drain && status.fail)
        state.drain = NODE_FAILING;
    return state;
}

const char *node_reason(const struct controller *controller, const struct live_node *node)
{
    return status_with_config(controller, node).reason;
}

NodeStatus node_shown_status(const struct controller *controller, const struct live_node *node)
{
    NodeStatus status = status_with_config(controller, node);
    const struct launch_need *lack = node_find_lack(controller, node);
    if (status.power == POWER__REBOOTING && !status.reboots_for_job)
        status.down = true;
    if (lack && !status.down && !status.drain) {
        status.drain = true;
        status.reason = (char *)lack->reason;
        status.reason_time = node->agent_start_time;
    }
    return status;
}

bool node_is_future(const struct controller *controller, const struct live_node *node)
{
    if (node->status->future)
        return true;
    return node_declared(controller, node)->state == CONFIGURED_FUTURE && !node->status->overrides_config;
}

bool node_has_reported(const struct controller *controller, const struct live_node *node)
{
    return node->agent && (node->health || controller->cluster->emulated);
}

bool node_is_planned(const struct controller *controller, const struct live_node *node)
{
    enum { DAY_S = 86400 }; /* as far as Slurm plans */
    return sched_is_booked(controller->sched, node->index, now_s(controller) + DAY_S);
}

bool node_can_launch(const struct controller *controller, const struct live_node *node)
{
    if (node->link != NODE_CONNECTED || !node_has_reported(controller, node) || node_find_lack(controller, node))
        return false;
    if (node->health && node->health->needs_restart) /* even if a person has just resumed it */
        return false;
    /* Something may run there that holds what a job would be given. */
    return !node->stale.count && !stuck_holds_node(node) && !restore_awaits_node(controller, node->status);
}

bool node_is_usable(const struct controller *controller, const struct live_node *node)
{
    struct node_state state = node_state_of(controller, node);
    PowerWish wish = node->status->wish;
    if (!node_state_is_in_service(state) || node_is_future(controller, node))
        return false;
    if (!node->jobs.count && (wish == POWER_WISH__POWER_DOWN || wish == POWER_WISH__REBOOT)) /* its turn has come */
        return false;
    /* After a restore, one that was off in the backup may be running jobs. */
    if (state.power == POWER__OFF || state.power == POWER__GOING_UP)
        return controller->cluster->settings.power.resume && !restore_awaits_reports(controller);
    return state.power == POWER__ON && node_can_launch(controller, node);
}
