/* Opening the cluster to other machines. */
#pragma once

#include "daemon/controller/core/context.h"

/* Makes the key if there is none, listens as the record says, and notes where. `reserved_id` is as in struct
 * controller_io. */
bool network_open(struct controller *controller, uid_t reserved_id, struct error *err);
