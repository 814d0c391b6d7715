/* What each of a trace's jobs would have asked for. */
#include <stdio.h>

#include "cmd/sim/sim.h"
#include "lib/base/units.h"
#include "lib/model/record.h"
#include "lib/policy/admission.h"

enum { MAX_CAUSES = 20 };

/* A stack record, with room for its one changing text. */
struct asking {
    JobSpec spec;
    char gpus[TRES_NAME_SIZE];
};

void requests_done(struct requests *requests)
{
    map_done(&requests->node_counts);
}

const struct partition *run_partition_of(const struct run *run, const struct traced *job)
{
    const struct partition *partition = cluster_find_partition(run->cluster, text_or(run->partition, job->partition));
    VEC_EACH (other, &run->cluster->partitions)
        partition = !partition && !run->partition && other->is_default ? other : partition;
    return partition;
}

static char *write_gpus(struct asking *asking, const struct traced *job, uint32_t count)
{
    snprintf(asking->gpus, sizeof(asking->gpus), "%.64s%s%u", job->gpu_type, *job->gpu_type ? ":" : "", count);
    return asking->gpus;
}

/* With 0 nodes, the scheduler is left to choose how many. What does not divide evenly, it shares out. */
static void ask_for(struct asking *asking, const struct traced *job, uint32_t nodes, bool evenly)
{
    JobSpec *spec = &asking->spec;
    uint32_t cpus = job->cpus ? MAX(job->cpus, nodes) : 0;
    spec->min_nodes = spec->max_nodes = nodes;
    spec->gpus = spec->gpus_per_node = "";
    if (job->gpus && evenly && job->gpus % nodes == 0)
        spec->gpus_per_node = write_gpus(asking, job, job->gpus / nodes);
    else if (job->gpus)
        spec->gpus = write_gpus(asking, job, job->gpus);

    bool even_cpus = evenly && cpus % nodes == 0;
    spec->ntasks = even_cpus ? 0 : cpus;
    spec->cpus_per_task = !cpus ? 0 : even_cpus ? cpus / nodes : 1;
    spec->cpus_per_gpu = !cpus && job->gpus;
    if (!job->mem_mb)
        return;
    spec->mem_basis = evenly || !(cpus || job->gpus) ? MEMORY_BASIS__PER_NODE
                      : cpus                         ? MEMORY_BASIS__PER_CPU
                                                     : MEMORY_BASIS__PER_GPU;
    spec->mem_mb = divide_up(job->mem_mb, evenly || !(cpus || job->gpus) ? MAX(nodes, 1) : cpus ? cpus : job->gpus);
}

/* The layout of a job with a blank node count, on the empty cluster. */
struct layout {
    uint32_t nodes;
    bool is_forced; /* to be even, since it fills its nodes' GPUs */
    struct error err;
};

static void find_layout(struct requests *requests, struct asking *asking, const struct traced *job,
                        const struct partition *partition, struct layout *layout)
{
    /* One node is tried by itself, since memory for each CPU is rounded up. */
    ask_for(asking, job, 1, true);
    struct shape *shape = sched_get_shape(requests->sched, partition, &asking->spec, &layout->err);
    ask_for(asking, job, 0, false);
    shape = shape ? shape : sched_get_shape(requests->sched, partition, &asking->spec, &layout->err);
    if (!shape)
        return;
    uint32_t max_gpus = 0;
    for (size_t i = 0; i < partition->node_count; i++)
        max_gpus = MAX(max_gpus, requests->run->cluster->nodes.items[partition->nodes[i]].gpu_count);
    layout->nodes = (uint32_t)shape_smallest(shape)->count;
    layout->is_forced = layout->nodes == 1 || (!job->cpus && job->gpus == layout->nodes * max_gpus);
    sched_put_shape(requests->sched, shape);
}

static const struct layout *layout_of(struct requests *requests, struct asking *asking, const struct traced *job,
                                      const struct partition *partition)
{
    const uint64_t key[] = {(uintptr_t)partition, (uintptr_t)job->gpu_type, job->gpus, job->cpus, job->mem_mb};
    struct layout *layout = map_get(&requests->node_counts, key, sizeof(key));
    if (!layout) {
        layout = ARENA_NEW(&requests->run->arena, struct layout, 1);
        find_layout(requests, asking, job, partition, layout);
        map_put(&requests->node_counts, key, sizeof(key), layout);
    }
    return layout;
}

static struct shape *make_shape(struct requests *requests, const struct traced *job, struct error *err)
{
    const struct partition *partition = run_partition_of(requests->run, job);
    struct asking asking = {JOB_SPEC__INIT};
    JobSpec *spec = &asking.spec;
    uint32_t limit_s = job->limit_s ? job->limit_s : MAX(job->duration_s, 1);
    spec->user = (char *)text_or(job->user, "anyone");
    spec->time_limit_min = job->has_default_limit ? 0
                           : limit_s == UNLIMITED ? UNLIMITED
                                                  : (uint32_t)divide_up(limit_s, 60);
    if (requests->has_accounts) {
        spec->account = (char *)job->account;
        spec->qos = (char *)job->qos;
    }
    if (job->gpus && job->gpus < job->nodes) {
        error_set(err, "it has fewer GPUs than nodes");
        return NULL;
    }
    if (policy_admits(requests->policy, spec, partition, err) != REASON__None)
        return NULL;
    const struct layout *layout = job->nodes ? NULL : layout_of(requests, &asking, job, partition);
    if (layout && !layout->nodes) {
        *err = layout->err;
        return NULL;
    }
    uint32_t nodes = layout ? layout->nodes : job->nodes;
    struct shape *shape = NULL;
    /* Nodes that are not alike may hold the job only unevenly. */
    for (int evenly = !layout || layout->is_forced; !shape && evenly >= (nodes == 1); evenly--) {
        ask_for(&asking, job, nodes, evenly);
        shape =
            sched_get_exact_shape(requests->sched, partition, spec, job->has_default_limit ? UNLIMITED : limit_s, err);
    }
    return shape;
}

struct shape *requests_shape(struct requests *requests, const struct traced *job)
{
    struct error err;
    struct shape *shape = make_shape(requests, job, &err);
    if (!shape) {
        /* Slurm's words cover many causes, which the hint tells apart. */
        bool is_exact = *err.hint && requests->run->omitted.list.count < MAX_CAUSES;
        omissions_add(&requests->run->omitted, job, is_exact ? err.hint : err.text, is_exact ? "" : err.hint);
        return NULL;
    }
    if (shape_bar(shape) == REASON__None)
        return shape;
    error_set(&err, "it would wait for ever (%s)",
              shape_bar(shape) == REASON__OverLimit ? shape_barring_limit(shape)->reason
                                                    : record_enum_name(&reason__descriptor, (int)shape_bar(shape)));
    omissions_add(&requests->run->omitted, job, err.text, "");
    sched_put_shape(requests->sched, shape);
    return NULL;
}
