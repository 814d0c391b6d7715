/* A container runtime's own processes pass each signal on to the container's. The supervisor signals those directly, so
 * it must leave the runtime out, or they would get the signal twice. */
#pragma once

#include "lib/base/vec.h"

/* Takes the runtimes' processes out of the list. */
void forwarders_drop(struct numbers *pids);
