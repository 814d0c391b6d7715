#include "lib/sched/place/fit.h"

#include "lib/model/tenancy.h"
#include "lib/model/threads.h"
#include "lib/sched/place/slices.h"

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
    enum cpu_unit unit = request->cpu_unit;
    uint32_t per_core = node->cpus_per_core;
    uint32_t used_per_core = threads_used_per_core(node, request->threads_per_core);
    uint64_t tasks = request->overcommit ? 1 : portion.tasks;

    uint64_t threads = tasks * request->cpus_per_task;
    threads = MAX(threads, gpus_needed(fit, portion) * request->cpus_per_gpu);
    threads = MAX(threads, request->min_cpus);
    if (unit == UNIT_THREAD && used_per_core == per_core && !request->tasks_per_core)
        return (struct cpu_need){.count = threads, .charged = threads, .grain = 1};

    uint64_t cores = divide_up(threads, used_per_core);
    if (request->tasks_per_core == 1)
        cores = MAX(cores, tasks * divide_up(request->cpus_per_task, used_per_core));
    else if (request->tasks_per_core)
        cores = MAX(cores, divide_up(tasks, request->tasks_per_core));
    if (request->tasks_per_socket && node_has_sockets(node)) /* tasks on two sockets cannot share a core */
        cores =
            MAX(cores, tasks / request->tasks_per_socket *
                               divide_up((uint64_t)request->tasks_per_socket * request->cpus_per_task, used_per_core) +
                           divide_up(tasks % request->tasks_per_socket * request->cpus_per_task, used_per_core));
    if (unit != UNIT_SOCKET)
        return (struct cpu_need){.count = cores * per_core, .charged = cores * used_per_core, .grain = per_core};
    uint32_t grain = MAX(per_core, node->cpus / node->sockets);
    uint64_t count = divide_up(cores * per_core, grain) * grain;
    return (struct cpu_need){.count = count, .charged = count / per_core * used_per_core, .grain = grain};
}

uint64_t fit_cpus(const struct fit *fit, struct portion portion)
{
    return MAX(cpus_needed(fit, portion).count, fit->request->exclusive ? node_usable_cpus(fit->node) : 0);
}

/* By MaxCPUsPerSocket. */
static uint32_t most_on_socket(const struct fit *fit, uint32_t grain)
{
    uint32_t cap = fit->request->tenancy.max_socket_cpus;
    if (!cap || !node_has_sockets(fit->node))
        return NODE_MAX_CPUS;
    return cpu_cap_on(fit->node, fit->request->cpu_unit, cap) / grain * grain;
}

static bool keeps_node_cap(const struct fit *fit, uint64_t cpus)
{
    const struct request *request = fit->request;
    return cpus + fit->free->capped_cpus <= cpu_cap_on(fit->node, request->cpu_unit, request->tenancy.max_node_cpus);
}

void fit_describe_cores(const struct fit *fit, struct portion portion, struct cores *cores)
{
    const struct request *request = fit->request;
    struct cpu_need need = cpus_needed(fit, portion);
    cores->topology = fit->node->topology;
    cores->need = (uint32_t)MIN(need.count, NODE_MAX_CPUS + 1);
    cores->grain = need.grain;
    cores->tasks = request->overcommit ? 1 : portion.tasks;
    cores->take_turns = request->take_turns;
    cores->socket_cap = NODE_MAX_CPUS;
    /* A task that needs more than a socket has cannot be held to one. */
    if (request->tasks_per_socket && request->tasks_per_socket < cores->tasks && node_has_sockets(fit->node))
        cores->socket_cap =
            need.grain *
            (uint32_t)divide_up((uint64_t)cores->need / need.grain * request->tasks_per_socket, cores->tasks);
    cores->socket_cap = MIN(cores->socket_cap, most_on_socket(fit, need.grain));
    cores_survey(cores, fit->free->cpus);
}

