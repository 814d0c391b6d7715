#include "daemon/controller/admin/update_node.h"

#include "daemon/controller/agents/timeout.h"
#include "daemon/controller/auth/rights.h"
#include "daemon/controller/config/in_place.h"
#include "daemon/controller/config/replace.h"
#include "daemon/controller/config/reshape.h"
#include "daemon/controller/nodes/lifecycle.h"
#include "daemon/controller/tables/amendments.h"
#include "daemon/controller/tables/nodes.h"
#include "lib/base/hostlist.h"
#include "lib/conf/amend.h"
#include "lib/conf/show.h"

enum { LONGEST_NOTE = 4096 };

static const struct keywords state_words =
    KEYWORDS({"DOWN", NODE_SET_DOWN}, {"DRAIN", NODE_SET_DRAIN}, {"FAIL", NODE_SET_DRAIN}, {"RESUME", NODE_SET_RESUME},
             {"IDLE", NODE_SET_RESUME}, {"UNDRAIN", NODE_SET_UNDRAIN});

/* The request, sorted. What it does not have is NULL. */
struct node_update {
    struct arena arena;
    struct words names;
    const struct keyword *state;
    const char *reason, *comment;
    struct setting_list others; /* which change the config */
};

static void node_update_done(struct node_update *update)
{
    VEC_FREE(&update->others);
    words_done(&update->names);
    arena_done(&update->arena);
}

static bool read_names(const struct call *call, struct node_update *update)
{
    const char *list = call->message->change_nodes->name;
    if (strcaseeq(list, "ALL")) {
        VEC_EACH (node, &call->controller->cluster->nodes)
            VEC_PUSH(&update->names, node->name);
        return true;
    }
    if (!hostlist_expand(&update->arena, list, &update->names, call->err))
        return false;
    VEC_EACH (name, &update->names)
        if (!node_find(call->controller, *name))
            return REFUSE(call->err, ERR_INVALID_NODE_NAME, "there is no node %s", *name);
    return true;
}

static bool read_note(const Setting *setting, const char **note, struct error *err)
{
    if (strlen(setting->value) > LONGEST_NOTE)
        return REFUSE(err, ERR_TOO_LONG, "a node's %s can have %d bytes", setting->key, LONGEST_NOTE);
    *note = setting->value;
    return true;
}

static bool read_setting(Setting *setting, struct node_update *update, struct error *err)
{
    if (strcaseeq(setting->key, "Reason"))
        return read_note(setting, &update->reason, err);
    if (strcaseeq(setting->key, "Comment"))
        return read_note(setting, &update->comment, err);
    if (!strcaseeq(setting->key, "State")) {
        VEC_PUSH(&update->others, setting);
        return true;
    }
    update->state = keyword_find(&state_words, setting->value);
    if (!update->state)
        return FAIL_HINTED(err, "Invalid node state specified",
                           "Berth takes DOWN, DRAIN, FAIL, RESUME, IDLE and UNDRAIN");
    return true;
}

static bool read_update(const struct call *call, struct node_update *update)
{
    const Amendment *amendment = call->message->change_nodes;
    if (!read_names(call, update))
        return false;
    for (size_t i = 0; i < amendment->n_settings; i++)
        if (!read_setting(amendment->settings[i], update, call->err))
            return false;
    return true;
}

static void update_status(const struct call *call, struct live_node *node, const struct node_update *update)
{
    SCOPED(arena, arena);
    struct controller *controller = call->controller;
    if (update->comment) {
        record_set_text(&node->status->comment, update->comment);
        node_store(controller, node);
    }
    if (!update->state && !update->reason)
        return;
    enum node_event event = update->state ? (enum node_event)update->state->value : NODE_SET_REASON;
    if (event == NODE_SET_RESUME && !node->agent && *node->status->boot_id) /* so that its silence counts again */
        node_apply(controller, node, &(struct node_change){.event = NODE_AGENT_WENT});
    const char *user = arena_strdup(&arena, caller_name(call));
    node_apply(controller, node, &(struct node_change){.event = event, .reason = update->reason, .user = user});
    if (event == NODE_SET_DOWN)
        node_lose_jobs(controller, node,
                       arena_printf(&arena, "its node %s was set down (%s)", node->status->name,
                                    text_or(node->status->reason, "no reason was given")));
}

static bool amend(const struct call *call, const struct words *names, const struct setting_list *settings)
{
    struct controller *controller = call->controller;
    SCOPED(problems, problems);
    Amendment amendment = AMENDMENT__INIT;
    RECORD_BORROW(&amendment, settings, settings);
    bool sets_features = false;
    VEC_EACH (setting, settings)
        sets_features |= !strcaseeq((*setting)->key, "Weight");
    VEC_EACH (name, names) {
        amendment.name = (char *)*name;
        struct node *node = &controller->cluster->nodes.items[cluster_find_node(controller->cluster, *name)];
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

bool handle_change_nodes(const struct call *call)
{
    SCOPED(node_update, update);
    if (!read_update(call, &update))
        return false;
    if (update.others.count && !amend(call, &update.names, &update.others))
        return false;
    VEC_EACH (name, &update.names)
        update_status(call, node_find(call->controller, *name), &update);
    call_done_when_reshaped(call, "");
    return true;
}
