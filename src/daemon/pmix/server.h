/* One step's PMIx server on one node. OpenPMIx calls back on a thread of its own. */
#pragma once

#include "lib/wire/channel.h"

/* Returns the port that OpenPMIx listens on, or 0. */
uint32_t server_start(const MpiSetup *setup, const char *dir, struct error *err);
/* What another node's server, or this one, has shared. */
void server_take(const Exchange *exchange);

/* From either thread. */
void tell_supervisor(const Message *message);
