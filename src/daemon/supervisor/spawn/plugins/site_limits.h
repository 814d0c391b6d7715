/* What the site's keys make of a program's limits and nice value: UsePAM, PropagatePrioProcess and VSizeFactor. */
#pragma once

#include "daemon/supervisor/spawn/stages.h"

/* PAM's limits are set as root, and bound those that are inherited. VSizeFactor comes after both. */
extern const struct spawn_plugin site_limits_plugin;
