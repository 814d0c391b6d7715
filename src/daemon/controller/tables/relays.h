/* The relays that are connected, each of which speaks for one machine.
 *
 * A relay is known by the key that it proved in the TLS handshake. Until it has been admitted it may only ask to join.
 */
#pragma once

#include "daemon/controller/core/context.h"
#include "daemon/controller/core/io.h"
#include "daemon/controller/core/peer.h"

struct relay {
    struct arena arena;
    struct relay_end end;
    const char *name; /* as its machine joined; "" for a controller's machine */
    Role role;
    bool admitted;
    uint32_t port; /* of its tunnels */
    /* From its last ping. */
    uint32_t load_hundredths;
    uint64_t free_mem_mb;
    char *controller; /* "HOST:STATE", if one runs there; on the heap, or NULL */
};

struct relays *relays_new(void);
void relays_free(struct relays *relays);

/* Makes the peer a relay that has not been admitted. */
void relay_open(struct peer *peer, const struct relay_end *end);
void relay_close(struct controller *controller, struct peer *peer);
void relay_admit(struct controller *controller, struct peer *peer, const Role *role);
/* Those of the machine are no longer admitted, and are told why. */
void relays_shut_out(struct controller *controller, const char *machine);
void relay_note_ping(struct relay *relay, const Ping *ping);

const struct peer_set *relays_admitted(const struct controller *controller);
/* The address by which other machines last reached this one, or else the loopback address. */
const char *relays_own_host(const struct controller *controller);
/* Appends "HOST:STATE" for each controller that stands by. */
void relays_list_standbys(const struct controller *controller, struct words *origins);
