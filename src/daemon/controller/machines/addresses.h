/* Where machines can find the controllers. */
#pragma once

#include "daemon/controller/core/context.h"

/* Those that are kept. */
enum { MAX_CONTROLLER_ADDRESSES = 32 };

/* Appends where controllers may be found. `with_paths` is for a controller's own machine. */
void network_list_addresses(const struct controller *controller, bool with_paths, struct arena *arena,
                            struct words *addresses);
/* Puts them first in the record. Returns whether any is new. */
bool network_note_addresses(Network *network, const struct words *fresh);
