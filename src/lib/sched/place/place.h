/* place: chooses a job's nodes, and shares its tasks and GPUs out among them.
 *
 * Placement is given a demand and what is free on each node, and knows nothing of time, limits or other jobs.
 * docs/placement.md has its rules. The work goes through these modules:
 *
 *   fit, choose, rank     one node: whether a portion fits, on which GPUs and cores, and how good that is
 *   offers, node_search   which nodes, and how much of the job on each
 *   switches              the same, keeping the nodes close on the network */
#pragma once

#include "lib/sched/place/demand.h"
#include "lib/sched/place/fit.h"
#include "lib/sched/place/placement.h"

/* `pools`, which says what is free, and `usable` have an entry for every node; a NULL `usable` means all are.
 * `placement` may be NULL, to ask only whether the demand fits. On failure it is left empty. */
bool place(const struct demand *demand, const struct pool *pools, const bool *usable, struct placement *placement);

struct candidates {
    const struct pool *pools;
    const bool *usable;
    const struct numbers *among; /* the only nodes to look at, which ascend and are all the demand's; or NULL */
};

bool place_on_candidates(const struct demand *demand, struct candidates candidates, struct placement *placement);

/* Words the refusal of a demand that does not fit `whole`, the empty cluster. Always returns false. */
typedef bool infeasible_explainer(const struct demand *demand, const struct pool *whole, const JobSpec *spec,
                                  struct error *err);
