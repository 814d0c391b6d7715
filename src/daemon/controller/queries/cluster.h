/* The nodes, partitions and settings, for sinfo and `scontrol show`. */
#pragma once

#include "daemon/controller/auth/call.h"

bool handle_describe(const struct call *call);
