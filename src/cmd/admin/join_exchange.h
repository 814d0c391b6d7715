/* Asking a controller to let this machine in. It happens in a child that has given up root, since it reads the network
 * before anything is known of the other end. */
#pragma once

#include "cmd/admin/token.h"
#include "lib/wire/machines.pb-c.h"

struct join_exchange {
    const char *addresses; /* as `berth token` printed them */
    struct key32 cluster_key;
    const struct key32 *old_secret; /* the key with which this machine joined before; or NULL */
    const Join *request;
};

/* Appends the machine's new membership, packed. A machine that joins again keeps its key, and so its name and jobs,
 * unless that key has been revoked. The child prints the controller's notes. If it fails and has said why, `err` has no
 * text. */
bool join_exchange_run(const struct join_exchange *exchange, struct buf *membership, struct error *err);
