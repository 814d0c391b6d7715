/* The membership file of a controller's machine, which gives its relay the cluster's key and the controllers'
 * addresses. */
#pragma once

#include "lib/base/error.h"
#include "lib/model/network.pb-c.h"

/* Where the store is shared, the relay serves controller.sock, so that callers follow the leader. */
bool own_membership_write(const char *state, const Network *network, bool is_store_shared, struct error *err);
