#include "lib/model/request_gpu_cpus.h"

#include <assert.h>

#include "lib/model/threads.h"
#include "lib/model/topology.h"

/* The most that any of a partition's nodes with GPUs has, in CPUs that a job can use. */
struct gpu_nodes {
    uint64_t count, sockets, cpus_per_socket, cpus_per_core;
};

static struct gpu_nodes survey(const struct cluster *cluster, const struct partition *partition, uint32_t threads)
{
    struct gpu_nodes found = {.sockets = 1, .cpus_per_socket = 1, .cpus_per_core = 1};
    for (size_t i = 0; i < partition->node_count; i++) {
        const struct node *node = &cluster->nodes.items[partition->nodes[i]];
        if (!node->gpu_count)
            continue;
        uint32_t sockets = node_has_sockets(node) ? node->sockets : 1;
        assert(sockets > 0);
        found.count++;
        found.sockets = MAX(found.sockets, sockets);
        found.cpus_per_socket = MAX(found.cpus_per_socket, threads_usable(node, threads, node->cpus) / sockets);
        found.cpus_per_core = MAX(found.cpus_per_core, threads_used_per_core(node, threads));
    }
    return found;
}

uint32_t request_count_sockets(const struct cluster *cluster, const struct partition *partition, const JobSpec *spec)
{
    uint32_t asked = MAX(spec->sockets_per_node, 1);
    if (!*spec->gpus_per_socket || spec->overcommit)
        return asked;
    uint64_t tasks = MAX(spec->ntasks ? MIN(spec->ntasks, spec->ntasks_per_node) : spec->ntasks_per_node, 1);
    if (spec->ntasks && spec->max_nodes)
        tasks = divide_up(spec->ntasks, spec->max_nodes);
    struct gpu_nodes nodes = survey(cluster, partition, spec->threads_per_core);
    uint64_t spanned = divide_up(MAX(tasks * MAX(spec->cpus_per_task, 1), spec->min_cpus), nodes.cpus_per_socket);
    return (uint32_t)MAX(asked, MIN(spanned, nodes.sockets));
}

void request_keep_tasks_to_gpus(const struct cluster *cluster, const struct partition *partition,
                                struct request *request)
{
    uint64_t cpus = (request_gpus_on_node(request, 0) + request->job_gpus.count) * request->cpus_per_gpu;
    if (!cpus || request->tasks <= cpus || request->max_nodes || request->tasks_per_node || request->overcommit)
        return;
    struct gpu_nodes nodes = survey(cluster, partition, request->threads_per_core);
    uint64_t most_tasks = divide_up(cpus, nodes.cpus_per_core) * nodes.cpus_per_core;
    uint64_t most_nodes = MIN(nodes.count, partition->max_nodes);
    if (request->job_gpus.count)
        most_nodes = MIN(most_nodes, request->job_gpus.count);
    if (divide_up(request->tasks, most_tasks) <= most_nodes)
        request->tasks_per_node = (uint32_t)most_tasks;
}
