/* A request together with the nodes that it may use. */
#pragma once

#include "lib/model/request.h"

struct node_quota {
    struct numbers nodes; /* ascending */
    uint32_t count;
};

/* One way to meet the constraints. All of a job's nodes come from one choice. */
struct node_choice {
    struct numbers nodes; /* ascending */
    VEC(struct node_quota) quotas;
};

struct demand {
    const struct cluster *cluster;
    const struct partition *partition;
    struct request request;
    VEC(struct node_choice) choices; /* best first */
    struct numbers required;         /* ascending; with an arbitrary distribution, once for each task */
    const uint64_t *members;         /* the set of all the choices' nodes; only in a shape */
};

void demand_done(struct demand *demand);

/* Works out the nodes from the spec's constraint, preference and node lists. The first three fields must be set. */
bool demand_find_nodes(struct demand *demand, const JobSpec *spec, struct error *err);
/* That it could be spread over; SIZE_MAX if nothing bounds that. */
size_t demand_max_nodes(const struct demand *demand);
