#include "daemon/controller/admin/update_node.h"

#include <ctype.h>

#include "daemon/controller/agents/timeout.h"
#include "daemon/controller/auth/rights.h"
#include "daemon/controller/config/in_place.h"
#include "daemon/controller/config/replace.h"
#include "daemon/controller/config/reshape.h"
#include "daemon/controller/nodes/lifecycle.h"
#include "daemon/controller/nodes/status.h"
#include "daemon/controller/power/wishes.h"
#include "daemon/controller/tables/amendments.h"
#include "daemon/controller/tables/nodes.h"
#include "lib/base/hostlist.h"
#include "lib/conf/amend.h"
#include "lib/conf/show.h"
#include "lib/model/node_lists.h"
#include "lib/model/node_orders.h"

/* The texts that are kept with a node's status. */
static const struct note_key {
    const char *name;
    size_t offset;
    bool is_list; /* a host list, with one entry for each node */
    bool is_host; /* so each node must have its own */
} note_keys[] = {
    {"Comment", offsetof(NodeStatus, comment)},
    {"Extra", offsetof(NodeStatus, extra)},
    {"InstanceId", offsetof(NodeStatus, instance_id), true},
    {"InstanceType", offsetof(NodeStatus, instance_type), true},
    {"NodeAddr", offsetof(NodeStatus, address), true, true},
    {"NodeHostname", offsetof(NodeStatus, hostname), true, true},
};

/* The request, sorted. What it does not have is NULL. */
struct node_update {
    struct arena arena;
    struct numbers nodes;
    const struct keyword *state;
    const char *reason, *resume_after;
    struct words notes[COUNT(note_keys)]; /* none, one for all the nodes, or one for each */
    struct setting_list others;           /* which change the config */
};

static void node_update_done(struct node_update *update)
{
    for (size_t i = 0; i < COUNT(note_keys); i++)
        words_done(&update->notes[i]);
    VEC_FREE(&update->others);
    numbers_done(&update->nodes);
    arena_done(&update->arena);
}

static bool check_size(const char *key, const char *text, struct error *err)
{
    if (strlen(text) > LONGEST_NODE_NOTE)
        return REFUSE(err, ERR_TOO_LONG, "a node's %s can have %d bytes", key, LONGEST_NODE_NOTE);
    return true;
}

static bool is_host(const char *text)
{
    for (const char *at = text; *at; at++)
        if (!isalnum((unsigned char)*at) && !strchr(at == text ? ":" : ".:-_%", *at))
            return false;
    return true;
}

static bool read_note(const struct note_key *key, const char *text, struct node_update *update, struct error *err)
{
    struct words *values = &update->notes[key - note_keys];
    values->count = 0;
    if (!key->is_list || !*text) {
        VEC_PUSH(values, text);
        return check_size(key->name, text, err);
    }
    if (!hostlist_expand(&update->arena, text, values, err))
        return false;
    if (values->count != update->nodes.count && (values->count != 1 || key->is_host))
        return REFUSE(err, ERR_INVALID_NODE_NAME, "%s has %zu entries for %zu nodes", key->name, values->count,
                      update->nodes.count);
    VEC_EACH (value, values)
        if (key->is_host && !is_host(*value))
            return REFUSE(err, ERR_INVALID_NODE_NAME, "%s must be a host's name or address", key->name);
    return true;
}

static bool read_setting(Setting *setting, struct node_update *update, struct error *err)
{
    for (const struct note_key *key = note_keys; key < note_keys + COUNT(note_keys); key++)
        if (strcaseeq(setting->key, key->name))
            return read_note(key, setting->value, update, err);
    if (strcaseeq(setting->key, "Reason")) {
        update->reason = setting->value;
        return check_size("Reason", setting->value, err);
    }
    if (strcaseeq(setting->key, "ResumeAfter")) {
        update->resume_after = setting->value;
        return streq(setting->value, "-1") || parse_u32(setting->value, &(uint32_t){0}) ||
               FAIL(err, "Invalid value for ResumeAfter");
    }
    if (!strcaseeq(setting->key, "State")) {
        VEC_PUSH(&update->others, setting);
        return true;
    }
    update->state = keyword_find(&node_order_words, setting->value);
    return update->state || FAIL(err, "Invalid node state specified");
}

