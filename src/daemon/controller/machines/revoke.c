#include "daemon/controller/machines/revoke.h"

#include "daemon/controller/agents/timeout.h"
#include "daemon/controller/auth/rights.h"
#include "daemon/controller/config/replace.h"
#include "daemon/controller/core/notices.h"
#include "daemon/controller/jobs/allocs.h"
#include "daemon/controller/machines/terms.h"
#include "daemon/controller/nodes/contact.h"
#include "daemon/controller/nodes/lifecycle.h"
#include "daemon/controller/tables/job.h"
#include "daemon/controller/tables/network.h"
#include "daemon/controller/tables/nodes.h"
#include "daemon/controller/tables/restore.h"
#include "lib/base/hostlist.h"
#include "lib/base/log.h"

enum { MAX_KEYS_KEPT = 256 };

static void note_key(Network *network, ProtobufCBinaryData key)
{
    SCOPED(buf, keys);
    buf_add(&keys, key.data, key.len);
    if (network->revoked_keys.len)
        buf_add(&keys, network->revoked_keys.data,
                MIN(network->revoked_keys.len, (size_t)(MAX_KEYS_KEPT - 1) * KEY_SIZE));
    record_set_bytes(&network->revoked_keys, (ProtobufCBinaryData){keys.size, (uint8_t *)keys.data});
}

static void revoke_one(struct controller *controller, const char *name, const char *by)
{
    Machine *machine = machine_named(controller, name);
    struct live_node *node = node_find(controller, name);
    if (machine && !machine->revoke_time) {
        machine->revoke_time = now_s(controller);
        log_line("%s has revoked the key of %s", by, name);
        relays_shut_out(controller, name);
        note_key(network_record(controller), machine->key);
    }
    if (!node || (machine && !machine->role->compute))
        return;
    node_apply(controller, node, &(struct node_change){.event = NODE_AGENT_WENT});
    node_forget_contact(node);
    record_set_text(&node->status->origin, "");
    node_store(controller, node);
    node_give_up(controller, node, "Key revoked", "had its key revoked");
}

/* At worst a machine that lies shuts another out, and only in the day after a restore. */
void revocations_recover(struct controller *controller, const struct relay *witness, ProtobufCBinaryData keys)
{
    bool any = false;
    if (!restore_is_open(controller))
        return;
    for (size_t at = 0; at + KEY_SIZE <= MIN(keys.len, (size_t)MAX_KEYS_KEPT * KEY_SIZE); at += KEY_SIZE) {
        struct key32 key;
        memcpy(key.bytes, keys.data + at, KEY_SIZE);
        const Machine *machine = machine_with_key(controller, &key);
        if (!machine || machine->revoke_time || machine->join_time > restore_record(controller)->backup_time)
            continue;
        const char *by = text_or(witness->name, "a controller's machine");
        notice_add(controller, "%s was revoked after the backup was made, as %s remembers, and is shut out again",
                   machine->name, by);
        revoke_one(controller, machine->name, by);
        any = true;
    }
    if (!any)
        return;
    network_store(controller);
    terms_send_to_all(controller);
}

static bool check_forgettable(const struct call *call, const char *name)
{
    int index = cluster_find_node(call->controller->cluster, name);
    const struct node *declared = index >= 0 ? &call->controller->cluster->nodes.items[index] : NULL;
    return !declared || !declared->at.line ||
           FAIL(call->err, "%s is in %s; take it out there", name, declared->at.file);
}

/* Returns the network's record without those nodes, on the heap. */
static Network *without_nodes(const Network *network, const char *names)
{
    Network *rest = record_clone(network);
    for (size_t i = rest->n_nodes; i--;) {
        if (!list_has(names, rest->nodes[i]->name))
            continue;
        record_free(rest->nodes[i]);
        rest->nodes[i] = rest->nodes[--rest->n_nodes];
    }
    return rest;
}

static bool forget(const struct call *call, const struct words *names)
{
    SCOPED(buf, list);
    struct controller *controller = call->controller;
    SCOPED(job_set, jobs);
    jobs_list_running(controller, &jobs);
    VEC_EACH (name, names) {
        if (!check_forgettable(call, *name))
            return false;
        VEC_EACH (job, &jobs)
            if (job_index_of_node(*job, *name) >= 0)
                return FAIL(call->err, "job %u, which had %s, has yet to end; try again then", (*job)->record->id,
                            *name);
    }
    text_join(&list, names->items, names->count, ",");
    if (!cluster_take_network(controller, without_nodes(network_record(controller), buf_text(&list)), call->err))
        return false;
    network_store(controller);
    return true;
}

bool validate_revoke(const struct call *call)
{
    SCOPED(arena, arena);
    SCOPED(words, names);
    if (!hostlist_expand(&arena, call->message->revoke->names, &names, call->err))
        return false;
    VEC_EACH (name, &names) {
        const struct live_node *node = node_find(call->controller, *name);
        if (!machine_named(call->controller, *name) && (!node || node->agent))
            return REFUSE(call->err, ERR_INVALID_NODE_NAME,
                          "no machine has joined as %s; `berth machines` lists those that have", *name);
    }
    return true;
}

bool handle_revoke(const struct call *call)
{
    SCOPED(arena, arena);
    SCOPED(words, names);
    struct controller *controller = call->controller;
    if (!hostlist_expand(&arena, call->message->revoke->names, &names, call->err))
        return false;

    VEC_EACH (name, &names)
        revoke_one(controller, *name, caller_name(call));
    network_store(controller);
    terms_send_to_all(controller);
    if (call->message->revoke->forget && !forget(call, &names)) {
        error_prefix(call->err, "revoked, but not forgotten: ");
        return false;
    }
    call_done(call, "");
    return true;
}
