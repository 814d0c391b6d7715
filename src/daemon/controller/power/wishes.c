#include "daemon/controller/power/wishes.h"

#include "daemon/controller/agents/timeout.h"
#include "daemon/controller/auth/rights.h"
#include "daemon/controller/core/deadlines.h"
#include "daemon/controller/nodes/events.h"
#include "daemon/controller/nodes/lifecycle.h"
#include "daemon/controller/nodes/status.h"
#include "daemon/controller/power/programs.h"
#include "daemon/controller/power/switching.h"
#include "lib/base/hostlist.h"
#include "lib/model/node_lists.h"
#include "lib/model/trigger.h"

#define INVALID_ACTION "Invalid power action"

bool power_change_is_possible(const struct cluster *cluster, const ChangePower *change, struct error *err)
{
    bool wakes = change->wish == POWER_WISH__POWER_UP;
    enum power_task task = wakes ? TASK_RESUME : TASK_SUSPEND;
    if (change->wish == POWER_WISH__REBOOT)
        task = TASK_REBOOT;
    const struct power_action *action = power_action_for(cluster, task, change->action);
    if (action && wakes && action->runs_on_node)
        return FAIL_HINTED(err, INVALID_ACTION, "a node that is off cannot run a program");
    if (action)
        return true;
    if (*change->action)
        return FAIL_HINTED(err, INVALID_ACTION, "slurm.conf has no PowerAction of that name");
    if (task != TASK_REBOOT)
        return FAIL_HINTED(err, INVALID_ACTION, "slurm.conf has no %sProgram", wakes ? "Resume" : "Suspend");
    error_set(err, "Unspecified error");
    error_lead(err, "RebootProgram isn't defined");
    return false;
}

static void apply(struct controller *controller, struct live_node *node, enum node_event event, const char *reason,
                  const char *user)
{
    node_apply(controller, node, &(struct node_change){.event = event, .reason = reason, .user = user});
}

static void set_wish(struct controller *controller, struct live_node *node, PowerWish wish, const char *action)
{
    NodeStatus *status = node->status;
    if (status->wish == POWER_WISH__REBOOT || wish == POWER_WISH__REBOOT) {
        status->next_state = NEXT_STATE__AS_BEFORE;
        status->undrains = false;
    }
    status->wish = wish;
    record_set_text(&status->wished_action, action);
    node_store(controller, node);
    node_refresh(controller, node);
    deadline_bring_forward(controller, DUE_POWER, 0);
}

/* Drains it if the change is in a hurry. It gets the change's reason, or else keeps its own, or else gets `usual`. */
static void drain_and_note(struct controller *controller, struct live_node *node, const ChangePower *change,
                           const char *usual, const char *user)
{
    bool drains = (change->asap || change->force) && node_state_of(controller, node).drain != NODE_FAILING;
    const char *reason = *node_reason(controller, node) ? NULL : usual;
    if (*change->reason)
        reason = change->reason;
    if (drains || reason)
        apply(controller, node, drains ? NODE_SET_DRAIN : NODE_SET_REASON, reason, reason ? user : NULL);
}

static void lose_jobs(struct controller *controller, struct live_node *node, const char *what, const char *user)
{
    SCOPED(arena, arena);
    node_lose_jobs(controller, node, arena_printf(&arena, "its node %s was %s by %s", node->status->name, what, user));
}

static void wish_down(struct controller *controller, struct live_node *node, const ChangePower *change,
                      const char *user)
{
    Power power = node_power(controller, node);
    if (power == POWER__GOING_DOWN && !change->force)
        return;
    set_wish(controller, node, POWER_WISH__POWER_DOWN, change->action);
    drain_and_note(controller, node, change, change->asap || change->force ? POWER_DOWN_REASON : NULL, user);
    if (!change->force)
        return;
    lose_jobs(controller, node, "powered down", user);
    if (power != POWER__ON) { /* what was under way is not waited for */
        node->status->reboots_for_job = false;
        apply(controller, node, NODE_IS_OFF, NULL, NULL);
    }
}

static void wish_up(struct controller *controller, struct live_node *node, const ChangePower *change)
{
    Power power = node_power(controller, node);
    if (power == POWER__OFF || (change->force && (power == POWER__GOING_DOWN || power == POWER__GOING_UP))) {
        set_wish(controller, node, POWER_WISH__POWER_UP, change->action);
        apply(controller, node, NODE_IS_OFF, NULL, NULL);
    } else if (node->status->wish == POWER_WISH__POWER_DOWN) {
        set_wish(controller, node, POWER_WISH__NO_WISH, "");
        if (streq(node->status->reason, POWER_DOWN_REASON))
            apply(controller, node, NODE_SET_UNDRAIN, NULL, NULL);
    }
}

