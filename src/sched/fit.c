/* The fit functions of sched/pool.h: one request on one node. */
#include "sched/pool.h"

struct cpu_need {
    uint64_t count;   /* taken from the node */
    uint64_t charged; /* counted for --mem-per-cpu: leaves out threads that the job will not use */
    uint32_t grain;   /* taken in aligned runs of this many */
};

static uint64_t gpus_needed(const struct fit *fit, struct portion portion)
{
    return request_gpus_on_node(fit->request, portion.tasks) + portion.job_gpus;
}

static struct cpu_need cpus_needed(const struct fit *fit, struct portion portion)
{
    const struct request *request = fit->request;
    const struct node *node = fit->node;
    enum cpu_unit unit = fit->cluster->settings.cpu_unit;
    uint32_t per_core = node->cpus_per_core;
    uint32_t used_per_core = request->threads_per_core ? MIN(request->threads_per_core, per_core) : per_core;
    uint64_t tasks = request->overcommit ? 1 : portion.tasks;

    uint64_t threads = tasks * request->cpus_per_task;
    threads = MAX(threads, gpus_needed(fit, portion) * request->cpus_per_gpu);
    threads = MAX(threads, request->min_cpus);
    if (unit == UNIT_THREAD && used_per_core == per_core && !request->tasks_per_core)
        return (struct cpu_need){threads, threads, 1};

    uint64_t cores = divide_up(threads, used_per_core);
    if (request->tasks_per_core == 1)
        cores = MAX(cores, tasks * divide_up(request->cpus_per_task, used_per_core));
    else if (request->tasks_per_core)
        cores = MAX(cores, divide_up(tasks, request->tasks_per_core));
    uint32_t grain = unit == UNIT_SOCKET ? MAX(per_core, node->cpus / node->sockets) : per_core;
    uint64_t count = divide_up(cores * per_core, grain) * grain;
    return (struct cpu_need){count, count / per_core * used_per_core, grain};
}

static uint64_t memory_for(const struct fit *fit, struct portion portion, struct cpu_need cpus)
{
    const struct request *request = fit->request;
    uint64_t all = node_usable_mem_mb(fit->node), most = request->max_mem_mb ? MIN(all, request->max_mem_mb) : all;
    switch (request->mem_basis) {
    case MEMORY_BASIS__PER_NODE:
        return request->mem_mb ? request->mem_mb : most;
    case MEMORY_BASIS__PER_CPU:
        return request->mem_mb * cpus.charged;
    case MEMORY_BASIS__PER_GPU:
        return request->mem_mb * gpus_needed(fit, portion);
    default:
        return MIN(most, all * cpus.count / node_usable_cpus(fit->node));
    }
}

uint64_t fit_memory_mb(const struct fit *fit, struct portion portion)
{
    struct cpu_need cpus = cpus_needed(fit, portion);
    uint64_t least = memory_for(fit, portion, cpus);
    if (!fit->request->exclusive)
        return least;
    /* The CPUs that come with the node bring their memory, as far as there is any. */
    cpus.count = cpus.charged = node_usable_cpus(fit->node);
    return MAX(least, MIN(memory_for(fit, portion, cpus), fit->free->mem_mb));
}

static bool run_is_free(const struct pool *free, uint32_t first, uint32_t size)
{
    for (uint32_t cpu = first; cpu < first + size; cpu++)
        if (!pool_has_cpu(free, cpu))
            return false;
    return true;
}

static bool has_cpus(const struct fit *fit, struct cpu_need need)
{
    const struct node *node = fit->node;
    if (need.count > fit->free->cpu_count || (fit->request->exclusive && fit->free->cpu_count < node_usable_cpus(node)))
        return false;
    uint64_t found = need.grain == 1 ? need.count : 0;
    for (uint32_t first = 0; first + need.grain <= node->cpus && found < need.count; first += need.grain)
        found += run_is_free(fit->free, first, need.grain) ? need.grain : 0;
    return found >= need.count;
}

static bool take_gpus(const struct fit *fit, uint32_t type, uint64_t count, uint64_t *taken)
{
    uint64_t left = count ? fit->free->gpus & node_gpus_of_type(fit->node, type) & ~*taken : 0;
    for (; count && left; count--, left &= left - 1)
        *taken |= left & -left;
    return !count;
}

