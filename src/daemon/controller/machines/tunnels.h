/* What relays ask before a tunnel between two machines: where a node is, and whether to believe the caller. */
#pragma once

#include "daemon/controller/auth/call.h"

bool handle_locate(const struct call *call);
bool handle_vouch(const struct call *call);
