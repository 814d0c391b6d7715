#include "daemon/controller/auth/machine_auth.h"

#include "daemon/controller/tables/job.h"
#include "daemon/controller/tables/network.h"
#include "daemon/controller/tables/nodes.h"
#include "lib/base/log.h"

/* Those who hold the cluster by their user id alone. */
static bool is_privileged(const struct controller *controller, uid_t uid)
{
    if (uid == 0 || uid == controller->io->uid || uid == controller->io->account)
        return true;
    const char *slurm_user = controller->cluster->settings.slurm_user;
    if (controller->cluster->emulated || streq(text_or(slurm_user, "root"), "root"))
        return false;
    return streq(user_cache_name(controller->users, uid), slurm_user);
}

/* A cluster that was started without root has one user, on all its machines. */
static bool speaks_for_all(const struct controller *controller, const Role *role)
{
    return role->admin || controller->io->uid != 0;
}

/* The jobs that run on the machine. */
static const struct job_set *jobs_on(const struct controller *controller, const char *name, const Role *role)
{
    static const struct job_set none = {0};
    const struct live_node *node = role->compute ? node_find(controller, name) : NULL;
    return node ? &node->jobs : &none;
}

bool machine_runs_job_of(const struct controller *controller, const char *name, const Role *role, uid_t uid,
                         uint32_t job_id)
{
    VEC_EACH (job, jobs_on(controller, name, role)) {
        const Job *record = (*job)->record;
        bool is_meant = !job_id || record->id == job_id || job_id - record->het_id < record->het_size;
        if ((*job)->spec->record->uid == uid && is_meant)
            return true;
    }
    return false;
}

bool machine_speaks_for(const struct controller *controller, const char *name, const Role *role, uid_t uid)
{
    if (uid == ANONYMOUS_UID)
        return false;
    if (speaks_for_all(controller, role))
        return true;
    if (is_privileged(controller, uid))
        return false;
    if (role->login)
        return true;
    /* A job that was adopted on the node's own word does not count. */
    VEC_EACH (job, jobs_on(controller, name, role))
        if ((*job)->spec->record->uid == uid && !(*job)->record->adopted)
            return true;
    return false;
}

bool machine_refuse_user(const struct call *call, const char *name, const Role *role, uid_t uid)
{
    SCOPED(arena, arena);
    const char *cause = "it is not a login machine, and that user has no job on it";
    if (is_privileged(call->controller, uid) || role->login)
        cause = "only the controller's machine, or one that joined with `berth token --admin`, may";
    const char *user = user_cache_name(call->controller->users, uid);
    const char *hint = arena_printf(&arena, "%s may not speak for %s: %s", name, user, cause);
    if (call->peer->via)
        return call_refuse_machine_as(call, ERR_ACCESS_DENIED, hint);
    if (!call->names->awaited)
        log_refusal("refused a tunnel: %s", hint);
    return REFUSE(call->err, ERR_ACCESS_DENIED, "%s", hint);
}

/* As a health check does. */
static bool sets_state_of_own_node(const struct call *call)
{
    const struct relay *via = call->peer->via;
    if (call->message->body_case == MESSAGE__BODY_CHANGE_POWER && via->role.compute)
        return streq(call->message->change_power->nodes, via->name) && !*call->message->change_power->action;
    if (call->message->body_case != MESSAGE__BODY_CHANGE_NODES || !via->role.compute)
        return false;
    const Amendment *change = call->message->change_nodes;
    for (size_t i = 0; i < change->n_settings; i++)
        if (!list_has_ignoring_case("State,Reason,Comment,ResumeAfter,Extra,InstanceId,InstanceType",
                                    change->settings[i]->key))
            return false;
    return streq(change->name, via->name);
}

static bool is_from_daemon(const struct call *call, enum trust_needed trust)
{
    if (call->peer->claimed_uid != call->controller->io->uid)
        return false;
    return trust == TRUST_MACHINE || (trust == TRUST_NODE && sets_state_of_own_node(call));
}

bool machine_vouch(const struct call *call, enum trust_needed trust, struct identity *identity)
{
    const struct controller *controller = call->controller;
    const struct relay *via = identity->via;
    uid_t claimed = identity->uid;
    if (!via->admitted)
        return call_refuse_machine_as(call, ERR_ACCESS_DENIED, error_code_words(ERR_KEY_REVOKED));
    if (is_from_daemon(call, trust))
        return true;
    identity->is_demoted = !speaks_for_all(controller, &via->role);
    if (machine_speaks_for(controller, via->name, &via->role, claimed))
        return trust == TRUST_NONE || call_names_are_known(call, call->err);
    if (trust == TRUST_NONE || trust == TRUST_JOB) {
        identity->is_node_root = claimed == 0 && via->role.compute && !identity->is_public;
        identity->is_confined =
            identity->is_node_root || machine_runs_job_of(controller, via->name, &via->role, claimed, 0);
    }
    if (identity->is_confined)
        return true;
    identity->uid = ANONYMOUS_UID;
    if (trust == TRUST_NONE)
        return true;
    return machine_refuse_user(call, via->name, &via->role, claimed);
}

bool machine_may_claim_group(const struct call *call)
{
    SCOPED(arena, arena);
    struct user_cache *users = call->controller->users;
    const struct identity *caller = call->caller;
    if (!caller->is_demoted || user_cache_may_have_group(users, caller->uid, caller->gid))
        return true;
    bool has_no_name = parse_u32(user_cache_name(users, caller->uid), &(uint32_t){0});
    const char *hint =
        has_no_name
            ? arena_printf(&arena, "the controller's machine has no user %u, and so cannot check the group",
                           caller->uid)
            : arena_printf(&arena, "on the controller's machine, user %u is not in group %u", caller->uid, caller->gid);
    return call_refuse_machine_as(call, ERR_ACCESS_DENIED, hint);
}

bool machine_may_run_node(const struct call *call, const char *name)
{
    SCOPED(arena, arena);
    const struct relay *via = call->caller->via;
    if (via && *via->name) {
        if (via->role.compute && streq(via->name, name))
            return true;
    } else {
        const Machine *machine = machine_named(call->controller, name);
        if (!machine || !machine->role || !machine->role->compute || machine->revoke_time)
            return true;
    }
    const char *text = arena_printf(&arena, "this machine is not the node %s", name);
    if (via)
        call_refuse_machine(call, text, "");
    else
        error_set(call->err, "%s: another has joined under that name", text);
    call->err->code = ERR_NODE_TAKEN;
    return false;
}
