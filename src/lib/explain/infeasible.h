/* infeasible: the refusal of a request that could not run even on an empty cluster.
 *
 * The scheduler finds only that a request does not fit. This module finds out which part of it is to blame, by asking
 * placement again with one rule lifted at a time. The refusal is Slurm's line, with a hint that says what is there. */
#pragma once

#include "lib/sched/place/place.h"

/* `whole` has each node's pool when the node is empty. Always returns false. Give this function to
 * sched_explain_infeasible_with(). */
bool explain_infeasible(const struct demand *demand, const struct pool *whole, const JobSpec *spec, struct error *err);
