/* request_types: what a job needs in one partition, as the scheduler sees it.
 *
 * It holds no pointers, and its padding is zeroed, so equal requests have equal bytes. */
#pragma once

#include "lib/model/cluster.h"
#include "lib/model/gpu_parts.h"
#include "lib/model/job.pb-c.h"
#include "lib/model/links.h"
#include "lib/model/node_counts.h"

enum { MAX_GPU_TYPES_ASKED = 4, MAX_TASKS = 4000000 };

struct gpu_want {
    uint32_t type; /* index into cluster.gpu_types; 0 for any */
    uint32_t count;
};

/* Parts of GPUs. */
struct slice_want {
    enum sharing sharing;
    uint32_t type;
    uint32_t per_node, per_task; /* shards or MPS's units, of which the larger count holds; or else 1 and 0 */
    uint32_t billionths;         /* of a SHARING_PART; it has request.gpu_mem_mb instead where that is more */
    bool split;                  /* they may come from several GPUs of a node */
    bool apart;                  /* each task's must come from a GPU of its own */
    bool spread;                 /* from the least loaded GPU, not the fullest */
    bool shuns_company;          /* and from the node that has the least loaded */
};

struct counted_want {
    uint64_t kinds; /* bit i is cluster.counted_kinds[i] */
    uint64_t per_node, per_task;
};

struct license_want {
    uint64_t index, count;
};

/* What a job asks of the others on its nodes, and allows them. Zeroed means that it has CPUs of its own, and no more.
 */
struct tenancy {
    uint32_t jobs_per_cpu;                   /* of its partition; 0 unless it shares its CPUs */
    uint32_t max_node_cpus, max_socket_cpus; /* for all its partition's jobs together; or 0 */
    GpuCompany gpu_company;
    bool keeps_out_users; /* other than its own */
};

struct request {
    uint32_t min_nodes, max_nodes;  /* a maximum of 0 means as many as it takes */
    struct node_counts node_counts; /* those of that range that will do */
    uint32_t tasks;                 /* 0: tasks_per_node, or one, on each node */
    uint32_t tasks_per_node;        /* exact if `tasks` is 0, else a ceiling */
    uint32_t tasks_per_socket, tasks_per_core;
    uint32_t task_group; /* tasks are placed this many at a time */
    uint32_t cpus_per_task, cpus_per_gpu, min_cpus;
    uint32_t sockets, cores_per_socket, threads_per_core; /* the least a node must have */
    uint32_t plane_size, time_limit_min;
    uint32_t least_minutes; /* to which the limit may shrink so that it starts sooner; or 0 */
    uint32_t spare_s;       /* by which the limit falls short of whole minutes; only in simulations */

    uint32_t segment;                     /* nodes that must share a block or switch; or 0 */
    uint32_t nodes_per_channel;           /* of IMEX; 0 if the whole job shares one */
    uint32_t max_switches, switch_wait_s; /* both 0, or neither */

    struct gpu_want node_gpus[MAX_GPU_TYPES_ASKED];
    struct gpu_want group_gpus;                       /* for each task group */
    struct gpu_want job_gpus;                         /* shared out among the nodes */
    struct gpu_want group_types[MAX_GPU_TYPES_ASKED]; /* what group_gpus is made of, if it mixes types */
    uint32_t gpus_per_socket;
    uint64_t gpu_mem_mb;
    struct link_policy links;
    struct slice_want slices;
    struct counted_want counted[MAX_COUNTED_KINDS];
    struct license_want licenses[MAX_LICENSE_KINDS];

    MemoryBasis mem_basis; /* UNSET: the share of the node's memory that matches its share of CPUs */
    uint64_t mem_mb, tmp_mb;
    uint64_t max_mem_mb, max_mem_per_cpu; /* on one node; 0 for no limit */

    struct tenancy tenancy;
    uint32_t spec_cores, spec_threads; /* that it leaves to the system, if it `specializes` */
    bool specializes;                  /* those take the place of a node's own CoreSpecCount or CpuSpecList */
    enum cpu_unit cpu_unit;
    bool tracks_memory;

    bool exclusive, overcommit, contiguous, arbitrary;
    bool wants_many_nodes; /* take as many as are free, not as few as will do */
    bool pack, least_loaded, enforce_binding;
    bool by_switches; /* topology.conf counts */
    bool spread_segments, consolidate_segments;
    bool needs_all_memory; /* it is exclusive, and the CPUs or GPUs that come with the node must bring their memory */
    bool take_turns;       /* tasks go to the sockets in turn */
};

/* The GPUs that a node with this many tasks must supply, apart from its part of job_gpus. */
static inline uint64_t request_gpus_on_node(const struct request *request, uint32_t tasks)
{
    uint64_t count = request->group_gpus.count ? request->group_gpus.count * divide_up(tasks, request->task_group) : 0;
    for (size_t i = 0; i < MAX_GPU_TYPES_ASKED; i++)
        count += request->node_gpus[i].count;
    return count;
}

/* Whole ones. */
static inline bool request_wants_gpus(const struct request *request)
{
    return request->job_gpus.count || request_gpus_on_node(request, 1);
}

/* Whole or in part. */
static inline bool request_uses_gpus(const struct request *request)
{
    return request->slices.sharing || request_wants_gpus(request);
}

/* The billionths of that GPU which a SHARING_PART comes to. The GPU must have request.gpu_mem_mb. */
static inline uint32_t request_part_of(const struct request *request, const struct gpu *gpu)
{
    uint32_t for_memory = request->gpu_mem_mb ? billionths_of(request->gpu_mem_mb, gpu->bookable_mb) : 0;
    return MAX(request->slices.billionths, for_memory);
}

/* The IMEX channels that it takes on so many nodes, at a site that has them. */
static inline uint32_t request_channels_on(const struct request *request, size_t nodes)
{
    return request->nodes_per_channel ? (uint32_t)divide_up(nodes, request->nodes_per_channel) : 1;
}

/* Whether the job gets its nodes' GPUs that it does not ask for too. */
static inline bool request_takes_all_gpus(const struct request *request, const struct cluster *cluster)
{
    return request->exclusive && (!cluster->settings.explicit_gpus || request->slices.sharing);
}

static inline bool request_takes_one_node(const struct request *request)
{
    return request->max_nodes == 1 || request->tasks == 1 || request->job_gpus.count == 1;
}
