#include "daemon/controller/agents/timeout.h"

#include <assert.h>

#include "daemon/controller/auth/machine_auth.h"
#include "daemon/controller/core/parked.h"
#include "daemon/controller/jobs/outcome.h"
#include "daemon/controller/nodes/history.h"
#include "daemon/controller/nodes/lifecycle.h"
#include "daemon/controller/nodes/restart.h"
#include "daemon/controller/nodes/status.h"
#include "daemon/controller/restore/newer_runs.h"
#include "lib/base/log.h"

void node_lose_jobs(struct controller *controller, struct live_node *node, const char *cause)
{
    newer_runs_kill_on(controller, node);
    /* From the last, since a job that ends is replaced by the last. */
    for (size_t i = node->jobs.count; i--;) {
        struct job *job = node->jobs.items[i];
        job_lose_node(controller, job, node_index_in(node, job), !node->agent, cause);
    }
}

void node_give_up(struct controller *controller, struct live_node *node, const char *reason, const char *what_happened)
{
    SCOPED(arena, arena);
    struct node_state state = node_state_of(controller, node);
    bool has_reason = state.down != NODE_UP || state.drain != NODE_NOT_DRAINED;
    assert(!node->agent);
    node_apply(controller, node, &(struct node_change){.event = NODE_GIVE_UP, .reason = has_reason ? NULL : reason});
    node_lose_jobs(controller, node, arena_printf(&arena, "its node %s %s", node->status->name, what_happened));
}

void node_return(struct controller *controller, struct live_node *node, bool rebooted)
{
    enum { ONLY_IF_NOT_REBOOTED = 1, ALWAYS = 2 };
    struct node_state state = node_state_of(controller, node);
    uint32_t rule = controller->cluster->settings.network.return_to_service;
    if (state.down != NODE_GIVEN_UP)
        return;
    if (rule >= ALWAYS || (rule == ONLY_IF_NOT_REBOOTED && !rebooted) || node_awaits_restart(node)) {
        log_line("%s responds again, and is back in service", node->status->name);
        node_apply(controller, node, &(struct node_change){.event = NODE_RETURN});
        return;
    }
    log_line("%s responds again, but stays down until it is resumed (ReturnToService=%u)", node->status->name, rule);
    const char *reason = state.drain == NODE_NOT_DRAINED ? "Node unexpectedly rebooted" : NULL;
    if (rebooted)
        node_apply(controller, node, &(struct node_change){.event = NODE_REBOOTED, .reason = reason});
}

/* For the nodes that this controller has never heard from. Returns when to look again. */
static int64_t note_absences(struct controller *controller)
{
    int64_t next = NEVER;
    for (size_t i = 0; i < nodes_count(controller); i++) {
        struct live_node *node = node_at(controller, i);
        if (node->expected_by > now_s(controller)) {
            next = MIN(next, node->expected_by);
        } else if (node->expected_by) {
            node->expected_by = 0;
            node_history_note_state(controller, node);
        }
    }
    return next;
}

int64_t nodes_check_timeouts(struct controller *controller)
{
    uint32_t timeout_s = controller->cluster->settings.network.node_timeout_s;
    int64_t next = note_absences(controller);
    if (!timeout_s || timeout_s == UNLIMITED)
        return next;
    for (size_t i = 0; i < nodes_count(controller); i++) {
        struct live_node *node = node_at(controller, i);
        if (node->link != NODE_SILENT || node_power(controller, node) != POWER__ON)
            continue;
        if (now_s(controller) <= node->away_since + timeout_s) {
            next = MIN(next, node->away_since + timeout_s + 1);
            continue;
        }
        log_line("%s has not responded for %u seconds, and is set down", node->status->name, timeout_s);
        node_give_up(controller, node, SILENT_REASON, "stopped responding");
    }
    return next;
}

bool authorize_leave(const struct call *call)
{
    const char *name = call->message->leave;
    return !node_find(call->controller, name) || machine_may_run_node(call, name);
}

bool handle_leave(const struct call *call)
{
    SCOPED(arena, arena);
    struct controller *controller = call->controller;
    struct live_node *node = node_find(controller, call->message->leave);
    if (node && node_power(controller, node) == POWER__REBOOTING) /* as it was told to; a job may be waiting for that */
        node = NULL;
    if (node && node->link == NODE_CONNECTED && node->agent->via == call->caller->via) {
        node_apply(controller, node, &(struct node_change){.event = NODE_AGENT_LEAVES});
        node_lose_jobs(controller, node,
                       arena_printf(&arena, "its node %s was stopped with `berth down`", node->status->name));
    }
    if (node && node->link == NODE_LEAVING && node->jobs.count)
        call_park(call, NEWS_OF_NODES);
    else
        call_done(call, "");
    return true;
}
