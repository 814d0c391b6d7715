/* Whom a machine may speak for. docs/trust.md has the rules. */
#include "daemon/controller/machines/machines.h"
#include "lib/base/log.h"

/* Those who hold the cluster by their user id alone. */
static bool is_privileged(const struct controller *controller, uid_t uid)
{
    const struct controller_io *io = controller->io;
    return uid == 0 || uid == io->uid || uid == io->account ||
           (!controller->cluster->emulated &&
            streq(directory_user(controller->directory, uid), controller->cluster->settings.slurm_user));
}

/* A cluster that was started without root has one user, on all its machines. */
static bool speaks_for_all(const struct controller *controller, const Role *role)
{
    return role->admin || controller->io->uid != 0;
}

/* `job_id` is 0 for any. */
static bool runs_job_of(const struct controller *controller, const char *name, const Role *role, uid_t uid,
                        uint32_t job_id)
{
    const struct node_state *node = role->compute ? node_find(controller, name) : NULL;
    for (size_t i = 0; node && i < node->jobs.count; i++)
        if (node->jobs.items[i]->spec->record->uid == uid && (!job_id || node->jobs.items[i]->record->id == job_id))
            return true;
    return false;
}

/* A job that was adopted on the node's own word does not count. */
static bool was_sent_job_of(const struct controller *controller, const char *name, const Role *role, uid_t uid)
{
    const struct node_state *node = role->compute ? node_find(controller, name) : NULL;
    for (size_t i = 0; node && i < node->jobs.count; i++)
        if (node->jobs.items[i]->spec->record->uid == uid && !node->jobs.items[i]->record->adopted)
            return true;
    return false;
}

static bool speaks_for(const struct controller *controller, const char *name, const Role *role, uid_t uid)
{
    return uid != STRANGER &&
           (speaks_for_all(controller, role) ||
            (!is_privileged(controller, uid) && (role->login || was_sent_job_of(controller, name, role, uid))));
}

static bool refuse_user(const struct call *call, const char *name, const Role *role, uid_t uid)
{
    SCOPED(arena, arena);
    bool privileged = is_privileged(call->controller, uid);
    const char *hint = arena_printf(
        &arena, "%s may not speak for %s: %s", name, directory_user(call->controller->directory, uid),
        privileged || role->login ? "only the controller's machine, or one that joined with `berth token --admin`, may"
                                  : "it is not a login machine, and that user has no job on it");
    if (call->peer->via)
        return trunk_refuse_as(call->peer, call->err, ERR_ACCESS_DENIED, hint);
    log_refusal("refused a tunnel: %s", hint);
    return REFUSE(call->err, ERR_ACCESS_DENIED, "%s", hint);
}

/* As a health check does. */
static bool is_about_own_node(const struct call *call)
{
    const Amendment *change =
        call->message->body_case == MESSAGE__BODY_CHANGE_NODES ? call->message->change_nodes : NULL;
    for (size_t i = 0; change && i < change->n_settings; i++)
        if (!list_has_ignoring_case("State,Reason,Comment", change->settings[i]->key))
            return false;
    return change && call->peer->via->role.compute && streq(change->name, call->peer->via->name);
}

/* The group is the one thing about a caller that the machine could make up. */
static bool check_group(const struct call *call)
{
    SCOPED(arena, arena);
    struct directory *directory = call->controller->directory;
    const struct peer *peer = call->peer;
    if (call->message->body_case != MESSAGE__BODY_SUBMIT || directory_may_have_group(directory, peer->uid, peer->gid))
        return true;
    if (parse_u32(directory_user(directory, peer->uid), &(uint32_t){0}))
        return trunk_refuse_as(
            peer, call->err, ERR_ACCESS_DENIED,
            arena_printf(&arena, "the controller's machine has no user %u, and so cannot check the group", peer->uid));
    return trunk_refuse_as(
        peer, call->err, ERR_ACCESS_DENIED,
        arena_printf(&arena, "on the controller's machine, user %u is not in group %u", peer->uid, peer->gid));
}

bool peer_vouch(const struct call *call, enum reach reach)
{
    const struct controller *controller = call->controller;
    struct peer *peer = call->peer;
    const struct trunk *via = peer->via;
    uid_t uid = peer->uid;
    if (!via->admitted)
        return trunk_refuse_as(peer, call->err, ERR_ACCESS_DENIED, error_code_words(ERR_KEY_REVOKED));
    bool by_daemon =
        uid == controller->io->uid && (reach == REACH_MACHINE || (reach == REACH_NODE && is_about_own_node(call)));
    peer->is_demoted = !speaks_for_all(controller, &via->role) && !by_daemon;
    peer->is_confined = peer->is_node_root = false;
    if (by_daemon || speaks_for(controller, via->name, &via->role, uid))
        return !peer->is_demoted || check_group(call);
    if (reach == REACH_PUBLIC || reach == REACH_JOB) {
        peer->is_node_root = uid == 0 && via->role.compute && !peer->is_public;
        peer->is_confined = peer->is_node_root || runs_job_of(controller, via->name, &via->role, uid, 0);
    }
    if (peer->is_confined)
        return true;
    peer->uid = STRANGER;
    return reach == REACH_PUBLIC || refuse_user(call, via->name, &via->role, uid);
}

bool controller_believes(const struct controller *controller, const struct peer *relay, uid_t uid)
{
    return speaks_for(controller, relay->trunk->name, &relay->trunk->role, uid);
}

bool peer_may_run_node(const struct call *call, const char *name)
{
    SCOPED(arena, arena);
    const struct trunk *via = call->peer->via;
    const Machine *machine = machine_named(call->controller, name);
    bool has_joined = machine && machine->role && machine->role->compute && !machine->revoke_time;
    if (via && *via->name ? via->role.compute && streq(via->name, name) : !has_joined)
        return true;
    const char *text = arena_printf(&arena, "this machine is not the node %s", name);
    return via ? trunk_refuse(call->peer, call->err, text, "")
               : FAIL(call->err, "%s: another has joined under that name", text);
}

bool handle_vouch(const struct call *call)
{
    const struct controller *controller = call->controller;
    const Vouch *vouch = call->message->vouch;
    struct key32 key;
    bool whole = key_take(vouch->key, &key);
    const Machine *machine = whole ? machine_with_key(controller, &key) : NULL;
    if (machine ? machine->revoke_time != 0 : !whole || !is_cluster_key(controller, &key)) {
        log_refusal("refused a tunnel from %s", machine ? machine->name : "a machine that has not joined");
        return REFUSE(call->err, ERR_ACCESS_DENIED,
                      "this machine's key is not known to the cluster, or has been revoked");
    }
    if (machine && !speaks_for(controller, machine->name, machine->role, vouch->uid) &&
        !(vouch->job_id && runs_job_of(controller, machine->name, machine->role, vouch->uid, vouch->job_id)))
        return refuse_user(call, machine->name, machine->role, vouch->uid);
    peer_send_done(call->controller, call->peer, "");
    return true;
}
