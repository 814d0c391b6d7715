/* The controller's process: its event loop, its timers and its signals. It is the only part of the controller that
 * knows the order in which the others start and stop. */
#pragma once

#include "daemon/controller/server/options.h"
#include "lib/base/error.h"

struct server;

/* Returns once this controller leads. It prints the config's problems on standard output. */
struct server *server_start(const struct server_options *options, struct error *err);
/* Returns after SIGTERM or SIGINT, or with false if the controller cannot go on. Frees the server. */
bool server_run(struct server *server);
