#include "daemon/controller/machines/tunnels.h"

#include "daemon/controller/auth/machine_auth.h"
#include "daemon/controller/nodes/contact.h"
#include "daemon/controller/tables/network.h"
#include "daemon/controller/tables/nodes.h"
#include "lib/base/log.h"
#include "lib/wire/channel.h"

bool handle_locate(const struct call *call)
{
    const struct live_node *node = node_find(call->controller, call->message->locate);
    if (!node || !node->contact || !node->contact->port)
        return FAIL(call->err, "the controller has not heard from its relay");
    Contact contact = *node->contact;
    contact.host = (char *)node_host(call->controller, node);
    call_answer(call, MESSAGE(CONTACT, contact, &contact));
    return true;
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
    if (machine && !machine_speaks_for(controller, machine->name, machine->role, vouch->uid) &&
        !(vouch->job_id && machine_runs_job_of(controller, machine->name, machine->role, vouch->uid, vouch->job_id)))
        return machine_refuse_user(call, machine->name, machine->role, vouch->uid);
    if (!call_names_are_known(call, call->err))
        return false;
    call_done(call, "");
    return true;
}
