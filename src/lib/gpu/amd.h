/* amd: AMD's cards, from the compute driver's topology in sysfs. No library is needed.
 *
 * A card's `dir` is its PCI device's, and its `id` is its render minor. */
#pragma once

#include "lib/gpu/vendor.h"

extern const struct vendor amd_vendor;