static bool read_update(const struct call *call, struct node_update *update)
{
    const Amendment *amendment = call->message->change_nodes;
    if (!node_list_read(call->controller->cluster, amendment->name, &update->nodes, call->err))
        return false;
    for (size_t i = 0; i < amendment->n_settings; i++)
        if (!read_setting(amendment->settings[i], update, call->err))
            return false;
    return true;
}

/* Its wish is NO_WISH unless the update has one of the POWER_ states. */
static ChangePower power_change_of(const struct node_update *update)
{
    ChangePower change = CHANGE_POWER__INIT;
    uint32_t order = update->state ? update->state->value : TO_NO_RESP;
    change.asap = order == TO_POWER_DOWN_ASAP;
    change.force = order == TO_POWER_DOWN_FORCE;
    change.reason = (char *)text_or(update->reason, "");
    if (order == TO_POWER_UP)
        change.wish = POWER_WISH__POWER_UP;
    else if (order == TO_POWER_DOWN || change.asap || change.force)
        change.wish = POWER_WISH__POWER_DOWN;
    return change;
}

static void set_notes(struct controller *controller, const struct node_update *update, size_t place)
{
    struct live_node *node = node_at(controller, update->nodes.items[place]);
    for (size_t i = 0; i < COUNT(note_keys); i++) {
        const struct words *values = &update->notes[i];
        if (!values->count)
            continue;
        record_set_text((char **)((char *)node->status + note_keys[i].offset),
                        values->items[values->count > 1 ? place : 0]);
        node_store(controller, node);
    }
}

/* One that has no agent shows as down. */
static bool has_anything_to_resume(const struct controller *controller, const struct live_node *node)
{
    NodeStatus status = node_shown_status(controller, node);
    return status.down || status.drain || status.wish == POWER_WISH__REBOOT || status.power == POWER__GOING_DOWN ||
           (status.power == POWER__ON && !node->agent) || node_is_future(controller, node);
}

static void take_out_of_service(struct controller *controller, struct live_node *node, const struct node_update *update,
                                struct node_change change)
{
    SCOPED(arena, arena);
    NodeStatus *status = node->status;
    uint32_t after_s;
    status->future = false;
    if (update->resume_after)
        status->resume_time = parse_u32(update->resume_after, &after_s) ? now_s(controller) + after_s : 0;
    if (change.event != NODE_SET_DOWN) /* the drain is now a person's, and outlasts a reboot */
        status->undrains = false;
    node_apply(controller, node, &change);
    if (change.event == NODE_SET_DOWN)
        node_lose_jobs(controller, node,
                       arena_printf(&arena, "its node %s was set down (%s)", status->name,
                                    text_or(status->reason, "no reason was given")));
}

static bool make_future(struct controller *controller, struct live_node *node, const char *user)
{
    if (node->jobs.count)
        return false;
    node->status->future = true;
    node_apply(controller, node, &(struct node_change){.event = NODE_SET_RESUME, .user = user});
    return true;
}

/* False if the node cannot go to that state from its own. */
static bool set_state(struct controller *controller, struct live_node *node, const struct node_update *update,
                      const char *user)
{
    struct node_change change = {.event = NODE_SET_REASON, .reason = update->reason, .user = user};
    ChangePower power = power_change_of(update);
    enum node_order order = update->state ? (enum node_order)update->state->value : TO_NO_RESP;
    switch (order) {
    case TO_DOWN:
    case TO_DRAIN:
    case TO_FAIL:
        change.event = order == TO_DRAIN ? NODE_SET_DRAIN : order == TO_FAIL ? NODE_SET_FAIL : NODE_SET_DOWN;
        take_out_of_service(controller, node, update, change);
        return true;
    case TO_RESUME:
    case TO_IDLE:
        if (order == TO_RESUME && !has_anything_to_resume(controller, node))
            return false;
        node_resume(controller, node, user);
        return true;
    case TO_UNDRAIN:
        change.event = NODE_SET_UNDRAIN;
        node_apply(controller, node, &change);
        return true;
    case TO_NO_RESP: /* whether its agent is there is always known */
        if (update->reason)
            node_apply(controller, node, &change);
        return true;
    case TO_FUTURE:
        return make_future(controller, node, user);
    case TO_CANCEL_REBOOT:
        return node_cancel_reboot(controller, node, user);
    case TO_NEVER_VALID:
        return false;
    default:
        return node_take_wish(controller, node, &power, user);
    }
}

