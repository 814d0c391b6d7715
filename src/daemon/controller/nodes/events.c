#include "daemon/controller/nodes/events.h"

#include "daemon/controller/core/deadlines.h"
#include "daemon/controller/nodes/status.h"
#include "daemon/controller/tables/triggers.h"

void node_note_events(struct controller *controller, struct live_node *node, uint32_t events)
{
    if (!events || !triggers_listen(controller))
        return;
    node->status->new_events |= events;
    node_store(controller, node);
    deadline_bring_forward(controller, DUE_TRIGGERS, now_s(controller) + 1);
}

/* Never 0. */
static uint32_t conditions_of(const struct controller *controller, const struct live_node *node)
{
    struct node_state state = node_state_of(controller, node);
    uint32_t conditions = state.down == NODE_UP ? TRIGGER_UP : TRIGGER_DOWN;
    if (state.drain == NODE_FAILING)
        return conditions | TRIGGER_FAIL;
    if (state.drain != NODE_NOT_DRAINED)
        return conditions | (node->jobs.count ? TRIGGER_DRAINING : TRIGGER_DRAINED);
    return conditions;
}

void node_find_events(struct controller *controller, struct live_node *node)
{
    uint32_t before = node->conditions;
    node->conditions = conditions_of(controller, node);
    if (before && before != node->conditions)
        node_note_events(controller, node, (node->conditions & ~before) | TRIGGER_RECONFIG);
}
