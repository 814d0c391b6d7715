/* The relays' connections. Each is TLS, and carries all the callers of one machine as numbered streams.
 *
 * A connection is a stranger (lib/net/strangers.h) until the controller's logic has admitted its key. A stranger may
 * send one small message. An admitted relay is dropped when it stops pinging or its key is revoked, and its callers are
 * then lost, not closed, so that a job which one of them waits for is kept for a while.
 *
 * No message that is unknown, or that needs what this release lacks, ends an admitted relay's connection. */
#pragma once

#include "daemon/controller/server/callers.h"

struct relay_server;

struct relay_server_setup {
    uv_loop_t *loop;
    const char *state;
    struct election *election;
    const struct run_as *run_as;
    struct callers *callers;
};

/* It takes no connection until it is opened. */
struct relay_server *relay_server_new(const struct relay_server_setup *setup);
void relay_server_free(struct relay_server *server);

/* Whom relays talk to from now on. There must be none. */
void relay_server_attach(struct relay_server *server, struct controller *controller);

/* As `open_network` in struct controller_io. Root must have been given up if the network has a port. */
bool relay_server_open(struct relay_server *server, const Network *network, struct arena *arena,
                       struct words *addresses, struct error *err);
bool relay_server_is_open(const struct relay_server *server);
/* Takes no more connections. */
void relay_server_shut(struct relay_server *server);
/* Drops every connection, with its callers. */
void relay_server_drop_all(struct relay_server *server);
