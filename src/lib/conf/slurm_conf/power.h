/* power: the PowerAction lines, the programs that switch and reboot nodes, and each node's times for that.
 *
 * These programs can stop real machines, and SuspendProgram runs unasked. So an emulated cluster never runs one that is
 * for a node itself or for a reboot, and runs the others only from a config that cannot be a working site's. */
#pragma once

#include "lib/conf/loader.h"

/* Call once the nodes and the partitions have been read. */
void power_settle(struct loader *loader, const struct lines *lines);
