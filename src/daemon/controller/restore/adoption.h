/* Making a job of a run that started after the backup was made.
 *
 * All that is known of it is its nodes' word, which is checked as any input is. A job that rests on that word is never
 * launched, and lets its nodes speak for its owner only about the job itself. */
#pragma once

#include "daemon/controller/core/context.h"
#include "daemon/controller/restore/newer_runs.h"

/* Makes a job of the run, which is on the job's first node, if all the nodes that have it agree. */
void adoption_try(struct controller *controller, const struct newer_run *first);
