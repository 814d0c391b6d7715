#include "daemon/controller/nodes/restart.h"

#include "daemon/controller/nodes/lifecycle.h"

#define REASON "Its GPU driver says that the machine must be restarted"

bool node_awaits_restart(const struct live_node *node)
{
    return node->status->drain && *node->status->restart_boot_id && text_after(node->status->reason, REASON);
}

void node_follow_restart(struct controller *controller, struct live_node *node)
{
    NodeStatus *status = node->status;
    bool is_this_boot = streq(status->restart_boot_id, status->boot_id);
    if (node->health->needs_restart) {
        node_drain(controller, node, REASON);
        if (!is_this_boot) {
            record_set_text(&status->restart_boot_id, status->boot_id);
            node_store(controller, node);
        }
    } else if (node_awaits_restart(node) && !is_this_boot) {
        record_set_text(&status->restart_boot_id, "");
        node_apply(controller, node, &(struct node_change){.event = NODE_SET_UNDRAIN});
    }
}
