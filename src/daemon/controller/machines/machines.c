/* Admitting relays, and telling them the terms. */
#include "daemon/controller/machines/machines.h"

#include "lib/base/log.h"
#include "lib/net/tcp.h"

enum { MAX_ADDRESSES = 32, LONGEST_PING_S = 10 };
/* A tunnel outwaits the controller, so that a job ends as NODE_FAIL and not by its srun's failure. */
enum { GRACE_PINGS = 8 };

Machine *machine_named(const struct controller *controller, const char *name)
{
    for (size_t i = 0; i < controller->network->n_machines; i++)
        if (streq(controller->network->machines[i]->name, name))
            return controller->network->machines[i];
    return NULL;
}

Machine *machine_with_key(const struct controller *controller, const struct key32 *key)
{
    for (size_t i = 0; i < controller->network->n_machines; i++)
        if (controller->network->machines[i]->role && controller->network->machines[i]->key.len == KEY_SIZE &&
            memcmp(controller->network->machines[i]->key.data, key->bytes, KEY_SIZE) == 0)
            return controller->network->machines[i];
    return NULL;
}

bool is_cluster_key(const struct controller *controller, const struct key32 *key)
{
    return controller->network->secret_key.len && key_equals(key, key_data(&controller->cluster_key));
}

static void add_once(struct words *addresses, const char *address)
{
    VEC_EACH (known, addresses)
        if (streq(*known, address))
            return;
    VEC_PUSH(addresses, address);
}

void network_list_addresses(const struct controller *controller, bool with_paths, struct arena *arena,
                            struct words *addresses)
{
    SCOPED(words, hosts);
    const Network *network = controller->network;
    text_split(arena, network->port ? controller->cluster->settings.network.controllers : "", ",", &hosts);
    VEC_EACH (host, &hosts)
        if (!streq(*host, "localhost"))
            add_once(addresses, tcp_address(arena, *host, network->port));
    for (size_t i = 0; i < network->n_addresses; i++)
        if (with_paths || *network->addresses[i] != '/')
            add_once(addresses, network->addresses[i]);
}

void network_store(struct controller *controller)
{
    batch_put_document(&controller->batch, controller->network);
}

static void send_terms(struct controller *controller, struct peer *peer)
{
    SCOPED(arena, arena);
    SCOPED(words, addresses);
    const struct settings *site = &controller->cluster->settings;
    uint32_t timeout_s = site->network.node_timeout_s == UNLIMITED ? 0 : site->network.node_timeout_s;
    ClientHooks hooks = hooks_for_commands(controller);
    Terms terms = TERMS__INIT;
    network_list_addresses(controller, !*peer->trunk->name, &arena, &addresses);
    RECORD_BORROW(&terms, addresses, &addresses);
    terms.epoch = store_epoch(controller->io->store);
    terms.ping_s = terms.epoch ? 1 : MAX(1, MIN(timeout_s ? timeout_s / 8 : UNLIMITED, LONGEST_PING_S));
    terms.silence_s = timeout_s ? timeout_s + GRACE_PINGS * terms.ping_s : 0;
    terms.patience_s = site->message_timeout_s;
    terms.tunnel_port = controller->network->port && peer->trunk->role.compute ? site->network.tunnel_port : 0;
    terms.hooks = &hooks;
    terms.revoked_keys = controller->network->revoked_keys;
    terms.cli_filter = (ProtobufCBinaryData){controller->cli_filter.size, (uint8_t *)controller->cli_filter.data};
    controller->ping_s = terms.ping_s;
    peer_send(controller, peer, MESSAGE(TERMS, terms, &terms));
}

void machines_tell_terms(struct controller *controller)
{
    VEC_EACH (peer, &controller->trunks)
        send_terms(controller, *peer);
}

/* Puts them first. Returns whether any is new. */
static bool note_addresses(Network *network, const struct words *fresh)
{
    SCOPED(arena, arena);
    SCOPED(words, all);
    VEC_EACH (address, fresh)
        add_once(&all, *address);
    size_t before = network->n_addresses;
    for (size_t i = 0; i < before; i++) {
        add_once(&all, arena_strdup(&arena, network->addresses[i]));
        record_set_text(&network->addresses[i], "");
    }
    network->n_addresses = 0;
    for (size_t i = 0; i < MIN(all.count, MAX_ADDRESSES); i++)
        RECORD_APPEND(network, addresses, xstrdup(all.items[i]));
    return all.count != before;
}

static void add_digest(void *sum, void *text)
{
    struct key32 digest = key_digest((ProtobufCBinaryData){strlen(text), text});
    for (size_t i = 0; i < KEY_SIZE; i++)
        ((struct key32 *)sum)->bytes[i] += digest.bytes[i];
}

