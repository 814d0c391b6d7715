/* The rules that span the controller's modules, as assertions.
 *
 * They hold between events. Checking them visits every job and node, so only tests do it. */
#pragma once

#include "daemon/controller/core/context.h"

void check_rules(const struct controller *controller);
