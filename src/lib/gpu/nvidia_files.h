/* nvidia_files: NVIDIA cards as the driver's own files tell of them, for a machine that lacks the library.
 *
 * It knows only which cards there are. */
#pragma once

#include "lib/gpu/vendor.h"

extern const struct vendor nvidia_files_vendor;
