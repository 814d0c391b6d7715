/* SuspendExcNodes, SuspendExcParts and SuspendExcStates as they are now: the config's, unless scontrol has set others.
 * Those are stored together, as one record. */
#pragma once

#include "daemon/controller/core/context.h"
#include "lib/conf/show.h"

enum exclusion { EXCLUDED_NODES, EXCLUDED_PARTITIONS, EXCLUDED_STATES };
/* The names of their keys. */
extern const struct keywords exclusion_keys;

struct exclusions *exclusions_new(void);
void exclusions_free(struct exclusions *exclusions);
/* Takes over the stored record. */
void exclusions_load(struct controller *controller, Exclusions *record);

const char *exclusion_get(const struct controller *controller, enum exclusion kind);
void exclusion_set(struct controller *controller, enum exclusion kind, const char *text);
/* For a config that has been read again: goes back to its own, unless it has KeepPowerSaveSettings. */
void exclusions_carry_over(struct controller *controller);
/* Puts them in place of the config's, which must be in the list. */
void exclusions_show(const struct controller *controller, struct setting_list *settings);
