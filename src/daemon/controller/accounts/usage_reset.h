/* PriorityUsageResetPeriod. */
#pragma once

#include "daemon/controller/core/context.h"

/* Clears all use if a new period has begun. Returns when the next does. */
int64_t usage_reset_if_due(struct controller *controller);
