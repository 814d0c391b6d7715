#include "daemon/controller/nodes/lifecycle.h"

#include <assert.h>

#include "daemon/controller/core/deadlines.h"
#include "daemon/controller/nodes/contact.h"
#include "daemon/controller/nodes/events.h"
#include "daemon/controller/nodes/gpus.h"
#include "daemon/controller/nodes/history.h"
#include "daemon/controller/nodes/power.h"
#include "daemon/controller/nodes/setup.h"
#include "daemon/controller/nodes/status.h"
#include "lib/sched/sched.h"

void node_refresh(struct controller *controller, struct live_node *node)
{
    node->gpus_out = node_gpus_out(controller, node);
    sched_set_gpus_out(controller->sched, node->index, node->gpus_out);
    sched_set_usable(controller->sched, node->index, node_is_usable(controller, node));
    node_send_setup(controller, node);
    node_history_note_state(controller, node);
    deadline_bring_forward(controller, DUE_RESERVED_NODES, 0);
    node_follow_power(controller, node);
    node_find_events(controller, node);
}

void node_note_idle(struct controller *controller, struct live_node *node)
{
    node->idle_since = now_s(controller);
    if (node->status->wish || node->status->drain)
        node_refresh(controller, node);
    else if (controller->cluster->settings.power.is_automatic || node->status->reboots_for_job)
        power_look_soon(controller);
}

/* One that is in service has a reason only for a change of its power. */
static bool has_no_reason(const NodeStatus *status, struct node_state state)
{
    return node_state_is_in_service(state) && state.power == POWER__ON && !status->wish;
}

static void store_state(struct controller *controller, struct live_node *node, struct node_state state,
                        const struct node_change *change)
{
    NodeStatus *status = node->status;
    if (has_no_reason(status, state))
        record_set_text(&status->reason, "");
    else
        record_set_text(&status->reason, change->reason ? change->reason : node_reason(controller, node));
    if (change->reason || change->user) {
        status->reason_time = now_s(controller);
        record_set_text(&status->reason_user,
                        change->user ? change->user : text_or(controller->io->owner_name, "root"));
    }
    status->down = state.down != NODE_UP;
    status->given_up = state.down == NODE_GIVEN_UP;
    status->drain = state.drain != NODE_NOT_DRAINED;
    status->launch_fault = state.drain == NODE_ON_TRIAL;
    status->fail = state.drain == NODE_FAILING;
    status->overrides_config = true;
    node_store(controller, node);
}

/* What the last agent said, or was told, holds no longer. */
static void set_agent(struct controller *controller, struct live_node *node, struct peer *agent)
{
    if (node->agent)
        node->agent->node = NULL;
    node->agent = agent;
    node->expected_by = 0;
    record_free(node->health);
    node->health = NULL;
    buf_done(&node->setup);
    if (agent) {
        agent->node = node;
        node_note_contact(controller, node);
        return;
    }
    node->away_since = now_s(controller);
    deadline_bring_forward(controller, DUE_NODE_TIMEOUT,
                           node->away_since + controller->cluster->settings.network.node_timeout_s);
}

void node_apply(struct controller *controller, struct live_node *node, const struct node_change *change)
{
    struct node_state before = node_state_of(controller, node);
    struct node_state after = node_state_after(before, change->event);
    assert((change->event == NODE_AGENT_CAME) == (change->agent != NULL));

    if (after.down != before.down || after.drain != before.drain || change->reason || change->user ||
        (*node->status->reason && node->status->overrides_config && has_no_reason(node->status, after)))
        store_state(controller, node, after, change);
    if (after.power != before.power) {
        node->status->power = after.power;
        node->status->power_is_set = true;
        node->away_since = now_s(controller); /* SlurmdTimeout runs only while it is on */
        deadline_bring_forward(controller, DUE_NODE_TIMEOUT, node->away_since + 1);
        node_store(controller, node);
    }
    if (change->event == NODE_AGENT_CAME || change->event == NODE_AGENT_WENT)
        set_agent(controller, node, change->agent);
    node->link = after.link;
    assert((node->agent != NULL) == (node->link == NODE_CONNECTED || node->link == NODE_LEAVING));
    node_refresh(controller, node);
}

void node_drain(struct controller *controller, struct live_node *node, const char *reason)
{
    struct node_state state = node_state_of(controller, node);
    if (node_state_is_in_service(state) || state.drain == NODE_ON_TRIAL)
        node_apply(controller, node, &(struct node_change){.event = NODE_FAULT, .reason = reason});
}
