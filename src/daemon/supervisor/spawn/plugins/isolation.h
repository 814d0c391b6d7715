/* What parts a child from the supervisor: its own descriptors and process group, and then the user's identity. */
#pragma once

#include "daemon/supervisor/spawn/stages.h"

extern const struct spawn_plugin isolation_plugin;
extern const struct spawn_plugin identity_plugin;
