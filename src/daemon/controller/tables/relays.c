#include "daemon/controller/tables/relays.h"

#include <assert.h>

#include "daemon/controller/core/outbox.h"

struct relays {
    struct peer_set admitted;
    char *own_host; /* or NULL */
};

struct relays *relays_new(void)
{
    return xcalloc(1, sizeof(struct relays));
}

void relays_free(struct relays *relays)
{
    VEC_FREE(&relays->admitted);
    free(relays->own_host);
    free(relays);
}

void relay_open(struct peer *peer, const struct relay_end *end)
{
    struct relay *relay = xcalloc(1, sizeof(*relay));
    *relay = (struct relay){.end = *end, .name = "", .role = ROLE__INIT};
    relay->end.host = arena_strdup(&relay->arena, end->host);
    relay->end.own_host = arena_strdup(&relay->arena, end->own_host);
    peer->relay = relay;
}

void relay_close(struct controller *controller, struct peer *peer)
{
    VEC_DROP(&controller->relays->admitted, peer);
    arena_done(&peer->relay->arena);
    free(peer->relay->controller);
    free(peer->relay);
    peer->relay = NULL;
}

void relay_admit(struct controller *controller, struct peer *peer, const Role *role)
{
    struct relay *relay = peer->relay;
    assert(!relay->admitted);
    relay->role.compute = role->compute;
    relay->role.login = role->login;
    relay->role.admin = role->admin;
    relay->admitted = true;
    VEC_PUSH(&controller->relays->admitted, peer);
    if (*relay->end.own_host && !text_after(relay->end.own_host, "127.")) {
        free(controller->relays->own_host);
        controller->relays->own_host = xstrdup(relay->end.own_host);
    }
}

void relays_shut_out(struct controller *controller, const char *machine)
{
    struct peer_set *admitted = &controller->relays->admitted;
    struct error err;
    error_set_code(&err, ERR_KEY_REVOKED);
    for (size_t i = admitted->count; i--;) {
        struct peer *peer = admitted->items[i];
        if (!streq(peer->relay->name, machine))
            continue;
        peer->relay->admitted = false;
        peer_send_failure(controller, peer, &err);
        VEC_SWAP_OUT(admitted, i);
    }
}

void relay_note_ping(struct relay *relay, const Ping *ping)
{
    relay->load_hundredths = ping->load_hundredths;
    relay->free_mem_mb = ping->free_mem_mb;
    free(relay->controller);
    relay->controller = NULL;
    if (*ping->controller && !*relay->name)
        relay->controller = xstrdup(ping->controller);
}

const struct peer_set *relays_admitted(const struct controller *controller)
{
    return &controller->relays->admitted;
}

const char *relays_own_host(const struct controller *controller)
{
    return text_or(controller->relays->own_host, "127.0.0.1");
}

void relays_list_standbys(const struct controller *controller, struct words *origins)
{
    VEC_EACH (peer, &controller->relays->admitted) {
        const char *origin = (*peer)->relay->controller;
        if (origin && !streq(origin, controller->io->origin))
            VEC_PUSH(origins, origin);
    }
}
