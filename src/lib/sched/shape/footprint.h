/* footprint: a placement in brief. */
#pragma once

#include <stdint.h>

struct footprint {
    uint32_t nodes, tasks;
    uint32_t most_tasks;   /* on any one node */
    uint64_t cpus, mem_mb; /* that it keeps from others */
    double gpus;
    /* On the first node: */
    uint32_t first_tasks, first_cpus;
    uint64_t first_mem_mb;
};
