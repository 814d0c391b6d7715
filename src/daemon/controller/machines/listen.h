/* Opening the cluster to other machines. */
#pragma once

#include "daemon/controller/core/context.h"

/* Makes the key if there is none, listens as the record says, and notes where. */
bool network_open(struct controller *controller, struct error *err);
