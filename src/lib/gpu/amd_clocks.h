/* amd_clocks: an AMD card's clocks and power limit, through sysfs. These are operations of struct vendor. */
#pragma once

#include "lib/gpu/vendor.h"

bool amd_levels(const struct card *card, enum clock clock, uint32_t memory_mhz, struct numbers *levels,
                struct error *err);
bool amd_set_clock(const struct card *card, enum clock clock, uint32_t mhz, struct intent *intent, struct error *err);
bool amd_reset_clocks(const struct card *card, Undo *undo, struct error *err);
bool amd_power_range(const struct card *card, uint32_t *least_mw, uint32_t *now_mw, struct error *err);
bool amd_set_power(const struct card *card, uint32_t mw, struct error *err);
/* The directory of its sensors, or "". */
const char *amd_sensors(struct arena *arena, const struct card *card);
