/* nvml: NVIDIA's cards through NVML: their use, health, processes, Xid errors and power limit. */
#pragma once

#include "lib/gpu/vendor.h"

extern const struct vendor nvml_vendor;
