/* Sending on one of the streams that share the link between a relay and the controller. Each stream stands for one
 * caller's connection to the relay's controller.sock. */
#pragma once

#include "lib/net/link.h"

void carry_bytes(struct link *link, uint32_t stream, ProtobufCBinaryData bytes);
void carry_close(struct link *link, uint32_t stream);
