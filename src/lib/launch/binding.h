/* Which of a step's CPUs and GPUs on one node each of its tasks gets. Bits are indexes into the share's own lists. */
#pragma once

#include "lib/base/error.h"
#include "lib/launch/bind_options.h"
#include "lib/model/job.pb-c.h"
#include "lib/model/topology.h"

/* One for each of the share's CPUs. */
Cpu **node_alloc_locate_cpus(struct arena *arena, const struct node *node, const NodeAlloc *node_alloc);

struct task_binding {
    uint64_t gpus;
    uint64_t cpus[CPU_WORDS];
};

struct binding {
    /* Set by the caller. */
    const NodeAlloc *node_alloc;
    Cpu *const *cpus;
    const Step *step;
    const StepAlloc *part;

    struct bind_method cpu_method, gpu_method;
    struct task_binding *tasks;
    uint64_t step_gpus;
    uint64_t step_cpus[CPU_WORDS]; /* without the threads that it will not use */
    struct error warning;          /* its text is mostly empty */
};

void binding_done(struct binding *binding);
/* Takes the texts of --cpu-bind and --gpu-bind. */
bool binding_make(struct binding *binding, const char *cpu_bind, const char *gpu_bind, struct error *err);
/* The first part of that, which needs no `cpus`. Under `closest`, each task is left with all the GPUs. */
bool binding_give_gpus(struct binding *binding, const char *gpu_bind);

/* The operating system's numbers for a set of the share's CPUs, as a mask: "0x0F". */
void binding_format_mask(struct buf *out, const struct binding *binding, const uint64_t *cpus);

/* ---- cpu_binding.c, for binding.c ---- */

/* Gives each task as many CPUs as it asked for, near the GPUs in `homes`, which has an entry for each. */
void binding_deal_cpus(struct binding *binding, const uint64_t *homes);
/* Gives each task what a map, a mask or its rank names. */
bool binding_name_cpus(struct binding *binding, struct error *err);
/* Widens what was dealt to cores, sockets or more, as the method says. */
void binding_widen_cpus(struct binding *binding);
