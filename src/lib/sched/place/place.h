/* Choosing a job's nodes, and sharing its tasks and GPUs out among them. */
#pragma once

#include "lib/sched/place/demand.h"
#include "lib/sched/place/fit.h"

struct part {
    uint32_t node, tasks;
    uint64_t mem_mb; /* what it may use; pool.mem_mb is 0 where the site keeps no count of memory */
    struct pool pool;
};

struct placement {
    struct part *items; /* in node order */
    size_t count, capacity;
};

void placement_done(struct placement *placement);

/* `pools`, which says what is free, and `usable` have an entry for every node; a NULL `usable` means all are.
 * `placement` may be NULL, to ask only whether the demand fits. */
bool place(const struct demand *demand, const struct pool *pools, const bool *usable, struct placement *placement);

/* The same, looking only at the nodes `among`, which ascend and must all be the demand's; or at all if that is NULL. */
struct room {
    const struct pool *pools;
    const bool *usable;
    const struct numbers *among;
};

bool place_in(const struct demand *demand, struct room room, struct placement *placement);

/* The least that any node of the job must take. */
struct portion least_portion(const struct request *request);
