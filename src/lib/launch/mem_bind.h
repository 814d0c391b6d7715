/* --mem-bind: its grammar, its variables, and the NUMA nodes that it gives a task. It reads nothing from the machine.
 */
#pragma once

#include "lib/base/env.h"
#include "lib/base/error.h"

#define MEM_BIND_GRAMMAR "[verbose,][prefer,] and then none, local, rank, map_mem:LIST or mask_mem:LIST"

enum { MAX_NUMA_NODES = 1024 };

enum mem_bind_kind { MEM_BIND_NOT_SET, MEM_BIND_NONE, MEM_BIND_RANK, MEM_BIND_LOCAL, MEM_BIND_MAP, MEM_BIND_MASK };

/* Zeroed means that nothing was asked for. */
struct mem_bind {
    enum mem_bind_kind kind;
    bool verbose, prefers;
    struct words entries; /* with the repeats written out: decimal numbers, or masks without their 0x */
    struct arena arena;
};

void mem_bind_done(struct mem_bind *bind);
/* The error is in Slurm's words. */
bool mem_bind_parse(const char *text, struct mem_bind *bind, struct error *err);

/* As sbatch and salloc pass it on to srun. */
void mem_bind_format(struct buf *out, const struct mem_bind *bind);
/* SLURM_MEM_BIND and its like, for a task. */
void mem_bind_set_variables(struct env *env, const struct mem_bind *bind);

/* Appends the task's nodes, in order; none if it is not bound. `near` has those of its CPUs, and `all` those that have
 * memory. */
void mem_bind_list_nodes(const struct mem_bind *bind, uint32_t local_rank, const struct numbers *near,
                         const struct numbers *all, struct numbers *nodes);
