/* Nodes whose agents have gone quiet, and their return. */
#include "daemon/controller/internal.h"
#include "lib/base/log.h"

/* A reason that an administrator gave for a drain is kept. */
void node_give_up(struct controller *controller, struct node_state *node, const char *reason)
{
    NodeStatus *status = node->status,
               now = node_status_now(controller, (size_t)cluster_find_node(controller->cluster, status->name));
    SCOPED(buf, cause);
    if (!now.down || status->given_up) {
        record_set_text(&status->reason, now.drain ? now.reason : reason);
        if (!now.drain)
            node_sign_reason(controller, status);
        status->drain = now.drain;
        status->down = status->given_up = status->overrides_config = true;
    }
    batch_put_node(&controller->batch, status);
    node->away_since = 0;
    buf_printf(&cause, "its node %s %s", status->name,
               streq(reason, SILENT_REASON) ? "stopped responding" : "had its key revoked");
    node_refresh(controller, node);
    node_lose_jobs(controller, node, cause.data);
}

static void put_back(struct controller *controller, struct node_state *node)
{
    NodeStatus *status = node->status;
    status->down = status->given_up = false;
    if (!status->drain)
        record_set_text(&status->reason, "");
    batch_put_node(&controller->batch, status);
}

void node_forgive(struct controller *controller, struct node_state *node)
{
    if (node->status->given_up)
        put_back(controller, node);
    node_refresh(controller, node);
}

void node_return(struct controller *controller, struct node_state *node, bool rebooted)
{
    NodeStatus *status = node->status;
    uint32_t rule = controller->cluster->settings.network.return_to_service;
    if (!status->given_up)
        return;
    if (rule >= 2 || (rule == 1 && !rebooted)) {
        log_line("%s responds again, and is back in service", status->name);
        put_back(controller, node);
        return;
    }
    log_line("%s responds again, but stays down until it is resumed (ReturnToService=%u)", status->name, rule);
    if (rebooted && !status->drain)
        record_set_text(&status->reason, "Node unexpectedly rebooted");
    status->given_up = !rebooted;
    batch_put_node(&controller->batch, status);
}

bool handle_leave(const struct call *call)
{
    SCOPED(arena, arena);
    struct controller *controller = call->controller;
    struct node_state *node = node_find(controller, call->message->leave);
    if (node && !peer_may_run_node(call, node->status->name))
        return false;
    if (node && node->agent && !node->is_leaving && node->agent->via == call->peer->via) {
        node->is_leaving = true;
        node_refresh(controller, node);
        node_lose_jobs(controller, node,
                       arena_printf(&arena, "its node %s was stopped with `berth down`", node->status->name));
    }
    if (node && node->is_leaving && node->jobs.count)
        peer_park(controller, call->peer, call->message, 0);
    else
        peer_send_done(controller, call->peer, "");
    return true;
}

/* For the nodes that this controller has never heard from. Returns when to look again. */
static int64_t note_absences(struct controller *controller)
{
    int64_t next = NEVER;
    for (size_t i = 0; i < controller->cluster->nodes.count; i++) {
        struct node_state *node = controller->nodes[i];
        if (node->expected_by > now_s(controller)) {
            next = MIN(next, node->expected_by);
        } else if (node->expected_by) {
            node->expected_by = 0;
            node_history_note_state(controller, i);
        }
    }
    return next;
}

int64_t nodes_check_silence(struct controller *controller)
{
    uint32_t timeout_s = controller->cluster->settings.network.node_timeout_s;
    int64_t now = now_s(controller), next = note_absences(controller);
    for (size_t i = 0; timeout_s && timeout_s != UNLIMITED && i < controller->cluster->nodes.count; i++) {
        struct node_state *node = controller->nodes[i];
        if (node->away_since && now <= node->away_since + timeout_s) {
            next = MIN(next, node->away_since + timeout_s + 1);
        } else if (node->away_since) {
            log_line("%s has not responded for %u seconds, and is set down", node->status->name, timeout_s);
            node_give_up(controller, node, SILENT_REASON);
        }
    }
    return next;
}
