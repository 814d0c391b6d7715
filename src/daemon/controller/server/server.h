/* Runs the controller's logic on a real event loop, socket, store and clock. */
#pragma once

#include "lib/base/error.h"

struct server_options {
    const char *state, *conf;
    bool emulate;
    const char *origin;
    bool was_deposed; /* so nobody is waiting to hear how it starts */
};

struct server;

/* Prints the config's problems on standard output. */
struct server *server_start(const struct server_options *options, struct error *err);
/* Returns after SIGTERM or SIGINT, or with false if the state can no longer be read. Frees the server. */
bool server_run(struct server *server);
