/* Which of a step's CPUs and GPUs on one node each of its tasks has. binding.h works that out.
 *
 * Bits are indexes into the node allocation's own lists, and not the machine's numbers. */
#pragma once

#include "lib/base/error.h"
#include "lib/launch/bind_options.h"
#include "lib/model/job.pb-c.h"
#include "lib/model/topology.h"

struct task_binding {
    uint64_t gpus;
    uint64_t cpus[CPU_WORDS];
};

struct binding {
    /* Set by the caller. */
    const NodeAlloc *node_alloc;
    Cpu *const *cpus; /* one for each of its CPUs */
    const Step *step;
    const StepAlloc *part;

    struct bind_method cpu_method, gpu_method;
    struct task_binding *tasks;
    uint64_t step_gpus;
    uint64_t step_cpus[CPU_WORDS]; /* without the threads that it will not use */
    struct error warning;          /* its text is mostly empty */
};

void binding_done(struct binding *binding);

/* The operating system's numbers for a set of CPUs, as a mask: "0x0F". */
void binding_format_mask(struct buf *out, const struct binding *binding, const uint64_t *cpus);
