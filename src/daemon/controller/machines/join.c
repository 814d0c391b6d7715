#include "daemon/controller/machines/join.h"

#include <ctype.h>

#include "daemon/controller/config/replace.h"
#include "daemon/controller/machines/addresses.h"
#include "daemon/controller/machines/tokens.h"
#include "daemon/controller/nodes/lifecycle.h"
#include "daemon/controller/nodes/status.h"
#include "daemon/controller/tables/network.h"
#include "daemon/controller/tables/nodes.h"
#include "lib/base/hostlist.h"
#include "lib/base/log.h"
#include "lib/wire/channel.h"

/* Time limits travel as times of day, so a node's clock must be near the controller's. */
enum { MAX_SKEW_S = 10 };
enum { LONGEST_NAME = 64, MAX_USERS_NAMED = 5 };

static bool check_clock_and_owner(const struct call *call, struct arena *arena)
{
    const struct controller_io *io = call->controller->io;
    const Join *join = call->message->join;
    int64_t waited_ms = (steady_us(call->controller) - call->names->since_us) / 1000; /* for the name service */
    double skew_s = ((double)join->time_ms - (double)(io->now_ms(io->context) - waited_ms)) / 1000;
    if (skew_s > MAX_SKEW_S || -skew_s > MAX_SKEW_S)
        return call_refuse_machine(call,
                                   arena_printf(arena, "this machine's clock is %.0f seconds %s the controller's",
                                                MAX(skew_s, -skew_s), skew_s > 0 ? "ahead of" : "behind"),
                                   "have both follow a time server, with chrony or systemd-timesyncd");
    return (join->identity_case && join->uid == io->uid) ||
           call_refuse_machine(
               call,
               arena_printf(arena, "the cluster belongs to user %u, and only that user can join a machine to it",
                            io->uid),
               io->uid ? "it was started without root" : "run it as root");
}

/* Jobs run by number, so a number that is someone else's on the new machine would give away their files. */
static bool check_users(const struct call *call, struct arena *arena, struct buf *notes)
{
    SCOPED(buf, clashes);
    SCOPED(buf, unknown);
    const struct controller_io *io = call->controller->io;
    const Join *join = call->message->join;
    size_t clash_count = 0, unknown_count = 0;
    for (size_t i = 0; i < join->n_users && !io->uid && !name_inquiry_is_full(call->names); i++) {
        const LocalUser *user = join->users[i];
        uid_t uid = user->uid;
        bool known = user_cache_find_uid(call->controller->users, user->name, &uid);
        const char *holder = user_cache_name(call->controller->users, user->uid);
        bool taken = !known && !parse_u32(holder, &(uint32_t){0});
        if (uid != user->uid && clash_count++ < MAX_USERS_NAMED)
            buf_printf(&clashes, "; %s is %u here and %u there", user->name, user->uid, uid);
        else if (taken && clash_count++ < MAX_USERS_NAMED)
            buf_printf(&clashes, "; %u is %s here and %s there", user->uid, user->name, holder);
        else if (!known && !taken && unknown_count++ < MAX_USERS_NAMED)
            buf_printf(&unknown, ", %s", user->name);
    }
    if (!call_names_are_known(call, call->err))
        return false;
    if (unknown_count)
        buf_printf(notes, "warning: the controller does not know %zu of this machine's users (%s%s)\n", unknown_count,
                   unknown.data + 2, unknown_count > MAX_USERS_NAMED ? "..." : "");
    return !clash_count ||
           call_refuse_machine(call, arena_printf(arena, "user ids differ from the controller's: %s", clashes.data + 2),
                               "give each user one id on every machine, then join again");
}

static bool is_plain_name(const char *name)
{
    for (const char *at = name; *at; at++)
        if (!isalnum((unsigned char)*at) && (at == name || !strchr("-_.", *at)))
            return false;
    return *name && strlen(name) <= LONGEST_NAME && !list_has_ignoring_case("ALL,DEFAULT", name);
}

/* The config's name for the machine, if it has one. */
static const char *choose_name(const struct call *call)
{
    const Join *join = call->message->join;
    const char *host = join->node->name, *by_address = NULL;
    VEC_EACH (node, &call->controller->cluster->nodes) {
        if (join->named ? streq(node->name, host)
                        : hostnames_match(node->name, host) || hostnames_match(node->hostname, host))
            return node->name;
        if (!join->named && !by_address && streq(node->address, call->peer->relay->end.host))
            by_address = node->name;
    }
    return by_address ? by_address : host;
}

/* A cloud node may be a new machine each time that it is switched on. */
static bool awaits_new_machine(const struct controller *controller, const struct live_node *node)
{
    if (!node || node->agent || !node_declared(controller, node)->is_cloud)
        return false;
    VEC_EACH (peer, relays_admitted(controller))
        if (streq((*peer)->relay->name, node->status->name))
            return false;
    return node_power(controller, node) == POWER__GOING_UP;
}

