/* shortage: what nodes are short of and who has it, with alike nodes said once.
 *
 * The caller fills in a shortfall, from Berth's scheduler or from the output of Slurm's commands, and this module words
 * it. */
#pragma once

#include "lib/explain/explanation.h"

enum resource { RESOURCE_GPUS, RESOURCE_CPUS, RESOURCE_MEMORY, RESOURCE_GRES, RESOURCES };

/* In which a job counts GPUs. The last two are of the one GPU that has most free. */
enum gpu_unit { IN_GPUS, IN_SHARDS, IN_MPS, IN_MEGABYTES, IN_BILLIONTHS };

/* How one node stands against a job. */
struct node_view {
    const char *name;
    uint64_t need[RESOURCES], free[RESOURCES];
    unsigned lacks; /* a bit for each resource */
    bool counts_cores;
};

struct holder {
    uint32_t id;
    const char *label;
    int64_t end; /* or NEVER */
    bool is_private;
};

struct shortfall {
    struct arena arena;
    VEC(struct node_view) nodes;
    VEC(struct holder) holders[RESOURCES];
    const char *gpu_kind; /* "a100" or "" */
    enum gpu_unit gpu_unit;
    const char *gres_name;              /* of the other resource that is short */
    uint32_t nodes_wanted, gpus_in_all; /* the second is 0 unless they may be spread in any way */
    int64_t now;
    bool hides_nodes;
};

void shortfall_done(struct shortfall *shortfall);
/* "; job 1 holds the rest until T". A job that is listed twice counts once. */
void shortfall_format_holders(struct buf *out, struct shortfall *shortfall, enum resource resource, const char *what);
void shortfall_list_holders(const struct shortfall *shortfall, enum resource resource, struct numbers *ids);
/* Adds the resource's blocker. */
void shortfall_explain(struct shortfall *shortfall, enum resource resource, Explanation *explanation);
