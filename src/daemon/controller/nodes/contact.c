#include "daemon/controller/nodes/contact.h"

#include "daemon/controller/tables/network.h"
#include "daemon/controller/tables/relays.h"

/* An agent on the controller's own machine comes through no relay, but that machine has one for tunnels. */
static const struct relay *relay_of(const struct controller *controller, const struct peer *agent)
{
    if (agent->via)
        return agent->via;
    VEC_EACH (peer, relays_admitted(controller))
        if (!*(*peer)->relay->end.host)
            return (*peer)->relay;
    return NULL;
}

void node_note_contact(struct controller *controller, struct live_node *node)
{
    const struct relay *relay = relay_of(controller, node->agent);
    record_free(node->contact);
    node->contact = record_new(&contact__descriptor);
    if (!relay)
        return;
    record_set_text(&node->contact->host, relay->end.host);
    record_set_bytes(&node->contact->key, key_data(&relay->end.key));
    node->contact->port = relay->port;
}

void node_forget_contact(struct live_node *node)
{
    record_free(node->contact);
    node->contact = NULL;
}

const char *node_host(const struct controller *controller, const struct live_node *node)
{
    const struct node *declared = node_declared(controller, node);
    if (!controller->cluster->emulated && network_record(controller)->port && *node->status->address)
        return node->status->address;
    if (!controller->cluster->emulated && network_record(controller)->port &&
        origin_find(declared->origins, "NodeAddr") && !list_has("localhost,127.0.0.1", declared->address))
        return declared->address;
    return node->contact ? node->contact->host : "";
}
