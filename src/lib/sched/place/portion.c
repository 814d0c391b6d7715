#include "lib/sched/place/portion.h"

static uint64_t least_mem_mb(const struct request *request, uint64_t cpus, uint64_t gpus)
{
    switch (request->mem_basis) {
    case MEMORY_BASIS__PER_CPU:
        return request->mem_mb * cpus;
    case MEMORY_BASIS__PER_GPU:
        return request->mem_mb * gpus;
    case MEMORY_BASIS__PER_NODE:
        return request->mem_mb;
    default:
        return 0;
    }
}

struct node_need node_need_of(const struct request *request)
{
    struct portion least = least_portion(request);
    if (request_takes_one_node(request)) {
        least.job_gpus = request->job_gpus.count;
        if (request->tasks)
            least.tasks = request->tasks;
    }
    if (request->arbitrary)
        least.tasks = 1;
    uint64_t gpus = request_gpus_on_node(request, least.tasks) + least.job_gpus;
    uint64_t cpus = (uint64_t)(request->overcommit ? 1 : least.tasks) * request->cpus_per_task;
    cpus = MAX(cpus, gpus * request->cpus_per_gpu);
    cpus = MAX(cpus, request->min_cpus);
    /* One more than any node has says the same as any larger number. */
    cpus = MIN(cpus, NODE_MAX_CPUS + 1);
    gpus = MIN(gpus, NODE_MAX_GPUS + 1);
    bool shares_cpus = request->tenancy.jobs_per_cpu; /* so it may do with none that is free */
    return (struct node_need){
        .gpus = (uint32_t)MAX(gpus, request->slices.sharing ? 1 : 0),
        .cpus = shares_cpus ? 0 : (uint32_t)cpus,
        .mem_mb = least_mem_mb(request, cpus, gpus),
        .all_cpus = request->exclusive && !shares_cpus,
        .whole_gpus = gpus > 0,
        .billionths = request->slices.sharing ? MAX(request->slices.billionths, 1) : 0,
        .part_mb = request->slices.sharing == SHARING_PART ? request->gpu_mem_mb : 0,
    };
}

uint64_t fit_gpus_of_type(const struct fit *fit, uint32_t type)
{
    uint64_t gpus = node_gpus_of_type(fit->node, type);
    if (!fit->request->gpu_mem_mb)
        return gpus;
    EACH_BIT (gpu, gpus)
        if (fit->node->gpus[gpu].mem_mb < fit->request->gpu_mem_mb)
            gpus &= ~BIT(gpu);
    return gpus;
}