/* The files may lie in another directory on each machine, so only what they hold counts. */
static struct key32 digest_config(const struct cluster *cluster)
{
    struct key32 sum = {0};
    map_visit(&cluster->texts, add_digest, &sum);
    return sum;
}

bool network_has_other_config(const Network *network, const struct cluster *cluster)
{
    struct key32 digest = digest_config(cluster);
    return network->config_digest.len && !key_equals(&digest, network->config_digest);
}

void network_note_config(struct controller *controller)
{
    if (!store_epoch(controller->io->store))
        return;
    struct key32 digest = digest_config(controller->cluster);
    record_set_bytes(&controller->network->config_digest, key_data(&digest));
    network_store(controller);
}

bool network_open(struct controller *controller, struct error *err)
{
    SCOPED(arena, arena);
    SCOPED(words, addresses);
    const struct controller_io *io = controller->io;
    Network *network = controller->network;
    struct key32 secret;
    if (!key_take(network->secret_key, &secret)) {
        secret = key_random();
        record_set_bytes(&network->secret_key, key_data(&secret));
    }
    controller->cluster_key = key_public(&secret);
    if (!io->open_network(io->context, network, &arena, &addresses, err))
        return false;
    while (!store_epoch(io->store) && network->n_addresses) /* no other machine can lead */
        record_set_text(&network->addresses[--network->n_addresses], "");
    note_addresses(network, &addresses);
    network_note_config(controller);
    network_store(controller);
    machines_tell_terms(controller);
    return true;
}

struct peer *controller_accept_relay(struct controller *controller, void *connection, const struct trunk_end *end)
{
    struct peer *peer = controller_accept(controller, connection, STRANGER, STRANGER);
    struct trunk *trunk = peer->trunk = xcalloc(1, sizeof(*trunk));
    *trunk = (struct trunk){.end = *end, .name = "", .role = ROLE__INIT};
    trunk->end.host = arena_strdup(&trunk->arena, end->host);
    trunk->end.own_host = arena_strdup(&trunk->arena, end->own_host);
    return peer;
}

struct peer *controller_accept_through(struct controller *controller, void *connection, struct peer *relay,
                                       const Caller *caller)
{
    struct peer *peer = controller_accept(controller, connection, STRANGER, caller->gid);
    peer->via = relay->trunk;
    peer->claimed_uid = caller->identity_case ? caller->uid : STRANGER;
    return peer;
}

bool controller_admits(const struct peer *relay)
{
    return relay->trunk->admitted;
}

uint32_t controller_ping_s(const struct controller *controller)
{
    return MAX(1, controller->ping_s);
}

void controller_note_ping(struct peer *relay, const Ping *ping)
{
    relay->trunk->load_hundredths = ping->load_hundredths;
    relay->trunk->free_mem_mb = ping->free_mem_mb;
    free(relay->trunk->controller);
    relay->trunk->controller = *ping->controller && !*relay->trunk->name ? xstrdup(ping->controller) : NULL;
}

void machines_list_standbys(const struct controller *controller, struct words *origins)
{
    VEC_EACH (peer, &controller->trunks)
        if ((*peer)->trunk->controller && !streq((*peer)->trunk->controller, controller->io->origin))
            VEC_PUSH(origins, (*peer)->trunk->controller);
}

static void log_trunk_refusal(const struct peer *peer, const char *cause)
{
    const struct trunk *trunk = peer->trunk ? peer->trunk : peer->via;
    log_refusal("refused %s%s%s: %s", trunk->name, *trunk->name ? " at " : "", text_or(trunk->end.host, "a relay here"),
                cause);
}

bool trunk_refuse(const struct peer *peer, struct error *err, const char *text, const char *hint)
{
    log_trunk_refusal(peer, text);
    return FAIL_HINTED(err, text, "%s", hint);
}

bool trunk_refuse_as(const struct peer *peer, struct error *err, enum error_code code, const char *hint)
{
    log_trunk_refusal(peer, code == ERR_ACCESS_DENIED ? hint : error_code_words(code));
    return REFUSE(err, code, "%s", hint);
}

void trunk_drop(struct controller *controller, struct peer *peer)
{
    VEC_DROP(&controller->trunks, peer);
    arena_done(&peer->trunk->arena);
    free(peer->trunk->controller);
    free(peer->trunk);
}

