/* emulated: GPUs that are not there. Like real ones, they keep their settings when the process that made them dies.
 *
 * No work runs on them, so they report no use. */
#pragma once

#include "lib/gpu/vendor.h"

extern const struct vendor emulated_vendor;

/* Call before opening `emulated_vendor`. Each GPU keeps its settings in a file in the directory. */
void emulated_provide(const char *dir, char *const *uuids, size_t count);
