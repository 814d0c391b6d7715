/* het: what a heterogeneous job asks for, which is a request for each of its components.
 *
 * Such a job is queued once, under a shape that has one of these. Its members are the components' own shapes, and it
 * goes by the member that would come last in the queue, so that no component goes ahead of its turn. */
#pragma once

#include "lib/base/vec.h"

struct pool;
struct shape;

/* A component has a shape for each of its partitions, and starts under any one. */
struct het_component {
    struct shape *const *shapes;
    size_t count;
};

struct het {
    VEC(struct shape *) members;
    VEC(struct het_component) components; /* whose shapes lie in `members` */
    struct numbers order;                 /* of the components, from the one that has fewest nodes to choose from */
    /* Each component has nodes to itself among them, as in Slurm, unless the job could then never run. */
    bool shares_nodes;
    bool is_disjoint; /* no node could serve two components, so they fit together wherever each fits */
};

/* Where a job is to fit. Bookings, reservations and limits are left out of account. */
struct het_ground {
    const struct pool *pools; /* for each node */
    const bool *usable;       /* NULL if all are */
    /* Unless this is NULL, the running jobs take their part of the pools, but for those with these ascending ids. */
    const struct numbers *without;
};

static inline void het_done(struct het *het)
{
    VEC_FREE(&het->members);
    VEC_FREE(&het->components);
    numbers_done(&het->order);
}
