/* The ways into a partition that do not depend on who asks: AllocNodes and Alternate. */
#pragma once

#include "daemon/controller/core/context.h"

/* Whether the partition takes jobs from the machine that the spec came through. That is the name under which the
 * machine joined, and not what the command says its host is. */
bool partition_takes_machine(const struct controller *controller, const struct partition *partition,
                             const JobSpec *spec, struct error *err);

/* The partition that a new job for this one goes to: itself, unless it takes no jobs and has an Alternate. If those
 * lead round in a circle, it is one of them. NULL, with *name set to the Alternate, if there is none of that name. */
const struct partition *partition_or_alternate(const struct cluster *cluster, const struct partition *partition,
                                               const char **name);
