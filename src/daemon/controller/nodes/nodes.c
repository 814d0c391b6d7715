/* The state of nodes, and scontrol update node. */
#include "daemon/controller/restore/recovery.h"
#include "lib/base/hostlist.h"
#include "lib/conf/amend.h"
#include "lib/conf/conf.h"
#include "lib/conf/show.h"

/* An agent tries to connect more often than this. */
enum { AGENT_EXPECTED_S = 10 };
enum { LONGEST_NOTE = 4096 };

struct node_state *node_state_new(const char *name, int64_t now)
{
    struct node_state *node = xcalloc(1, sizeof(*node));
    node->expected_by = now + AGENT_EXPECTED_S;
    node->status = record_new(&node_status__descriptor);
    record_set_text(&node->status->name, name);
    return node;
}

void node_state_free(struct node_state *node)
{
    record_free(node->status);
    record_free(node->health);
    record_free(node->contact);
    buf_done(&node->setup);
    buf_done(&node->mismatches);
    VEC_FREE(&node->jobs);
    VEC_FREE(&node->stale);
    recovery_forget_runs(node);
    free(node);
}

struct node_state *node_find(const struct controller *controller, const char *name)
{
    int index = cluster_find_node(controller->cluster, name);
    return index < 0 ? NULL : controller->nodes[index];
}

NodeStatus node_status_now(const struct controller *controller, size_t index)
{
    const struct node *node = &controller->cluster->nodes.items[index];
    NodeStatus status = *controller->nodes[index]->status;
    status.hardware = NULL;
    status.n_stuck = 0;
    if (!status.overrides_config) {
        status.down = node->state == CONFIGURED_DOWN;
        status.drain = node->state == CONFIGURED_DRAIN;
        status.reason = status.down || status.drain ? (char *)text_or(node->reason, "set in slurm.conf") : "";
    }
    return status;
}

bool node_is_future(const struct controller *controller, size_t index)
{
    return controller->cluster->nodes.items[index].state == CONFIGURED_FUTURE &&
           !controller->nodes[index]->status->overrides_config;
}

bool node_has_reported(const struct controller *controller, const struct node_state *node)
{
    return node->agent && (node->health || controller->cluster->emulated);
}

bool node_is_usable(const struct controller *controller, size_t index)
{
    const struct node_state *node = controller->nodes[index];
    NodeStatus status = node_status_now(controller, index);
    return node_has_reported(controller, node) && !node->stale.count && !stuck_holds_node(node) &&
           !recovery_awaits(controller, node) && !node->is_leaving && !status.down && !status.drain &&
           !node_is_future(controller, index);
}

void node_refresh(struct controller *controller, struct node_state *node)
{
    uint32_t index = (uint32_t)cluster_find_node(controller->cluster, node->status->name);
    node->gpus_out = node_gpus_out(controller, index);
    sched_set_gpus_out(controller->sched, index, node->gpus_out);
    sched_set_usable(controller->sched, index, node_is_usable(controller, index));
    node_send_setup(controller, index);
    node_history_note_state(controller, index);
}

void node_set_agent(struct controller *controller, struct node_state *node, struct peer *agent)
{
    uint32_t timeout_s = controller->cluster->settings.network.node_timeout_s;
    node->agent = agent;
    node->is_leaving = false;
    node->expected_by = 0;
    node->away_since = agent ? 0 : now_s(controller);
    if (agent)
        node_note_contact(controller, node);
    else
        controller->chores.silence = MIN(controller->chores.silence, node->away_since + timeout_s);
    record_free(node->health);
    node->health = NULL;
    buf_done(&node->setup);
}

void node_sign_reason(const struct controller *controller, NodeStatus *status)
{
    status->reason_time = now_s(controller);
    record_set_text(&status->reason_user, directory_user(controller->directory, controller->io->uid));
}

bool node_drain(struct controller *controller, struct node_state *node, const char *reason)
{
    NodeStatus *status = node->status,
               now = node_status_now(controller, (size_t)cluster_find_node(controller->cluster, status->name));
    bool ends_by_itself = status->launch_fault;
    status->launch_fault = false;
    if ((now.down || now.drain) && !ends_by_itself)
        return false;
    status->drain = status->overrides_config = true;
    record_set_text(&status->reason, reason);
    node_sign_reason(controller, status);
    batch_put_node(&controller->batch, status);
    node_refresh(controller, node);
    return true;
}

struct node_change {
    const char *state, *reason, *comment; /* or NULL */
    struct setting_list others;
};

static void node_change_done(struct node_change *change)
{
    VEC_FREE(&change->others);
}