static bool check_active_features(const struct node *node, const struct setting_list *settings, struct error *err)
{
    SCOPED(arena, arena);
    SCOPED(words, active);
    const char *available = origin_text(node->origins, "Features");
    VEC_EACH (setting, settings) {
        if (strcaseeq((*setting)->key, "ActiveFeatures"))
            text_split(&arena, (*setting)->value, ",", &active);
        else if (text_after((*setting)->key, "Feature") || strcaseeq((*setting)->key, "AvailableFeatures"))
            available = (*setting)->value;
    }
    VEC_EACH (feature, &active)
        if (!list_has(available, *feature))
            return FAIL_HINTED(err, "Active features not subset of available features",
                               "%s is not among the AvailableFeatures of %s", *feature, node->name);
    return true;
}

/* The active features come last, since to set those that are available makes them all active. */
static int by_turn(const void *a, const void *b)
{
    return COMPARE(strcaseeq((*(Setting *const *)a)->key, "ActiveFeatures"),
                   strcaseeq((*(Setting *const *)b)->key, "ActiveFeatures"));
}

static bool amend(const struct call *call, const struct numbers *nodes, struct setting_list *settings)
{
    struct controller *controller = call->controller;
    SCOPED(problems, problems);
    VEC_EACH (index, nodes)
        if (!check_active_features(&controller->cluster->nodes.items[*index], settings, call->err))
            return false;
    VEC_SORT(settings, by_turn);
    Amendment amendment = AMENDMENT__INIT;
    RECORD_BORROW(&amendment, settings, settings);
    bool sets_features = false;
    VEC_EACH (setting, settings)
        sets_features |= !list_has_ignoring_case("CpuBind,Weight", (*setting)->key);
    VEC_EACH (index, nodes) {
        struct node *node = &controller->cluster->nodes.items[*index];
        amendment.name = (char *)node->name;
        if (conf_amend_node(controller->cluster, node, &amendment, &problems) && !problems.errors)
            amendment_keep(controller, false, &amendment);
        else
            break;
    }
    scheduler_follow_nodes(controller, sets_features);
    return !problems.errors || problems_refuse(&problems, call->err);
}

bool validate_change_nodes(const struct call *call)
{
    SCOPED(node_update, update);
    return read_update(call, &update);
}

/* As in Slurm, a node that cannot take the state does not keep the others from it. */
bool handle_change_nodes(const struct call *call)
{
    struct controller *controller = call->controller;
    SCOPED(node_update, update);
    if (!read_update(call, &update))
        return false;
    ChangePower power = power_change_of(&update);
    if (power.wish && !power_change_is_possible(controller->cluster, &power, call->err))
        return false;
    if (update.others.count && !amend(call, &update.nodes, &update.others))
        return false;
    const char *user = arena_strdup(&update.arena, caller_name(call)), *refused = NULL;
    for (size_t i = 0; i < update.nodes.count; i++) {
        struct live_node *node = node_at(controller, update.nodes.items[i]);
        if (!set_state(controller, node, &update, user) && !refused)
            refused = node->status->name;
        set_notes(controller, &update, i);
    }
    if (refused)
        return FAIL_HINTED(call->err, "Invalid node state transition", "the state of %s is not one that %s changes",
                           refused, update.state->name);
    call_done_when_reshaped(call, "");
    return true;
}
