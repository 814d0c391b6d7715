/* The real struct controller_io: the clock, the config's files, the name service, the site's programs, the sockets and
 * the store. It makes the controller's logic, and connects callers and relays to it.
 *
 * If a commit fails, what the logic has in memory is wrong. Every connection is then dropped, and the logic is made
 * again from the store. */
#pragma once

#include <uv.h>

#include "daemon/controller/server/election.h"

struct io_system;

struct io_system_setup {
    uv_loop_t *loop;
    const struct server_options *options;
    struct run_as *run_as;
    struct election *election; /* it has been won */
    /* The controller cannot go on, and the cause has been logged. */
    void (*broken)(void *context);
    void *context;
};

struct io_system *io_system_new(const struct io_system_setup *setup);
/* Takes over the cluster, loads the stored state and begins to listen. */
bool io_system_start(struct io_system *system, struct cluster *cluster, struct error *err);

/* Before the loop sleeps. Returns as controller_settle() does. */
int64_t io_system_settle(struct io_system *system);

/* Closes all that it has on the loop. What dropping the callers changes is never stored, so a waiting srun keeps its
 * job across a restart. io_system_settle() must not be called from here on. */
void io_system_stop(struct io_system *system);
/* After that, and after the loop has been run to its end, since the history may still be being read. */
void io_system_free(struct io_system *system);
