/* emulated: GPUs that are not there. Like real ones, they keep their settings when the process that made them dies.
 *
 * Their use, memory and power follow from their loads (emulated_loads.h). */
#pragma once

#include "lib/gpu/vendor.h"

extern const struct vendor emulated_vendor;

/* Call before opening `emulated_vendor`. Each GPU keeps its settings in a file in the directory. */
void emulated_provide(const char *dir, char *const *uuids, size_t count);
/* The next event of the GPU at that index is this Xid. */
void emulated_announce(size_t index, uint32_t xid);
