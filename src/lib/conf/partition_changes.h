/* partition_changes: turns what was typed after `scontrol create` or `update` into keys as slurm.conf has them.
 *
 * scontrol takes more than the file does: short keys, JobDefaults, and lists that are added to or taken from. What is
 * stored is the plain result, so applying it again does not depend on what the partition was then. */
#pragma once

#include "lib/base/error.h"
#include "lib/model/cluster.h"
#include "lib/model/cluster.pb-c.h"

/* `partition` is NULL for one that is being made. Returns a heap record, or NULL. */
Amendment *partition_change_spell_out(struct cluster *cluster, const struct partition *partition,
                                      const Amendment *typed, struct error *err);
