/* nvml_clocks: an NVIDIA card's clocks: locked ones, or application clocks on a card too old for those. These are
 * operations of struct vendor. */
#pragma once

#include "lib/gpu/vendor.h"

bool nvml_levels(const struct card *card, enum clock clock, uint32_t memory_mhz, struct numbers *levels,
                 struct error *err);
bool nvml_set_clock(const struct card *card, enum clock clock, uint32_t mhz, struct intent *intent, struct error *err);
bool nvml_reset_clocks(const struct card *card, Undo *undo, struct error *err);