static bool choose_gpus(const struct fit *fit, struct portion portion, uint64_t *taken)
{
    const struct request *request = fit->request;
    struct gpu_want wants[MOST_GPU_TYPES_ASKED + 2];
    memcpy(wants, request->node_gpus, sizeof(request->node_gpus));
    uint64_t for_tasks = request->group_gpus.count * divide_up(portion.tasks, request->task_group);
    wants[MOST_GPU_TYPES_ASKED] = (struct gpu_want){request->group_gpus.type, (uint32_t)MIN(for_tasks, UINT32_MAX)};
    wants[MOST_GPU_TYPES_ASKED + 1] = (struct gpu_want){request->job_gpus.type, portion.job_gpus};

    /* Named types first, so that "any type" does not take what they need. */
    *taken = 0;
    for (int typed = 1; typed >= 0; typed--)
        for (size_t i = 0; i < COUNT(wants); i++)
            if ((wants[i].type != 0) == typed && !take_gpus(fit, wants[i].type, wants[i].count, taken))
                return false;
    return true;
}

enum shortage fit_check(const struct fit *fit, struct portion portion)
{
    const struct request *request = fit->request;
    const struct node *node = fit->node;
    uint64_t gpus;
    if (node->sockets < request->sockets || node->cores_per_socket < request->cores_per_socket ||
        node->threads_per_core < request->threads_per_core ||
        (request->tasks_per_socket && portion.tasks > (uint64_t)request->tasks_per_socket * node->sockets))
        return SHORT_OF_LAYOUT;
    if (node->tmp_mb < request->tmp_mb)
        return SHORT_OF_DISK;
    if (!choose_gpus(fit, portion, &gpus))
        return SHORT_OF_GPUS;
    for (size_t i = 0; i < MOST_COUNTED_KINDS; i++)
        if (fit->free->counted[i] < request->counted[i])
            return SHORT_OF_COUNTED;

    struct cpu_need cpus = cpus_needed(fit, portion);
    if (!has_cpus(fit, cpus) || portion.tasks > MAX(node->cpus, fit->cluster->settings.max_tasks_per_node))
        return SHORT_OF_CPUS;
    uint64_t memory = memory_for(fit, portion, cpus);
    if (memory > fit->free->mem_mb || (request->max_mem_mb && memory > request->max_mem_mb))
        return SHORT_OF_MEMORY;
    return SHORT_OF_NOTHING;
}

static void take_run(const struct fit *fit, uint32_t first, struct cpu_need need, struct pool *chosen)
{
    if (chosen->cpu_count < need.count && first + need.grain <= fit->node->cpus &&
        run_is_free(fit->free, first, need.grain))
        for (uint32_t cpu = first; cpu < first + need.grain; cpu++)
            pool_add_cpu(chosen, cpu);
}

/* The cores that gres.conf puts near the chosen GPUs, then the lowest numbers. */
static void choose_cpus(const struct fit *fit, struct cpu_need need, struct pool *chosen)
{
    const struct node *node = fit->node;
    for (uint64_t left = chosen->gpus; left; left &= left - 1) {
        const struct gpu *gpu = &node->gpus[__builtin_ctzll(left)];
        for (size_t i = 0; i < gpu->near_core_count; i++)
            for (uint32_t thread = 0; thread < node->cpus_per_core; thread++)
                take_run(fit, (gpu->near_cores[i] * node->cpus_per_core + thread) / need.grain * need.grain, need,
                         chosen);
    }
    for (uint32_t first = 0; first < node->cpus && chosen->cpu_count < need.count; first += need.grain)
        take_run(fit, first, need, chosen);
}

void fit_choose(const struct fit *fit, struct portion portion, struct pool *chosen)
{
    *chosen = (struct pool){0};
    if (fit->request->exclusive) {
        memcpy(chosen->cpus, fit->free->cpus, sizeof(chosen->cpus));
        chosen->cpu_count = fit->free->cpu_count;
        chosen->gpus = fit->free->gpus;
    } else {
        choose_gpus(fit, portion, &chosen->gpus);
        choose_cpus(fit, cpus_needed(fit, portion), chosen);
    }
    chosen->mem_mb = fit->cluster->settings.track_memory ? fit_memory_mb(fit, portion) : 0;
    for (size_t i = 0; i < fit->cluster->counted_kinds.count; i++)
        chosen->counted[i] = fit->cluster->counted_kinds.items[i].consumed ? fit->request->counted[i] : 0;
}
