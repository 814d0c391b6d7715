#include "daemon/controller/machines/addresses.h"

#include "daemon/controller/tables/network.h"
#include "lib/net/tcp.h"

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
    const Network *network = network_record(controller);
    text_split(arena, network->port ? controller->cluster->settings.network.controllers : "", ",", &hosts);
    VEC_EACH (host, &hosts)
        if (!streq(*host, "localhost"))
            add_once(addresses, tcp_address(arena, *host, network->port));
    for (size_t i = 0; i < network->n_addresses; i++)
        if (with_paths || *network->addresses[i] != '/')
            add_once(addresses, network->addresses[i]);
}

bool network_note_addresses(Network *network, const struct words *fresh)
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
    for (size_t i = 0; i < MIN(all.count, MAX_CONTROLLER_ADDRESSES); i++)
        RECORD_APPEND(network, addresses, xstrdup(all.items[i]));
    return all.count != before;
}