static bool check_name(const struct call *call, const char *name, struct arena *arena)
{
    const struct key32 *key = &call->peer->relay->end.key;
    const Machine *named = machine_named(call->controller, name), *own = machine_with_key(call->controller, key);
    const struct live_node *node = node_find(call->controller, name);
    if (!node && !is_plain_name(name))
        return call_refuse_machine(call, "that cannot be the name of a machine",
                                   "give --name one of letters, digits, dots and dashes");
    if (own && own->revoke_time)
        return call_refuse_machine_as(call, ERR_KEY_REVOKED, "");
    if (is_cluster_key(call->controller, key) || (own && own != named))
        return call_refuse_machine(
            call, arena_printf(arena, "this machine has joined as %s", own ? own->name : "a controller"),
            "to change its name, revoke that one first");
    if (!named && node && node->agent)
        return call_refuse_machine(call, arena_printf(arena, "the name %s belongs to a controller's machine", name),
                                   "choose another with --name");
    bool taken = named ? named != own && !named->revoke_time : node && *node->status->origin;
    return !taken || awaits_new_machine(call->controller, node) ||
           call_refuse_machine(
               call, arena_printf(arena, "the name %s belongs to another machine", name),
               arena_printf(
                   arena,
                   "choose one with --name; or if this replaces that machine, run `berth revoke %s` on the controller",
                   name));
}

static bool add_node(const struct call *call, const char *name, struct buf *notes)
{
    struct controller *controller = call->controller;
    int index = cluster_find_node(controller->cluster, name);
    if (index < 0 || !controller->cluster->nodes.items[index].at.line) {
        Network *network = record_clone(network_record(controller));
        JoinedNode *node = record_clone(call->message->join->node);
        size_t at = 0;
        record_set_text(&node->name, name);
        while (at < network->n_nodes && !streq(network->nodes[at]->name, name))
            at++;
        if (at == network->n_nodes)
            RECORD_APPEND(network, nodes, NULL);
        record_free(network->nodes[at]);
        network->nodes[at] = node;
        if (!cluster_take_network(controller, network, call->err))
            return false;
    }
    uint32_t own = (uint32_t)cluster_find_node(controller->cluster, name);
    bool is_used = false;
    VEC_EACH (partition, &controller->cluster->partitions)
        if (partition->node_count && bsearch(&own, partition->nodes, partition->node_count, sizeof(own), compare_u32))
            is_used = true;
    if (!is_used)
        buf_printf(
            notes,
            "warning: %s is in no partition; name it in one, or write Nodes=ALL, and run `scontrol reconfigure`\n",
            name);
    node_apply(controller, node_at(controller, own), &(struct node_change){.event = NODE_RETURN});
    return true;
}

static void enter(const struct call *call, const char *name, const Role *role)
{
    const struct relay *relay = call->peer->relay;
    Machine *machine = machine_named(call->controller, name);
    if (!machine) {
        machine = record_new(&machine__descriptor);
        RECORD_APPEND(network_record(call->controller), machines, machine);
    }
    record_set_text(&machine->name, name);
    record_set_text(&machine->address, relay->end.host);
    record_set_bytes(&machine->key, key_data(&relay->end.key));
    record_free(machine->role);
    machine->role = record_clone(role);
    machine->join_time = now_s(call->controller);
    machine->revoke_time = 0;
    network_store(call->controller);
    log_line("%s has joined from %s", name, relay->end.host);
}

bool validate_join(const struct call *call)
{
    return call->message->join->node || FAIL_CODE(call->err, ERR_INCOMPLETE_REQUEST);
}

bool authorize_join(const struct call *call)
{
    const Token *token = token_find(call->controller, call->message->join->secret);
    if (token && token->role && token->expiry > now_s(call->controller))
        return true;
    return call_refuse_machine(call, token ? "the token has expired" : "the token is wrong, or has been cancelled",
                               "`berth token` on the controller makes a new one");
}

bool handle_join(const struct call *call)
{
    SCOPED(arena, arena);
    SCOPED(buf, notes);
    SCOPED(words, addresses);
    const Token *token = token_find(call->controller, call->message->join->secret);
    const Machine *own = machine_with_key(call->controller, &call->peer->relay->end.key);
    const Role *had = own && !own->revoke_time ? own->role : token->role; /* joining again adds roles */
    Role role = ROLE__INIT;
    role.compute = token->role->compute || had->compute;
    role.login = token->role->login || had->login;
    role.admin = token->role->admin || had->admin;
    const char *name = arena_strdup(&arena, choose_name(call));
    if (!check_clock_and_owner(call, &arena) || !check_users(call, &arena, &notes) || !check_name(call, name, &arena) ||
        (role.compute && !add_node(call, name, &notes)))
        return false;
    enter(call, name, &role);

    Membership membership = MEMBERSHIP__INIT;
    Joined joined = JOINED__INIT;
    network_list_addresses(call->controller, false, &arena, &addresses);
    RECORD_BORROW(&membership, addresses, &addresses);
    membership.name = (char *)name;
    membership.role = &role;
    joined.membership = &membership;
    joined.notes = (char *)buf_text(&notes);
    call_answer(call, MESSAGE(JOINED, joined, &joined));
    return true;
}