static bool read_change(const Amendment *amendment, struct node_change *change, struct error *err)
{
    for (size_t i = 0; i < amendment->n_settings; i++) {
        Setting *setting = amendment->settings[i];
        const char **slot = strcaseeq(setting->key, "State")     ? &change->state
                            : strcaseeq(setting->key, "Reason")  ? &change->reason
                            : strcaseeq(setting->key, "Comment") ? &change->comment
                                                                 : NULL;
        if (slot && strlen(setting->value) > LONGEST_NOTE)
            return REFUSE(err, ERR_TOO_LONG, "a node's %s can have %d bytes", setting->key, LONGEST_NOTE);
        if (slot)
            *slot = setting->value;
        else
            VEC_PUSH(&change->others, setting);
    }
    if (change->state && !list_has_ignoring_case("DOWN,DRAIN,FAIL,RESUME,IDLE,UNDRAIN", change->state))
        return FAIL_HINTED(err, "Invalid node state specified",
                           "Berth takes DOWN, DRAIN, FAIL, RESUME, IDLE and UNDRAIN");
    return true;
}

void node_lose_jobs(struct controller *controller, struct node_state *node, const char *cause)
{
    recovery_kill_runs(controller, node);
    for (size_t i = node->jobs.count; i--;) {
        struct job *job = node->jobs.items[i];
        job_lose_share(controller, job, (size_t)job_share_on(job, node->status->name), !node->agent, cause);
    }
}

static void change_status(const struct call *call, size_t index, const struct node_change *change)
{
    struct controller *controller = call->controller;
    struct node_state *node = controller->nodes[index];
    NodeStatus *status = node->status, now = node_status_now(controller, index);
    const char *state = change->state ? change->state : "";
    if (change->state || change->reason) {
        bool back = list_has_ignoring_case("RESUME,IDLE", state);
        status->down = strcaseeq(state, "DOWN") || (now.down && !back);
        status->drain =
            list_has_ignoring_case("DRAIN,FAIL", state) || (now.drain && !back && !strcaseeq(state, "UNDRAIN"));
        status->given_up &= status->down && !strcaseeq(state, "DOWN");
        if (back && !node->agent && *status->boot_id)
            node_set_agent(controller, node, NULL); /* so that its silence counts again */
        status->launch_fault = false;               /* a person has taken over */
        status->overrides_config = true;
        status->reason_time = now_s(controller);
        record_set_text(&status->reason, !status->down && !status->drain ? ""
                                         : change->reason                ? change->reason
                                                                         : now.reason);
        record_set_text(&status->reason_user, peer_name(controller, call->peer));
    }
    if (change->comment)
        record_set_text(&status->comment, change->comment);
    batch_put_node(&controller->batch, status);
    node_refresh(controller, node);
    SCOPED(arena, arena);
    if (strcaseeq(state, "DOWN"))
        node_lose_jobs(controller, node,
                       arena_printf(&arena, "its node %s was set down (%s)", status->name,
                                    text_or(status->reason, "no reason was given")));
}

static bool amend(const struct call *call, const struct words *names, const struct setting_list *settings)
{
    struct controller *controller = call->controller;
    SCOPED(problems, problems);
    Amendment amendment = AMENDMENT__INIT;
    RECORD_BORROW(&amendment, settings, settings);
    sched_take_down(controller);
    VEC_EACH (name, names) {
        amendment.name = (char *)*name;
        struct node *node = &controller->cluster->nodes.items[cluster_find_node(controller->cluster, *name)];
        if (conf_amend_node(controller->cluster, node, &amendment, &problems) && !problems.errors)
            amendment_keep(controller, false, &amendment, false);
        else
            break;
    }
    sched_set_up(controller, NULL);
    return !problems.errors || problems_refuse(&problems, call->err);
}

bool handle_change_nodes(const struct call *call)
{
    struct controller *controller = call->controller;
    const Amendment *amendment = call->message->change_nodes;
    SCOPED(arena, arena);
    SCOPED(words, names);
    SCOPED(node_change, change);
    if (strcaseeq(amendment->name, "ALL"))
        VEC_EACH (node, &controller->cluster->nodes)
            VEC_PUSH(&names, node->name);
    else if (!hostlist_expand(&arena, amendment->name, &names, call->err))
        return false;
    VEC_EACH (name, &names)
        if (!node_find(controller, *name))
            return REFUSE(call->err, ERR_INVALID_NODE_NAME, "there is no node %s", *name);
    if (!read_change(amendment, &change, call->err) || (change.others.count && !amend(call, &names, &change.others)))
        return false;
    VEC_EACH (name, &names)
        change_status(call, (size_t)cluster_find_node(controller->cluster, *name), &change);
    peer_send_done(controller, call->peer, "");
    return true;
}
