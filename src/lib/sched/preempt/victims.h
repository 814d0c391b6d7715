/* victims: which running jobs make way for one that may preempt them.
 *
 * The preemptor gets well-linked GPUs first of all. Then the fewest jobs are disturbed, then those of the lowest QOS or
 * tier, then those that have run for the least time. Jobs that are going anyway cost nothing.
 *
 * The search marks running jobs as victims, so that a window takes them to be gone, and clears the marks before it
 * returns. It changes nothing else in the books. */
#pragma once

#include "lib/sched/backfill/start_attempt.h"

/* Gives the attempt a placement, and lists the running jobs that are in its way. A placement that the attempt has
 * already is kept if it can be. Lowers *exempt_until to the time when a job that is exempt for now no longer is. */
bool victims_choose(struct start_attempt *attempt, struct allocs *victims, int64_t *exempt_until);
