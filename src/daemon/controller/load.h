/* Taking up where the last controller left off: the stored state is read into memory, and the scheduler is made.
 *
 * Nothing is asked of the nodes. Each one's agent enrols again, and its jobs are reconciled then. */
#pragma once

#include "daemon/controller/core/context.h"
#include "lib/store/store.h"

bool state_load(struct controller *controller, struct store *store, struct error *err);
