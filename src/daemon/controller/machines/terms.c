#include "daemon/controller/machines/terms.h"

#include "daemon/controller/config/client_hooks.h"
#include "daemon/controller/core/outbox.h"
#include "daemon/controller/machines/addresses.h"
#include "daemon/controller/tables/network.h"
#include "daemon/controller/tables/relays.h"
#include "lib/wire/channel.h"

enum { LONGEST_PING_S = 10 };
/* A tunnel outwaits the controller, so that a job ends as NODE_FAIL and not by its srun's failure. */
enum { GRACE_PINGS = 8 };

struct terms {
    uint32_t ping_s;       /* as relays were last told; or 0 */
    struct buf cli_filter; /* the script's text */
};

struct terms *terms_new(void)
{
    return xcalloc(1, sizeof(struct terms));
}

void terms_free(struct terms *terms)
{
    buf_done(&terms->cli_filter);
    free(terms);
}

void terms_send(struct controller *controller, struct peer *peer)
{
    SCOPED(arena, arena);
    SCOPED(words, addresses);
    const struct settings *site = &controller->cluster->settings;
    uint32_t timeout_s = site->network.node_timeout_s == UNLIMITED ? 0 : site->network.node_timeout_s;
    ClientHooks hooks = hooks_for_commands(controller);
    Terms terms = TERMS__INIT;
    network_list_addresses(controller, !*peer->relay->name, &arena, &addresses);
    RECORD_BORROW(&terms, addresses, &addresses);
    terms.epoch = controller->io->epoch;
    terms.ping_s = LONGEST_PING_S;
    if (terms.epoch) /* so that a new leader is soon found */
        terms.ping_s = 1;
    else if (timeout_s)
        terms.ping_s = MAX(1, MIN(timeout_s / 8, LONGEST_PING_S));
    terms.silence_s = timeout_s ? timeout_s + GRACE_PINGS * terms.ping_s : 0;
    terms.patience_s = site->message_timeout_s;
    terms.tunnel_port = network_record(controller)->port && peer->relay->role.compute ? site->network.tunnel_port : 0;
    terms.hooks = &hooks;
    terms.revoked_keys = network_record(controller)->revoked_keys;
    terms.cli_filter =
        (ProtobufCBinaryData){controller->terms->cli_filter.size, (uint8_t *)controller->terms->cli_filter.data};
    controller->terms->ping_s = terms.ping_s;
    peer_send(controller, peer, MESSAGE(TERMS, terms, &terms));
}

void terms_send_to_all(struct controller *controller)
{
    VEC_EACH (peer, relays_admitted(controller))
        terms_send(controller, *peer);
}

uint32_t terms_ping_s(const struct controller *controller)
{
    return MAX(1, controller->terms->ping_s);
}

void hooks_publish(struct controller *controller)
{
    const struct controller_io *io = controller->io;
    ClientHooks hooks = hooks_for_commands(controller);
    buf_done(&controller->terms->cli_filter);
    if (*hooks.cli_filter)
        io->read_text(io->context, hooks.cli_filter, &controller->terms->cli_filter);
    io->publish_hooks(io->context, &hooks);
}
