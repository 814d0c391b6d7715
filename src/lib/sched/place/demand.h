/* demand: a request together with the nodes that it may use. */
#pragma once

#include "lib/base/buf.h"
#include "lib/sched/place/portion.h"
#include "lib/sched/place/sleep.h"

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
    const struct node *const
        *nodes; /* each node as placement is to see it (see node_kinds.h); NULL for the cluster's own */
    const enum node_sleep *sleep;        /* of each node; NULL if all are awake */
    const struct gpu_appetite *appetite; /* or NULL */
};

void demand_done(struct demand *demand);

/* Works out the nodes from the spec's constraint, preference and node lists. The first three fields must be set. */
bool demand_find_nodes(struct demand *demand, const JobSpec *spec, struct error *err);
/* Appends to a key the names that decide which nodes a spec may use in the partition. */
void demand_add_nodes_key(struct buf *key, const struct partition *partition, const JobSpec *spec);
/* The most nodes that the demand could be spread over; SIZE_MAX if nothing bounds that. */
size_t demand_max_nodes(const struct demand *demand);

/* The demand set against one node, of which `free` is free. */
static inline struct fit demand_fit(const struct demand *demand, uint32_t node, const struct pool *free)
{
    return (struct fit){
        .cluster = demand->cluster,
        .request = &demand->request,
        .node = demand->nodes ? demand->nodes[node] : &demand->cluster->nodes.items[node],
        .free = free,
        .appetite = demand->appetite,
    };
}
