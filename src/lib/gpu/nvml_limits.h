/* NVIDIA's limit on a cgroup's memory, as `struct vendor` has it. */
#pragma once

#include "lib/gpu/vendor.h"

bool nvml_has_limits(void);
bool nvml_set_limit(const struct card *card, const char *cgroup, struct card_limit limit, struct error *err);
