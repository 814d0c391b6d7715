/* portion: one node's part of a request, and the least that such a part can be. */
#pragma once

#include "lib/model/request.h"
#include "lib/sched/place/appetite.h"
#include "lib/sched/place/pool.h"

struct portion {
    uint32_t tasks;
    uint32_t job_gpus; /* this node's part of request.job_gpus */
};

/* The least that any node of the job must take. */
static inline struct portion least_portion(const struct request *request)
{
    uint32_t tasks =
        request->tasks ? MIN(request->task_group, request->tasks) : MAX(request->tasks_per_node, request->task_group);
    return (struct portion){.tasks = tasks, .job_gpus = request->job_gpus.count > 0};
}

/* Counts that a node must have free to take any part of a request. A node that has them may still not do. */
struct node_need {
    uint32_t gpus, cpus;
    uint64_t mem_mb;
    bool all_cpus;
    bool whole_gpus;     /* no job may have a part of those */
    uint32_t billionths; /* of one GPU */
    uint64_t part_mb;    /* likewise */
};

struct node_need node_need_of(const struct request *request);

/* The most memory that a job could ask for, and still fit in so many billionths of the GPU. */
static inline uint64_t gpu_room_mb(const struct gpu *gpu, uint32_t slices)
{
    return slices == WHOLE_GPU ? gpu->mem_mb : amount_in(slices, gpu->bookable_mb);
}

/* A request set against one node, of which `free` is free. */
struct fit {
    const struct cluster *cluster;
    const struct request *request;
    const struct node *node;
    const struct pool *free;
    const struct gpu_appetite *appetite; /* or NULL */
};

/* The node's GPUs of a type that have the memory that was asked for, free or not. Type 0 is any. */
uint64_t fit_gpus_of_type(const struct fit *fit, uint32_t type);
