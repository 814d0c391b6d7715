/* What every relay is told: where the controllers are, how often to ping, the commands' hooks and the revoked keys.
 *
 * A relay gets the terms when it is admitted, and again whenever they change. */
#pragma once

#include "daemon/controller/core/context.h"
#include "daemon/controller/core/peer.h"

struct terms *terms_new(void);
void terms_free(struct terms *terms);

void terms_send(struct controller *controller, struct peer *peer);
void terms_send_to_all(struct controller *controller);
uint32_t terms_ping_s(const struct controller *controller);
/* Reads cli_filter.lua again for the terms, and leaves the hooks where this machine's commands will find them. */
void hooks_publish(struct controller *controller);
