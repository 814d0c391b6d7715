/* What scontrol has changed in nodes and partitions since the config was last read.
 *
 * They are stored, and applied again in order whenever the cluster is built again from the same files. */
#pragma once

#include "daemon/controller/core/context.h"

struct amendments *amendments_new(void);
void amendments_free(struct amendments *amendments);

/* Takes over one that was stored, and applies it. */
void amendment_load(struct controller *controller, bool of_partition, Amendment *amendment);
/* Stores one that has been applied, and keeps a copy. */
void amendment_keep(struct controller *controller, bool of_partition, const Amendment *amendment);
void amendments_apply(const struct controller *controller, struct cluster *cluster);
/* For a config that has been read again: drops all but what its ReconfigFlags keeps, and applies that. */
void amendments_carry_over(struct controller *controller, struct cluster *cluster);
