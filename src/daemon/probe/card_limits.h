/* card_limits: the two ways of limiting a cgroup's memory on a card, and finding out which of them works.
 *
 * The first is the driver's own call, and the second is dmem.max. Neither says beforehand whether it will work, so each
 * is tried on a group that has no process. Any call here may hang in a driver. */
#pragma once

#include "daemon/probe/ledger.h"
#include "lib/gpu/vendor.h"

/* Whether the card has not been tried under this setup, or fell short so long ago that it may have been mended. */
bool card_limit_trial_is_due(const NodeSetup *setup, const struct card *card, const CardRecord *record);
/* Sets the record's `trial`. `node_dir` gives the group its name. */
void card_limit_try(const NodeSetup *setup, const char *node_dir, const struct card *card, CardRecord *record);

/* `way` is `driver` or `dmem`, and the group lies below the setup's cgroup_base. */
bool card_limit_set(const NodeSetup *setup, const struct card *card, GpuLimit way, const char *cgroup, uint64_t mb,
                    struct error *err);
bool card_limit_lift(const NodeSetup *setup, const struct card *card, GpuLimit way, const char *cgroup,
                     struct error *err);
/* From now until the next trial, the card counts as having nothing better than `left`. */
void card_limit_note_failure(CardRecord *record, GpuLimit left, const char *cause);

/* What the node may promise for the card. It is no more than watching while a job there has no limit. */
GpuLimit card_limit_on_offer(struct ledger *ledger, const struct card *card);
