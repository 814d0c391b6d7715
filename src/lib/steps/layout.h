/* A step that is being laid out on its job. */
#pragma once

#include "lib/steps/cpus.h"
#include "lib/steps/steps.h"

/* One of the job's nodes, as the step sees it. */
struct slot {
    struct step_source source;
    StepAlloc *part; /* on the heap, once it is chosen */
    uint32_t index, free_cpus;
    uint64_t free_mem_mb;
    uint32_t max_tasks, tasks, gpus, listed;
    uint32_t inherited_gpus; /* what the job asked for here, if the step names none */
    uint32_t default_tasks;  /* if the step gives no count */
    bool excluded, chosen;
};

struct layout {
    struct arena arena;
    const Job *job;
    const JobSpec *spec;
    const struct step_request *request;
    struct step_wants wants;
    struct slot *slots;
    struct numbers listed; /* --nodelist as share indexes, in the order given */
    uint32_t cpus_per_task, threads_per_core, tasks, tasks_per_node, fewest, most;
    uint32_t node_gpus, step_gpus, task_gpus, tasks_per_gpu;
    uint64_t node_mem_mb, cpu_mem_mb;
    const char *gpu_type;
    bool no_gpus, inherits_gpus, overcommit;
};

/* Works out what it asks for, from its own options and its job's. */
bool layout_read_options(struct layout *layout, const JobSpec *job_spec, struct error *err);
