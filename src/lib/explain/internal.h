/* What the parts of the explainer share. */
#pragma once

#include "lib/explain/explain.h"

enum resource { RESOURCE_GPUS, RESOURCE_CPUS, RESOURCE_MEMORY, RESOURCE_GRES, RESOURCES };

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
    const char *gpu_kind;               /* "a100" or "" */
    const char *gpu_part;               /* "shard" or "mps", if it wants only those; or NULL */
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

bool inquiry_hides(const struct inquiry *inquiry, uint32_t id);
/* As format_job_ids(), with "other users' jobs" for the private ones. Returns whether that is a plural. */
bool format_known_jobs(struct buf *out, const struct inquiry *inquiry, const struct numbers *ids);
struct holder holder_of(const struct inquiry *inquiry, const struct alloc *alloc, struct arena *arena);
/* Adds the jobs that use them up to `named`. False if it would still be over one with all of those gone. */
bool explain_limits(const struct inquiry *inquiry, const struct shape *shape, struct numbers *named,
                    Explanation *explanation);
void explain_reservation(const struct inquiry *inquiry, const struct sched_reservation *reservation,
                         Explanation *explanation);

/* Where the values that the user did not give come from. `resources` has a bit for each that is short. */
void explain_origins(const struct shape *shape, const JobSpec *spec, unsigned resources, Explanation *explanation);
/* "DefMemPerCPU=4000 at FILE:LINE". False, with nothing added, if the job named an amount or there is no default. */
bool format_memory_default(struct buf *out, const struct cluster *cluster, const struct partition *partition,
                           const JobSpec *spec, MemoryBasis basis);

/* Says so if a job has several GPUs on a node, and some are MIG slices. */
void explain_mig_slices(const Job *job, Explanation *explanation);
