#include "daemon/controller/nodes/stale.h"

#include "daemon/controller/core/outbox.h"
#include "daemon/controller/nodes/lifecycle.h"
#include "lib/wire/channel.h"

static bool is_same(const Attempt *a, const Attempt *b)
{
    return a->job_id == b->job_id && a->number == b->number;
}

void node_kill_stale(struct controller *controller, struct live_node *node, const Attempt *attempt)
{
    Control control = CONTROL__INIT;
    control.stop = JOB_STATE__CANCELLED;
    Order *order = ORDER(CONTROL, control, &control);
    order->attempt = (Attempt *)attempt;
    peer_send(controller, node->agent, MESSAGE(ORDER, order, order));
    VEC_PUSH(&node->stale, attempt_of(attempt->job_id, attempt->number));
    node_refresh(controller, node);
}

bool node_has_stale(const struct live_node *node, const Attempt *attempt)
{
    VEC_EACH (stale, &node->stale)
        if (is_same(stale, attempt))
            return true;
    return false;
}

void node_drop_stale(struct controller *controller, struct live_node *node, const Attempt *attempt)
{
    size_t before = node->stale.count;
    for (size_t i = node->stale.count; i--;)
        if (is_same(&node->stale.items[i], attempt))
            VEC_SWAP_OUT(&node->stale, i);
    if (node->stale.count < before)
        node_refresh(controller, node);
}

void node_forget_stale(struct live_node *node)
{
    node->stale.count = 0;
}
