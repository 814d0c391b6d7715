/* Keeping a reservation's nodes as its flags say.
 *
 * One that was made by count swaps a node that is down or drained for another, unless it is STATIC or for MAINT. With
 * REPLACE it does the same for a node that has a job. One with PART_NODES has whatever nodes its partition has. */
#pragma once

#include "daemon/controller/core/context.h"

/* A periodic task. */
int64_t reservations_renew_nodes(struct controller *controller);
