#include "daemon/controller/power/switching.h"

#include "daemon/controller/agents/timeout.h"
#include "daemon/controller/nodes/lifecycle.h"
#include "daemon/controller/nodes/power.h"
#include "daemon/controller/nodes/status.h"
#include "daemon/controller/power/programs.h"
#include "lib/base/log.h"

static void apply(struct controller *controller, struct live_node *node, enum node_event event, const char *reason)
{
    SCOPED(arena, arena);
    /* A reason that is only added to stays that of the person who gave it. */
    const char *user = reason && *node->status->reason ? arena_strdup(&arena, node->status->reason_user) : NULL;
    node_apply(controller, node, &(struct node_change){.event = event, .reason = reason, .user = user});
}

/* Slurm tells of a reboot's progress at the end of the reason. */
static const char *reason_with(const struct controller *controller, const struct live_node *node, const char *news,
                               struct arena *arena)
{
    enum { LONGEST_KEPT = 4096 }; /* of a node that stays drained through many reboots */
    const char *reason = node_reason(controller, node);
    return arena_printf(arena, "%.*s%s%s", LONGEST_KEPT, reason, *reason ? " : " : "", news);
}

/* Returns whether the node had that wish. */
static bool begin_action(struct live_node *node, PowerWish wish)
{
    NodeStatus *status = node->status;
    bool is_wished = status->wish == wish;
    record_set_text(&status->running_action, is_wished ? status->wished_action : "");
    status->action_is_due = true;
    node->action_batch = 0;
    node->told_agent = false;
    if (is_wished) {
        status->wish = POWER_WISH__NO_WISH;
        record_set_text(&status->wished_action, "");
    }
    return is_wished;
}

static void forget_instance(NodeStatus *status)
{
    record_set_text(&status->address, "");
    record_set_text(&status->hostname, "");
    record_set_text(&status->instance_id, "");
    record_set_text(&status->instance_type, "");
    record_set_text(&status->extra, "");
}

void node_switch_off(struct controller *controller, struct live_node *node)
{
    NodeStatus *status = node->status;
    bool is_wished = begin_action(node, POWER_WISH__POWER_DOWN);
    log_line("%s is switched off", status->name);
    status->switch_off_time = now_s(controller);
    record_set_text(&status->left_boot, node_boot_of(controller, node));
    apply(controller, node, NODE_SWITCH_OFF, streq(status->reason, POWER_DOWN_REASON) ? "" : NULL);
    if (controller->cluster->settings.power.idles_on_suspend)
        apply(controller, node, NODE_SET_RESUME, "");
    else if (is_wished)
        apply(controller, node, NODE_SET_UNDRAIN, NULL);
}

void node_end_switching_off(struct controller *controller, struct live_node *node)
{
    if (node_declared(controller, node)->is_cloud)
        forget_instance(node->status);
    apply(controller, node, NODE_IS_OFF, NULL);
}

static bool is_played(const struct controller *controller, const struct live_node *node, enum power_task task)
{
    const struct power_action *action = power_action_for(controller->cluster, task, node->status->running_action);
    return controller->cluster->emulated && action && !action->word_count;
}

void node_switch_on(struct controller *controller, struct live_node *node)
{
    begin_action(node, POWER_WISH__POWER_UP);
    log_line("%s is switched on", node->status->name);
    node->status->switch_on_time = now_s(controller);
    if (is_played(controller, node, TASK_RESUME))
        record_set_text(&node->status->left_boot, "");
    apply(controller, node, NODE_SWITCH_ON, NULL);
}

void node_reboot(struct controller *controller, struct live_node *node)
{
    SCOPED(arena, arena);
    NodeStatus *status = node->status;
    bool is_wished = begin_action(node, POWER_WISH__REBOOT);
    log_line("%s is rebooted", status->name);
    status->switch_on_time = MAX(now_s(controller), status->switch_on_time + 1); /* which tells the orders apart */
    record_set_text(&status->left_boot, is_played(controller, node, TASK_REBOOT) ? "" : node_boot_of(controller, node));
    apply(controller, node, NODE_REBOOT, is_wished ? reason_with(controller, node, "reboot issued", &arena) : NULL);
}

static void end_reboot(struct controller *controller, struct live_node *node)
{
    SCOPED(arena, arena);
    NodeStatus *status = node->status;
    if (status->next_state == NEXT_STATE__DOWN)
        apply(controller, node, NODE_SET_DOWN, reason_with(controller, node, "reboot complete", &arena));
    if (status->next_state == NEXT_STATE__RESUME)
        apply(controller, node, NODE_SET_RESUME, "");
    if (status->undrains)
        apply(controller, node, NODE_SET_UNDRAIN, NULL);
}

static void forget_reboot(NodeStatus *status)
{
    status->next_state = NEXT_STATE__AS_BEFORE;
    status->undrains = status->reboots_for_job = false;
}

void node_end_waking(struct controller *controller, struct live_node *node)
{
    log_line("%s has woken", node->status->name);
    if (node_power(controller, node) == POWER__REBOOTING) {
        end_reboot(controller, node);
        forget_reboot(node->status);
    }
    if (node->status->wish == POWER_WISH__POWER_UP)
        node->status->wish = POWER_WISH__NO_WISH;
    node->idle_since = now_s(controller);
    apply(controller, node, NODE_WOKE, NULL);
}

void node_fail_waking(struct controller *controller, struct live_node *node)
{
    SCOPED(arena, arena);
    const char *name = node->status->name;
    uint32_t timeout_s = node_declared(controller, node)->power.resume_timeout_s;
    bool reboots = node_power(controller, node) == POWER__REBOOTING;
    const char *what = arena_printf(&arena, "did not %s within %u seconds", reboots ? "reboot" : "wake", timeout_s);
    log_line("%s %s (ResumeTimeout), and is set down", name, what);
    if (reboots) {
        forget_reboot(node->status);
        apply(controller, node, NODE_REBOOT_FAILED, reason_with(controller, node, "reboot timed out", &arena));
    } else {
        bool has_reason = !node_state_is_in_service(node_state_of(controller, node));
        node_apply(
            controller, node,
            &(struct node_change){.event = NODE_WAKE_FAILED, .reason = has_reason ? NULL : "ResumeTimeout reached"});
    }
    node_lose_jobs(controller, node, arena_printf(&arena, "its node %s %s", name, what));
}
