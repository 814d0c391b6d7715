#include "daemon/controller/nodes/lifecycle.h"

#include <assert.h>

#include "daemon/controller/core/deadlines.h"
#include "daemon/controller/nodes/contact.h"
#include "daemon/controller/nodes/gpus.h"
#include "daemon/controller/nodes/history.h"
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
}

static void store_state(struct controller *controller, struct live_node *node, struct node_state state,
                        const struct node_change *change)
{
    NodeStatus *status = node->status;
    if (node_state_is_in_service(state))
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

    if (after.down != before.down || after.drain != before.drain || change->reason || change->user)
        store_state(controller, node, after, change);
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
