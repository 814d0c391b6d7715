/* het_victims: which running jobs make way for a heterogeneous job.
 *
 * Each component takes free room if there is any, and otherwise finds victims by its own QOS or tier. No job is
 * disturbed unless all the components find a place. */
#pragma once

#include "lib/sched/backfill/start_attempt.h"

/* As victims_choose(), for the attempt of the whole job. `booked` has the components' places if the job is waiting for
 * its victims already, and is otherwise NULL. A victim may be listed more than once. */
bool het_victims_choose(struct books *books, struct start_attempt *whole, const struct alloc *booked,
                        struct allocs *victims, int64_t *exempt_until);
