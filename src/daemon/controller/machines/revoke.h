/* Shutting machines out. A machine may have been stolen, so nothing keeps that from being done at once. */
#pragma once

#include "daemon/controller/auth/call.h"
#include "daemon/controller/core/context.h"
#include "daemon/controller/tables/relays.h"

/* After a restore: revokes again the keys that the machine has been told of. */
void revocations_recover(struct controller *controller, const struct relay *witness, ProtobufCBinaryData keys);

bool validate_revoke(const struct call *call);
bool handle_revoke(const struct call *call);