static bool wish_reboot(struct controller *controller, struct live_node *node, const ChangePower *change,
                        const char *user)
{
    NodeStatus *status = node->status;
    Power power = node_power(controller, node);
    bool is_off = power == POWER__OFF || power == POWER__GOING_DOWN;
    if (node_is_future(controller, node) || is_off || (!change->force && (status->wish || power == POWER__REBOOTING)))
        return false;
    bool undrains = status->undrains || node_state_of(controller, node).drain == NODE_NOT_DRAINED;
    set_wish(controller, node, POWER_WISH__REBOOT, change->action);
    status->next_state = change->next_state;
    status->undrains = undrains && (change->asap || change->force);
    drain_and_note(controller, node, change, change->asap ? "Reboot ASAP" : "reboot requested", user);
    if (change->force) {
        lose_jobs(controller, node, "rebooted", user);
        status->reboots_for_job = false;
        apply(controller, node, NODE_WOKE, NULL, NULL);
    }
    node_store(controller, node);
    return true;
}

bool node_take_wish(struct controller *controller, struct live_node *node, const ChangePower *change, const char *user)
{
    if (change->wish == POWER_WISH__REBOOT)
        return wish_reboot(controller, node, change, user);
    if (node_is_future(controller, node))
        return false;
    if (change->wish == POWER_WISH__POWER_DOWN)
        wish_down(controller, node, change, user);
    else
        wish_up(controller, node, change);
    return true;
}

bool node_cancel_reboot(struct controller *controller, struct live_node *node, const char *user)
{
    bool undrains = node->status->undrains;
    if (node->status->wish != POWER_WISH__REBOOT)
        return false;
    set_wish(controller, node, POWER_WISH__NO_WISH, "");
    if (undrains || node_state_is_in_service(node_state_of(controller, node)))
        apply(controller, node, NODE_SET_UNDRAIN, NULL, user);
    return true;
}

void node_resume(struct controller *controller, struct live_node *node, const char *user)
{
    NodeStatus *status = node->status;
    if (status->wish == POWER_WISH__REBOOT)
        set_wish(controller, node, POWER_WISH__NO_WISH, "");
    status->next_state = NEXT_STATE__AS_BEFORE;
    status->undrains = status->future = false;
    status->resume_time = 0;
    node->idle_since = now_s(controller);
    if (!node->agent && *status->boot_id) /* so that its silence counts again */
        apply(controller, node, NODE_AGENT_WENT, NULL, NULL);
    if (status->power == POWER__GOING_DOWN)
        node_end_switching_off(controller, node);
    if (status->power == POWER__REBOOTING && !status->reboots_for_job)
        apply(controller, node, NODE_WOKE, NULL, NULL);
    apply(controller, node, NODE_SET_RESUME, "", user);
    node_note_events(controller, node, TRIGGER_RESUME);
}

bool validate_change_power(const struct call *call)
{
    SCOPED(numbers, nodes);
    const ChangePower *change = call->message->change_power;
    if (change->wish < POWER_WISH__POWER_DOWN || change->wish > POWER_WISH__REBOOT ||
        (unsigned)change->next_state > NEXT_STATE__DOWN)
        return FAIL_CODE(call->err, ERR_INCOMPLETE_REQUEST);
    if (strlen(change->reason) > LONGEST_NODE_NOTE)
        return REFUSE(call->err, ERR_TOO_LONG, "a node's Reason can have %d bytes", LONGEST_NODE_NOTE);
    return node_list_read(call->controller->cluster, change->nodes, &nodes, call->err);
}

bool handle_change_power(const struct call *call)
{
    struct controller *controller = call->controller;
    const ChangePower *change = call->message->change_power;
    SCOPED(arena, arena);
    SCOPED(numbers, nodes);
    SCOPED(words, passed_over);
    SCOPED(buf, list);
    if (!power_change_is_possible(controller->cluster, change, call->err) ||
        !node_list_read(controller->cluster, change->nodes, &nodes, call->err))
        return false;
    const char *user = arena_strdup(&arena, caller_name(call));
    numbers_sort_unique(&nodes);
    VEC_EACH (index, &nodes)
        if (!node_take_wish(controller, node_at(controller, *index), change, user))
            VEC_PUSH(&passed_over, node_at(controller, *index)->status->name);
    hostlist_fold(&list, passed_over.items, passed_over.count, FOLD_FOR_PEOPLE);
    call_done(call, buf_text(&list));
    return true;
}
