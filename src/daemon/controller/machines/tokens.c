#include "daemon/controller/machines/tokens.h"

#include "daemon/controller/machines/addresses.h"
#include "daemon/controller/machines/listen.h"
#include "daemon/controller/tables/network.h"
#include "lib/statedir/reserved_ids.h"
#include "lib/wire/channel.h"

/* An expired token is kept for a while, so that its holder can be told so. */
enum { EXPIRED_KEPT_S = 7 * 86400 };

static void drop_tokens(Network *network, int64_t expired_before)
{
    for (size_t i = network->n_tokens; i--;) {
        if (network->tokens[i]->expiry >= expired_before)
            continue;
        record_free(network->tokens[i]);
        network->tokens[i] = network->tokens[--network->n_tokens];
    }
}

static bool has_no_account(void *users, uid_t id)
{
    bool is_free = parse_u32(user_cache_name(users, id), &(uint32_t){0});
    return parse_u32(user_cache_group_name(users, id), &(uint32_t){0}) && is_free;
}

/* `*id` stays 0 if none is free, which matters only to a controller that still has root. */
static bool find_reserved_id(const struct call *call, uid_t *id)
{
    struct error unused;
    if (call->controller->io->uid == 0)
        reserved_id_choose(RESERVED_CONTROLLER, has_no_account, call->controller->users, id, &unused);
    return call_names_are_known(call, call->err);
}

static bool open_port(const struct call *call, uint32_t asked, struct error *err)
{
    struct controller *controller = call->controller;
    uid_t reserved_id = 0;
    Network *network = network_record(controller);
    uint32_t before = network->port;
    if (before && (!asked || asked == before))
        return true;
    if (before && network->n_machines)
        return FAIL_HINTED(err, "The port was not changed", "machines have joined on port %u", before);
    if (!before && !find_reserved_id(call, &reserved_id))
        return false;
    network->port = asked ? asked : controller->cluster->settings.network.port;
    if (network_open(controller, reserved_id, err))
        return true;
    network->port = before;
    return false;
}

/* A request with no secret cancels all tokens. */
bool validate_make_token(const struct call *call)
{
    const MakeToken *request = call->message->make_token;
    if (request->secret.len &&
        (request->secret.len != TOKEN_SECRET_SIZE || !request->role || request->port > UINT16_MAX))
        return FAIL_CODE(call->err, ERR_INCOMPLETE_REQUEST);
    return true;
}

bool handle_make_token(const struct call *call)
{
    SCOPED(arena, arena);
    SCOPED(words, addresses);
    struct controller *controller = call->controller;
    const MakeToken *request = call->message->make_token;
    TokenMade made = TOKEN_MADE__INIT;
    bool cancels = !request->secret.len;

    if (!cancels && !open_port(call, request->port, call->err))
        return false;
    drop_tokens(network_record(controller), cancels ? NEVER : now_s(controller) - EXPIRED_KEPT_S);
    if (!cancels) {
        struct key32 digest = key_digest(request->secret);
        Token *token = record_new(&token__descriptor);
        record_set_bytes(&token->digest, key_data(&digest));
        token->role = record_clone(request->role);
        made.expiry = token->expiry = now_s(controller) + request->valid_s;
        RECORD_APPEND(network_record(controller), tokens, token);
    }
    network_store(controller);
    network_list_addresses(controller, false, &arena, &addresses);
    RECORD_BORROW(&made, addresses, &addresses);
    made.cluster_key = key_data(network_public_key(controller));
    call_answer(call, MESSAGE(TOKEN_MADE, token_made, &made));
    return true;
}

const Token *token_find(const struct controller *controller, ProtobufCBinaryData secret)
{
    const Network *network = network_record(controller);
    struct key32 digest = key_digest(secret);
    for (size_t i = 0; i < network->n_tokens; i++)
        if (key_equals(&digest, network->tokens[i]->digest))
            return network->tokens[i];
    return NULL;
}
