/* Whether a `berth down` is under way. Meanwhile no job is taken or requeued. It lasts as long as that command's
 * connection, so a command that dies leaves a working cluster. */
#pragma once

#include "daemon/controller/core/context.h"
#include "daemon/controller/core/peer.h"

struct shutdown *shutdown_new(void);
void shutdown_free(struct shutdown *shutdown);

void shutdown_begin(struct controller *controller, const struct peer *by, bool stops_jobs);
/* Call for each peer that goes. */
void shutdown_lose_peer(struct controller *controller, const struct peer *peer);
bool shutdown_is_under_way(const struct controller *controller);
/* Whether it also ends the jobs that run. */
bool shutdown_stops_jobs(const struct controller *controller);
