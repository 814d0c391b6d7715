/* The relay's side of its tunnels: it forks one for each connection, and keeps count of them.
 *
 * An outgoing tunnel counts against its user until it ends. An incoming one is a stranger (lib/net/strangers.h) until
 * it is admitted or ends, so one that has been refused and lingers still holds its place. Refusals are logged here and
 * not by the tunnels, so that the log's limit on their rate holds for all of them together.
 *
 * The tunnels go on when the pool is freed. */
#pragma once

#include "daemon/relay/uplink.h"
#include "daemon/relay/users.h"

struct tunnel_pool;

struct tunnel_pool_setup {
    uv_loop_t *loop;
    int broker;  /* the tunnels' line */
    int revoked; /* see revoked.h */
    const struct identity *identity;
    const struct uplink *uplink;
    struct users *users;
};

struct tunnel_pool *tunnel_pool_new(const struct tunnel_pool_setup *setup);
void tunnel_pool_free(struct tunnel_pool *pool);

/* Both take over the connection. The first is for one at relay.sock, and the second for one at the port. */
void tunnel_pool_take_command(struct tunnel_pool *pool, int fd);
void tunnel_pool_take_stranger(struct tunnel_pool *pool, int fd);
/* For SIGCHLD. It reaps every child of the process. */
void tunnel_pool_reap(struct tunnel_pool *pool);
