#include "daemon/controller/machines/hello.h"

#include "daemon/controller/machines/addresses.h"
#include "daemon/controller/machines/revoke.h"
#include "daemon/controller/machines/terms.h"
#include "daemon/controller/nodes/contact.h"
#include "daemon/controller/tables/network.h"
#include "daemon/controller/tables/nodes.h"
#include "lib/net/tcp.h"

bool authorize_hello(const struct call *call)
{
    struct relay *relay = call->peer->relay;
    if (relay->admitted)
        return true;
    const Machine *machine = machine_with_key(call->controller, &relay->end.key);
    relay->name = machine ? arena_strdup(&relay->arena, machine->name) : ""; /* which the log of a refusal needs */
    const char *hint = "join it again, with a line from `berth token`";
    if (machine && machine->revoke_time)
        return call_refuse_machine_as(call, ERR_KEY_REVOKED, hint);
    if (!machine && !is_cluster_key(call->controller, &relay->end.key))
        return call_refuse_machine_as(call, ERR_KEY_UNKNOWN, hint);
    return true;
}

/* A controller's machine has every role. */
static void admit(struct controller *controller, struct peer *peer)
{
    const Machine *machine = machine_with_key(controller, &peer->relay->end.key);
    relay_admit(controller, peer, machine ? machine->role : &(Role){.compute = true, .login = true, .admin = true});
    terms_send(controller, peer);
}

bool handle_hello(const struct call *call)
{
    SCOPED(arena, arena);
    SCOPED(words, addresses);
    struct controller *controller = call->controller;
    struct relay *relay = call->peer->relay;
    const Hello *hello = call->message->hello;
    if (!relay->admitted)
        admit(controller, call->peer);
    revocations_recover(controller, relay, hello->revoked_keys);
    relay->port = hello->port;
    for (size_t i = 0; relay->port && i < nodes_count(controller); i++) {
        struct live_node *node = node_at(controller, i);
        if (node->agent && (node->agent->via == relay || (!node->agent->via && !*relay->end.host)))
            node_note_contact(controller, node);
    }
    for (size_t i = 0;
         !*relay->name && network_record(controller)->port && i < MIN(hello->n_hosts, MAX_CONTROLLER_ADDRESSES); i++)
        VEC_PUSH(&addresses, tcp_address(&arena, hello->hosts[i], network_record(controller)->port));
    if (addresses.count && network_note_addresses(network_record(controller), &addresses)) {
        network_store(controller);
        terms_send_to_all(controller);
    }
    return true;
}
