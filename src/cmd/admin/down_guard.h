/* What `berth down` asks before it cancels work that is not only the caller's. */
#pragma once

#include "lib/client/client.h"

/* True at once for an emulated cluster, and for one machine with only the caller's jobs. Otherwise it says what would
 * be cancelled, and asks if there is a terminal. `cluster` is NULL if the controller cannot be reached. */
bool down_is_agreed(struct client *client, const ClusterInfo *cluster);
