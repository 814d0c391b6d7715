/* gres: what a step asks of its job's generic resources. Bits and indexes are those of the lists in the job's
 * NodeAlloc. */
#pragma once

#include "lib/model/gres.h"
#include "lib/model/job.pb-c.h"
#include "lib/model/topology.h"

/* One of the job's nodes, and what other steps have left of it. */
struct step_source {
    const struct cluster *cluster;
    const struct node *node;
    const NodeAlloc *node_alloc;
    uint64_t free_gpus; /* that the step could take */
    uint64_t held_gpus; /* that other steps have all that the job has of */
    uint64_t busy_cpus[CPU_WORDS];
    uint32_t busy_slices[NODE_MAX_GPUS];
    uint64_t busy_counted[MAX_COUNTED_KINDS];
};

struct step_wants {
    struct arena arena;
    struct gres_list per_node, per_task; /* the second has the job's GPUs if the step is silent about its own */
    struct gres_list inherited;          /* the job's GPUs, if it asked for them in another way */
    uint64_t gpu_mem_mb;
    bool require_links;
    /* A part of one GPU on each node, which is the larger of `billionths` and `gpu_mem_mb`. */
    bool is_part, spreads;
    uint32_t billionths;
};

void step_wants_done(struct step_wants *wants);
/* Counts in what a running step holds. */
void step_source_subtract(struct step_source *source, const StepAlloc *used);

/* Those of which other steps have slices. */
uint64_t step_sliced_gpus(const struct step_source *source);
/* Of what the job has of one GPU. */
uint32_t step_free_slices(const struct step_source *source, size_t gpu);
/* Gives the step so many slices of one GPU, with their memory. */
void step_add_slices(const struct step_source *source, size_t gpu, uint32_t slices, StepAlloc *part);
/* The GPU as the config has it; NULL if it has left the config. */
const struct gpu *step_declared_gpu(const struct step_source *source, size_t gpu);

/* Those of a type, which may be "", that have the memory that was asked for. */
uint64_t step_gpus_of_type(const struct step_source *source, const struct step_wants *wants, const char *type);
/* The best-linked ones, ordered so that each task's are well linked and of the right types. False if none will do. */
bool step_pick_gpus(const struct step_source *source, const struct step_wants *wants, uint32_t count, uint32_t tasks,
                    StepAlloc *part);
/* Takes slices and counted resources. Slices replace the part's GPUs. False if there are too few. */
bool step_pick_others(const struct step_source *source, const struct step_wants *wants, uint32_t tasks,
                      StepAlloc *part);
