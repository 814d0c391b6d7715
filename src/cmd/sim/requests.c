#include "cmd/sim/requests.h"

#include <stdio.h>

#include "lib/base/hash.h"
#include "lib/base/units.h"
#include "lib/model/record.h"
#include "lib/policy/admission.h"

enum { MAX_CAUSES = 20 };

/* A stack record, with room for its one changing text. */
struct asking {
    JobSpec spec;
    char gpus[TRES_NAME_SIZE];
    bool shares_gpus; /* its partition lets it have a part of one */
};

struct trace_requests {
    struct sim_run *run;
    struct sched *sched;
    struct policy *policy;
    bool has_accounts;
    struct map layouts; /* of jobs with no node count, by what they ask for */
};

struct trace_requests *requests_new(struct sim_run *run, struct sched *sched, struct policy *policy, bool has_accounts)
{
    struct trace_requests *requests = xcalloc(1, sizeof(*requests));
    *requests = (struct trace_requests){.run = run, .sched = sched, .policy = policy, .has_accounts = has_accounts};
    return requests;
}

void requests_free(struct trace_requests *requests)
{
    map_done(&requests->layouts);
    free(requests);
}

static char *write_gpus(struct asking *asking, const struct traced *job, uint32_t count)
{
    snprintf(asking->gpus, sizeof(asking->gpus), "%.64s%s%u", job->gpu_type, *job->gpu_type ? ":" : "", count);
    return asking->gpus;
}

static char *write_part(struct asking *asking, const struct traced *job)
{
    snprintf(asking->gpus, sizeof(asking->gpus), "%.64s%s0.%09u", job->gpu_type, *job->gpu_type ? ":" : "",
             job->gpu_billionths);
    return asking->gpus;
}

static void ask_for_memory(JobSpec *spec, const struct traced *job, uint32_t nodes, uint32_t cpus, bool evenly)
{
    if (evenly || (!cpus && !job->gpus)) {
        spec->mem_basis = MEMORY_BASIS__PER_NODE;
        spec->mem_mb = divide_up(job->mem_mb, MAX(nodes, 1));
    } else if (cpus) {
        spec->mem_basis = MEMORY_BASIS__PER_CPU;
        spec->mem_mb = divide_up(job->mem_mb, cpus);
    } else {
        spec->mem_basis = MEMORY_BASIS__PER_GPU;
        spec->mem_mb = divide_up(job->mem_mb, job->gpus);
    }
}

/* With 0 nodes, the scheduler is left to choose how many. What does not divide evenly, it shares out. */
static void ask_for(struct asking *asking, const struct traced *job, uint32_t nodes, bool evenly)
{
    JobSpec *spec = &asking->spec;
    uint32_t cpus = job->cpus ? MAX(job->cpus, nodes) : 0;
    spec->min_nodes = spec->max_nodes = nodes;
    spec->gpus = spec->gpus_per_node = "";
    bool is_part = job->gpu_billionths && asking->shares_gpus;
    if (is_part)
        spec->gpus = write_part(asking, job);
    else if (job->gpus && evenly && job->gpus % nodes == 0)
        spec->gpus_per_node = write_gpus(asking, job, job->gpus / nodes);
    else if (job->gpus)
        spec->gpus = write_gpus(asking, job, job->gpus);

    spec->ntasks = spec->cpus_per_task = spec->cpus_per_gpu = 0;
    if (cpus && evenly && cpus % nodes == 0) {
        spec->cpus_per_task = cpus / nodes;
    } else if (cpus) {
        spec->ntasks = cpus;
        spec->cpus_per_task = 1;
    } else if (job->gpus && !is_part) {
        spec->cpus_per_gpu = 1;
    }
    if (job->mem_mb)
        ask_for_memory(spec, job, nodes, cpus, evenly || is_part);
}

/* The layout of a job with a blank node count, on the empty cluster. */
struct job_layout {
    uint32_t nodes;
    bool is_forced; /* to be even, since it fills its nodes' GPUs */
    struct error err;
};

static void find_layout(struct trace_requests *requests, struct asking *asking, const struct traced *job,
                        const struct partition *partition, struct job_layout *layout)
{
    /* One node is tried by itself, since memory for each CPU is rounded up. */
    ask_for(asking, job, 1, true);
    struct shape *shape = sched_get_shape(requests->sched, partition, &asking->spec, &layout->err);
    if (!shape) {
        ask_for(asking, job, 0, false);
        shape = sched_get_shape(requests->sched, partition, &asking->spec, &layout->err);
    }
    if (!shape)
        return;
    uint32_t max_gpus = 0;
    for (size_t i = 0; i < partition->node_count; i++)
        max_gpus = MAX(max_gpus, requests->run->cluster->nodes.items[partition->nodes[i]].gpu_count);
    layout->nodes = shape_smallest(shape)->nodes;
    layout->is_forced = layout->nodes == 1 || (!job->cpus && job->gpus == layout->nodes * max_gpus);
    sched_put_shape(requests->sched, shape);
}

static const struct job_layout *layout_of(struct trace_requests *requests, struct asking *asking,
                                          const struct traced *job, const struct partition *partition)
{
    const uint64_t key[] = {(uintptr_t)partition, (uintptr_t)job->gpu_type, job->gpus, job->gpu_billionths, job->cpus,
                            job->mem_mb};
    struct job_layout *layout = map_get(&requests->layouts, key, sizeof(key));
    if (!layout) {
        layout = ARENA_NEW(&requests->run->arena, struct job_layout, 1);
        find_layout(requests, asking, job, partition, layout);
        map_put(&requests->layouts, key, sizeof(key), layout);
    }
    return layout;
}

static struct shape *make_shape(struct trace_requests *requests, const struct traced *job, struct error *err)
{
    const struct partition *partition = run_partition_of(requests->run, job);
    struct asking asking = {.spec = JOB_SPEC__INIT,
                            .shares_gpus = partition_gpu_sharing(requests->run->cluster, partition) != GPU_SHARING_NO};
    JobSpec *spec = &asking.spec;
    uint32_t limit_s = job->limit_s ? job->limit_s : MAX(job->duration_s, 1);
    spec->user = (char *)text_or(job->user, "anyone");
    spec->uid = hash32(spec->user, strlen(spec->user)); /* by which nodes are kept for one user */
    if (job->has_default_limit)
        limit_s = UNLIMITED; /* so the partition's is kept as it is */
    else
        spec->time_limit_min = limit_s == UNLIMITED ? UNLIMITED : (uint32_t)divide_up(limit_s, 60);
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
    const struct job_layout *layout = job->nodes ? NULL : layout_of(requests, &asking, job, partition);
    if (layout && !layout->nodes) {
        *err = layout->err;
        return NULL;
    }
    uint32_t nodes = layout ? layout->nodes : job->nodes;
    struct shape *shape = NULL;
    if (!layout || layout->is_forced) {
        ask_for(&asking, job, nodes, true);
        shape = sched_get_exact_shape(requests->sched, partition, spec, limit_s, err);
    }
    /* Nodes that are not alike may hold the job only unevenly. */
    if (!shape && nodes > 1) {
        ask_for(&asking, job, nodes, false);
        shape = sched_get_exact_shape(requests->sched, partition, spec, limit_s, err);
    }
    return shape;
}

struct shape *requests_shape(struct trace_requests *requests, const struct traced *job)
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