void node_note_contact(struct controller *controller, struct node_state *node)
{
    const struct trunk *trunk = node->agent->via;
    for (size_t i = 0; !trunk && i < controller->trunks.count; i++)
        if (!*controller->trunks.items[i]->trunk->end.host)
            trunk = controller->trunks.items[i]->trunk;
    record_free(node->contact);
    node->contact = record_new(&contact__descriptor);
    if (!trunk)
        return;
    record_set_text(&node->contact->host, trunk->end.host);
    record_set_bytes(&node->contact->key, key_data(&trunk->end.key));
    node->contact->port = trunk->port;
}

const char *node_host(const struct controller *controller, const struct node_state *node)
{
    const struct node *declared =
        &controller->cluster->nodes.items[cluster_find_node(controller->cluster, node->status->name)];
    if (!controller->cluster->emulated && controller->network->port && origin_find(declared->origins, "NodeAddr") &&
        !list_has("localhost,127.0.0.1", declared->address))
        return declared->address;
    return node->contact ? node->contact->host : "";
}

void node_read_load(const struct node_state *node, NodeInfo *info)
{
    const struct trunk *trunk = node->agent ? node->agent->via : NULL;
    if (!trunk)
        return;
    info->load_hundredths = trunk->load_hundredths;
    info->free_mem_mb = trunk->free_mem_mb;
}

static bool admit(const struct call *call)
{
    struct controller *controller = call->controller;
    struct trunk *trunk = call->peer->trunk;
    const Machine *machine = machine_with_key(controller, &trunk->end.key);
    trunk->name = machine ? arena_strdup(&trunk->arena, machine->name) : "";
    if (machine ? machine->revoke_time != 0 : !is_cluster_key(controller, &trunk->end.key))
        return trunk_refuse_as(call->peer, call->err, machine ? ERR_KEY_REVOKED : ERR_KEY_UNKNOWN,
                               "join it again, with a line from `berth token`");
    trunk->role.compute = !machine || machine->role->compute;
    trunk->role.login = !machine || machine->role->login;
    trunk->role.admin = !machine || machine->role->admin;
    trunk->admitted = true;
    VEC_PUSH(&controller->trunks, call->peer);
    if (*trunk->end.own_host && !text_after(trunk->end.own_host, "127."))
        record_set_text(&controller->own_host, trunk->end.own_host);
    send_terms(controller, call->peer);
    return true;
}

bool handle_hello(const struct call *call)
{
    SCOPED(arena, arena);
    SCOPED(words, addresses);
    struct controller *controller = call->controller;
    struct trunk *trunk = call->peer->trunk;
    const Hello *hello = call->message->hello;
    if (!trunk->admitted && !admit(call))
        return false;
    revocations_recover(controller, trunk, hello->revoked_keys);
    trunk->port = hello->port;
    for (size_t i = 0; trunk->port && i < controller->cluster->nodes.count; i++) {
        struct node_state *node = controller->nodes[i];
        if (node->agent && (node->agent->via == trunk || (!node->agent->via && !*trunk->end.host)))
            node_note_contact(controller, node);
    }
    for (size_t i = 0; !*trunk->name && controller->network->port && i < MIN(hello->n_hosts, MAX_ADDRESSES); i++)
        VEC_PUSH(&addresses, tcp_address(&arena, hello->hosts[i], controller->network->port));
    if (addresses.count && note_addresses(controller->network, &addresses)) {
        network_store(controller);
        machines_tell_terms(controller);
    }
    return true;
}

bool handle_locate(const struct call *call)
{
    const struct node_state *node = node_find(call->controller, call->message->locate);
    if (!node || !node->contact || !node->contact->port)
        return FAIL(call->err, "the controller has not heard from its relay");
    Contact contact = *node->contact;
    contact.host = (char *)node_host(call->controller, node);
    peer_send(call->controller, call->peer, MESSAGE(CONTACT, contact, &contact));
    return true;
}

bool handle_list_machines(const struct call *call)
{
    SCOPED(arena, arena);
    SCOPED(map, connected);
    const Network *network = call->controller->network;
    MachineList list = MACHINE_LIST__INIT;
    VEC_EACH (peer, &call->controller->trunks)
        map_put_text(&connected, (*peer)->trunk->name, (*peer)->trunk);
    list.machines = ARENA_NEW(&arena, Machine *, network->n_machines);
    for (size_t i = 0; i < network->n_machines; i++) {
        Machine *machine = list.machines[list.n_machines++] = arena_copy(&arena, network->machines[i], sizeof(Machine));
        const struct trunk *trunk = map_get_text(&connected, machine->name);
        machine->connected = trunk != NULL;
        machine->address = trunk ? (char *)trunk->end.host : machine->address;
    }
    peer_send(call->controller, call->peer, MESSAGE(MACHINE_LIST, machine_list, &list));
    return true;
}
