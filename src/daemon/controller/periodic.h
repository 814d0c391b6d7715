/* What the controller does by the clock. A cluster with none of it due sleeps until something happens. */
#pragma once

#include "daemon/controller/core/context.h"

/* Does what is due. Returns when more will be. */
int64_t periodic_run(struct controller *controller);
