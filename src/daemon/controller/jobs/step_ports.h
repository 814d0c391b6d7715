/* The ports of MpiParams=ports. A step gets a run of them that no other step on its nodes has.
 *
 * They are kept only in the steps' records, so they outlast a restart and are free again as soon as a step ends. */
#pragma once

#include "daemon/controller/core/context.h"
#include "daemon/controller/tables/job.h"
#include "lib/wire/message.pb-c.h"

/* Gives the same ports to each of `count` steps that have been laid out in these jobs. False only if they were asked
 * for by number and cannot be had. */
bool step_ports_choose(const struct controller *controller, const StepCreate *create, struct job *const *jobs,
                       Step *const *steps, size_t count, struct error *err);
