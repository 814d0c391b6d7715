/* One step's PMIx server on one node, made with OpenPMIx.
 *
 * The library serves the node's own tasks, and calls back for what involves other nodes: a fence, or a question about
 * one rank. Each goes to the supervisor as an Exchange, and comes back to every node's server. The library calls on a
 * thread of its own and gives no context, so a process has only one server. */
#pragma once

#include "lib/wire/channel.h"

/* Returns the port that OpenPMIx listens on, or 0. The setup is borrowed. */
uint32_t server_start(const MpiSetup *setup, const char *dir, struct error *err);
/* What another node's server, or this one, has shared. One of an unknown kind is ignored. */
void server_take(const Exchange *exchange);