static uint64_t memory_for(const struct fit *fit, struct portion portion, struct cpu_need cpus)
{
    const struct request *request = fit->request;
    uint64_t all = node_usable_mem_mb(fit->node), most = request->max_mem_mb ? MIN(all, request->max_mem_mb) : all;
    if (request->max_mem_per_cpu)
        most = MIN(most, request->max_mem_per_cpu * cpus.count);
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

/* What all of a node's CPUs and GPUs would bring. */
static uint64_t memory_for_node(const struct fit *fit, struct portion portion)
{
    struct cpu_need cpus = {.count = request_cpus_of_whole_node(fit->request, fit->node)};
    cpus.charged = threads_usable(fit->node, fit->request->threads_per_core, cpus.count);
    if (request_takes_all_gpus(fit->request, fit->cluster))
        portion.job_gpus += fit->node->gpu_count - (uint32_t)MIN(gpus_needed(fit, portion), fit->node->gpu_count);
    return memory_for(fit, portion, cpus);
}

uint64_t fit_memory_mb(const struct fit *fit, struct portion portion)
{
    uint64_t least = memory_for(fit, portion, cpus_needed(fit, portion));
    if (!fit->request->exclusive)
        return least;
    /* The CPUs that come with the node bring their memory, as far as there is any. */
    uint64_t most = fit->request->max_mem_mb ? MIN(fit->request->max_mem_mb, fit->free->mem_mb) : fit->free->mem_mb;
    return MAX(least, MIN(memory_for_node(fit, portion), most));
}

static void add_quota(const struct fit *fit, struct gpu_search *search, uint32_t type, uint64_t count)
{
    if (!type || !count)
        return;
    struct gpu_quota *quota = search->quotas, *end = quota + search->quota_count;
    uint64_t gpus = fit_gpus_of_type(fit, type) & search->free;
    while (quota < end && quota->gpus != gpus)
        quota++;
    *quota = (struct gpu_quota){.gpus = gpus, .count = (uint32_t)count + (quota < end ? quota->count : 0)};
    search->quota_count += quota == end;
}

bool fit_describe_gpus(const struct fit *fit, struct portion portion, uint64_t free, struct gpu_search *search)
{
    const struct request *request = fit->request;
    uint64_t count = gpus_needed(fit, portion), groups = divide_up(portion.tasks, request->task_group), typed = 0;
    if (count > count_bits(free))
        return false;
    memset(search, 0, offsetof(struct gpu_search, quotas)); /* clearing those too is a tenth of a whole choice */
    search->topology = fit->node->topology;
    search->free = free;
    search->count = (uint32_t)count;
    search->per_socket = request->gpus_per_socket && node_has_sockets(fit->node) ? request->gpus_per_socket : 0;
    search->ignore_links = request->links.mode == LINKS_ANY;
    search->near_nic =
        request->min_nodes > 1 || portion.job_gpus < request->job_gpus.count || portion.tasks < request->tasks;
    for (size_t i = 0; i < MAX_GPU_TYPES_ASKED; i++) {
        add_quota(fit, search, request->node_gpus[i].type, request->node_gpus[i].count);
        add_quota(fit, search, request->group_types[i].type, request->group_types[i].count * groups);
    }
    add_quota(fit, search, request->group_gpus.type, request->group_gpus.count * groups);
    add_quota(fit, search, request->job_gpus.type, portion.job_gpus);
    for (const struct gpu_quota *quota = search->quotas; quota < search->quotas + search->quota_count; quota++) {
        if (count_bits(quota->gpus) < quota->count)
            return false;
        search->among |= quota->gpus;
        typed += quota->count;
    }
    if (typed < count) {
        search->among = free & fit_gpus_of_type(fit, 0);
        search->mig_gpus = fit->node->mig_gpus;
    } else if (search->quota_count == 1) {
        search->quota_count = 0;
    }
    return count_bits(search->among) >= count;
}

/* The wants that name a type come first, so that the others do not take what they need. */
bool fit_take_counted(const struct fit *fit, struct portion portion, uint64_t *taken)
{
    const struct counted_want *wants = fit->request->counted;
    for (const struct counted_want *want = wants; want < wants + MAX_COUNTED_KINDS && want->kinds; want++) {
        uint64_t missing = MAX(want->per_node, want->per_task * portion.tasks);
        EACH_BIT (kind, want->kinds) {
            uint64_t part = MIN(missing, fit->free->counted[kind] - taken[kind]);
            taken[kind] += fit->cluster->counted_kinds.items[kind].consumed ? part : 0;
            missing -= part;
        }
        if (missing)
            return false;
    }
    return true;
}

/* Counts the cores kept for any GPU that the job might get. */
static bool has_cpus(const struct fit *fit, struct portion portion, uint64_t gpus)
{
    struct cores cores;
    if (fit->request->exclusive)
        return fit->free->cpu_count >= node_usable_cpus(fit->node) && keeps_node_cap(fit, fit->free->cpu_count) &&
               cpus_needed(fit, portion).count <= request_cpus_of_whole_node(fit->request, fit->node);
    fit_describe_cores(fit, portion, &cores);
    cores.socket_cap = most_on_socket(fit, cores.grain);
    return cores_available(&cores, gpus) >= cores.need && keeps_node_cap(fit, cores.need);
}

static bool has_slices(const struct fit *fit, struct portion portion)
{
    uint32_t taken[NODE_MAX_GPUS] = {0};
    return fit_take_slices(fit, portion, NULL, taken);
}

enum shortage fit_check(const struct fit *fit, struct portion portion)
{
    const struct request *request = fit->request;
    const struct node *node = fit->node;
    struct gpu_search search;
    uint64_t counted[MAX_COUNTED_KINDS] = {0};
    if (node->sockets < request->sockets || node->cores_per_socket < request->cores_per_socket ||
        node->threads_per_core < request->threads_per_core ||
        (request->tasks_per_socket && portion.tasks > (uint64_t)request->tasks_per_socket * node->sockets))
        return SHORT_OF_LAYOUT;
    if (node->tmp_mb < request->tmp_mb)
        return SHORT_OF_DISK;
    bool whole_gpus = gpus_needed(fit, portion);
    if (whole_gpus && !fit_describe_gpus(fit, portion, pool_whole_gpus(fit->free, node), &search))
        return SHORT_OF_GPUS;
    if (request->slices.sharing && !has_slices(fit, portion))
        return SHORT_OF_SLICES;
    if (!fit_take_counted(fit, portion, counted))
        return SHORT_OF_COUNTED;

    uint64_t gpus = 0;
    if (whole_gpus)
        gpus = search.among;
    else if (request->slices.sharing)
        gpus = fit->free->gpus;
    if (!has_cpus(fit, portion, gpus) || portion.tasks > MAX(node->cpus, fit->cluster->settings.max_tasks_per_node))
        return SHORT_OF_CPUS;
    uint64_t memory = memory_for(fit, portion, cpus_needed(fit, portion));
    if (memory > fit->free->mem_mb || (request->max_mem_mb && memory > request->max_mem_mb))
        return SHORT_OF_MEMORY;
    if (request->needs_all_memory && memory_for_node(fit, portion) > fit->free->mem_mb)
        return SHORT_OF_MEMORY;
    return SHORT_OF_NOTHING;
}
