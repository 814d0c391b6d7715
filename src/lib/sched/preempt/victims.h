/* victims: which running jobs make way for one that may preempt them.
 *
 * The preemptor gets well-linked GPUs first of all. Then the fewest jobs are disturbed, then those of the lowest QOS or
 * tier, then those that have run for the least time. Jobs that are going anyway cost nothing.
 *
 * The search marks running jobs as victims, so that a window takes them to be gone, and clears the marks before it
 * returns. It changes nothing else in the books. */
#pragma once

#include "lib/sched/backfill/start_attempt.h"

/* Whether a job under those rules may have the running job make way now. If that is exempt for a while, lowers
 * *exempt_until to when it no longer is. A component of a heterogeneous job makes way only if all the others must. */
bool victims_include(const struct assoc_policy *preemptor, const struct alloc *alloc, int64_t now,
                     int64_t *exempt_until);

/* Whether victims_choose() would succeed for an attempt that has no placement. Sets attempt->met_limit if one was. */
bool victims_could_make_room(struct start_attempt *attempt);

/* For a job that is waiting for its victims. The attempt begins from their place, unless a limit now forbids that.
 * `booked` is NULL for any other job. */
void victims_begin_from(struct start_attempt *attempt, const struct alloc *booked);

/* Gives the attempt a placement, and lists the running jobs that are in its way. A placement that the attempt has
 * already is kept if it can be. Lowers *exempt_until to the time when a job that is exempt for now no longer is. */
bool victims_choose(struct start_attempt *attempt, struct allocs *victims, int64_t *exempt_until);
