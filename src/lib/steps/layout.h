/* layout: a step that is being laid out on its job. options.c fills in what it asks for, and steps.c the rest. */
#pragma once

#include "lib/steps/gres.h"
#include "lib/steps/request.h"

/* One of the job's nodes, as the step sees it. */
struct layout_node {
    struct step_source source;
    uint32_t index; /* among the job's nodes */
    /* From the options. */
    bool excluded;
    uint32_t listed;         /* how many times --nodelist names it */
    uint32_t inherited_gpus; /* what the job asked for here, if the step names none */
    uint32_t default_tasks;  /* if the step gives no count */
    /* What other steps have left. */
    uint32_t free_cpus, max_tasks;
    uint64_t free_mem_mb;
    /* What the step gets. */
    bool chosen;
    uint32_t tasks, gpus;
    StepAlloc *part; /* on the heap, once the node is chosen */
};

/* A count of 0 means that the step does not say. */
struct step_layout {
    struct arena arena;
    const Job *job;
    const JobSpec *spec; /* the step's */
    const struct step_request *request;
    struct step_wants wants;
    struct layout_node *nodes; /* one for each of the job's */
    struct numbers listed;     /* --nodelist as indexes of those, in the order given */
    uint32_t fewest, most;     /* nodes */
    uint32_t cpus_per_task, threads_per_core, tasks, tasks_per_node;
    uint32_t node_gpus, step_gpus, task_gpus; /* for each node, in all, and for each task */
    uint32_t job_gpus; /* the job's --gpus, if the step inherits it; it takes as many as its nodes have */
    uint32_t tasks_per_gpu, tasks_per_core;
    uint64_t node_mem_mb, cpu_mem_mb, gpu_mem_mb; /* for each node, CPU and GPU */
    const char *gpu_type;
    bool no_gpus, inherits_gpus, overcommit;
};
