#include "daemon/controller/machines/listen.h"

#include "daemon/controller/machines/addresses.h"
#include "daemon/controller/machines/config_digest.h"
#include "daemon/controller/machines/terms.h"
#include "daemon/controller/tables/network.h"

bool network_open(struct controller *controller, uid_t reserved_id, struct error *err)
{
    SCOPED(arena, arena);
    SCOPED(words, addresses);
    const struct controller_io *io = controller->io;
    Network *network = network_record(controller);
    network_make_key(controller);
    if (!io->open_network(io->context, network, reserved_id, &arena, &addresses, err))
        return false;
    while (!io->epoch && network->n_addresses) /* no other machine can lead */
        record_set_text(&network->addresses[--network->n_addresses], "");
    network_note_addresses(network, &addresses);
    network_note_config(controller);
    network_store(controller);
    terms_send_to_all(controller);
    return true;
}
