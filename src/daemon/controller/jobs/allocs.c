#include "daemon/controller/jobs/allocs.h"

#include "daemon/controller/jobs/channels.h"
#include "daemon/controller/jobs/charges.h"
#include "lib/model/gres.h"
#include "lib/model/job_state.h"
#include "lib/model/tenancy.h"
#include "lib/model/threads.h"
#include "lib/sched/sched.h"

static void set_slices(const struct gpu *declared, enum sharing sharing, uint32_t billionths, Gpu *gpu)
{
    gpu->slices = sharing == SHARING_PART ? billionths : (uint32_t)amount_in(billionths, declared->units);
    if (declared->bookable_mb)
        gpu->part_mb = MAX(amount_in(billionths, declared->bookable_mb), 1);
}

static void add_gpus(const struct cluster *cluster, const struct node *node, const struct part *part,
                     NodeAlloc *node_alloc)
{
    const struct pool *pool = &part->pool;
    uint64_t whole = pool->gpus | part->unconsumed_gpus;
    for (uint32_t i = 0; i < node->gpu_count; i++) {
        if (!(whole & BIT(i)) && !(part->sharing && pool->slices[i]))
            continue;
        Gpu *gpu = record_new(&gpu__descriptor);
        gpu->index = i;
        if (!whole)
            set_slices(&node->gpus[i], part->sharing, pool->slices[i], gpu);
        gpu->is_enforced = gpu->slices && gpu_is_enforced(cluster, &node->gpus[i]);
        gpu->visible = node->gpus[i].visible;
        if (node->gpus[i].shown != gpu->visible) {
            gpu->numbering_case = GPU__NUMBERING_SHOWN;
            gpu->shown = node->gpus[i].shown;
        }
        gpu->unconsumed = (part->unconsumed_gpus & BIT(i)) != 0;
        gpu->is_mig = (node->mig_gpus & BIT(i)) != 0;
        record_set_text(&gpu->type, cluster->gpu_types.items[node->gpus[i].type]);
        record_set_text(&gpu->variable, node->gpus[i].variable);
        record_set_text(&gpu->uuid, node->gpus[i].uuid);
        record_set_text(&gpu->file, node->gpus[i].file);
        record_set_text(&gpu->pci, node->gpus[i].pci);
        gpu->mem_mb = node->gpus[i].mem_mb;
        RECORD_APPEND(node_alloc, gpus, gpu);
    }
    if (!node_alloc->n_gpus || whole)
        return;
    record_set_text(&node_alloc->sharing, sharing_name(part->sharing));
    for (uint32_t i = 0; part->sharing != SHARING_PART && i < node->gpu_count; i++)
        RECORD_APPEND(node_alloc, all_slices, node->gpus[i].units);
}

static const char *kind_name(struct arena *arena, const struct counted_kind *kind)
{
    return *kind->type ? arena_printf(arena, "%s:%s", kind->name, kind->type) : kind->name;
}

NodeAlloc *node_alloc_from_part(const struct cluster *cluster, const struct part *part)
{
    SCOPED(arena, arena);
    const struct node *node = &cluster->nodes.items[part->node];
    NodeAlloc *node_alloc = record_new(&node_alloc__descriptor);
    record_set_text(&node_alloc->node, node->name);
    node_alloc->tasks = part->tasks;
    node_alloc->mem_mb = part->mem_mb;
    node_alloc->cpus = xcalloc(part->pool.cpu_count, sizeof(uint32_t));
    for (uint32_t cpu = 0; cpu < node->cpus; cpu++)
        if (pool_has_cpu(&part->pool, cpu))
            node_alloc->cpus[node_alloc->n_cpus++] = cpu;
    add_gpus(cluster, node, part, node_alloc);
    for (size_t kind = 0; kind < cluster->counted_kinds.count; kind++) {
        if (!part->pool.counted[kind])
            continue;
        Amount *amount = record_new(&amount__descriptor);
        record_set_text(&amount->name, kind_name(&arena, &cluster->counted_kinds.items[kind]));
        amount->count = part->pool.counted[kind];
        RECORD_APPEND(node_alloc, counted, amount);
    }
    return node_alloc;
}

/* The job holds the whole node, and its processes get all but the CPUs that it leaves to the system. Those are the ones
 * that the node keeps anyway, as far as they go, and then the last. */
static void specialize(const struct node *node, const struct request *request, NodeAlloc *node_alloc)
{
    uint64_t left[CPU_WORDS] = {0};
    uint32_t usable = request_cpus_of_whole_node(request, node);
    uint32_t to_leave = node->cpus - usable;
    for (size_t i = node->spec_cpu_count; i-- && to_leave; to_leave--)
        bits_add(left, node->spec_cpus[i]);
    for (uint32_t cpu = node->cpus; cpu-- && to_leave;) {
        to_leave -= !bits_has(left, cpu);
        bits_add(left, cpu);
    }

    node_alloc->system_cpus = node_usable_cpus(node) - MIN(usable, node_usable_cpus(node));
    node_alloc->cpus = xrealloc(node_alloc->cpus, usable * sizeof(uint32_t));
    node_alloc->n_cpus = 0;
    for (uint32_t cpu = 0; cpu < node->cpus; cpu++)
        if (!bits_has(left, cpu))
            node_alloc->cpus[node_alloc->n_cpus++] = cpu;
}

void job_record_alloc(const struct cluster *cluster, const struct alloc *alloc, Job *record)
{
    while (record->n_node_allocs)
        record_free(record->node_allocs[--record->n_node_allocs]);
    record_set_text(&record->partition, shape_partition(alloc->shape)->name);
    VEC_EACH (part, &alloc->placement) {
        NodeAlloc *node_alloc = node_alloc_from_part(cluster, part);
        if (shape_request(alloc->shape)->specializes)
            specialize(&cluster->nodes.items[part->node], shape_request(alloc->shape), node_alloc);
        uint32_t threads = shape_request(alloc->shape)->threads_per_core;
        uint64_t usable = threads_usable(&cluster->nodes.items[part->node], threads, node_alloc->n_cpus);
        node_alloc->idle_cpus = (uint32_t)(node_alloc->n_cpus - usable);
        RECORD_APPEND(record, node_allocs, node_alloc);
    }
}

static bool is_divided_as_it_was(const struct gpu *declared, const NodeAlloc *node_alloc, const Gpu *gpu)
{
    uint64_t now_mb = MAX(amount_in(gpu_billionths(node_alloc, gpu), declared->bookable_mb), 1);
    if (declared->bookable_mb && now_mb < gpu->part_mb) /* the card has become smaller */
        return false;
    return node_alloc_sharing(node_alloc) == SHARING_PART ||
           (gpu->index < node_alloc->n_all_slices && declared->units == node_alloc->all_slices[gpu->index]);
}

/* If the GPU is no longer divided as it was, the job keeps all of it from others. */
static bool take_gpu(const struct node *node, const NodeAlloc *node_alloc, const Gpu *gpu, struct pool *pool)
{
    uint64_t bit = node_gpu_bit(node, gpu);
    if (bit && gpu->slices && is_divided_as_it_was(&node->gpus[lowest_bit(bit)], node_alloc, gpu))
        pool->slices[lowest_bit(bit)] = gpu_billionths(node_alloc, gpu);
    else if (!gpu->unconsumed)
        pool->gpus |= bit;
    return bit;
}

static void take_all_cpus(const struct node *node, struct pool *pool)
{
    struct pool all;
    pool_fill(&all, node);
    memcpy(pool->cpus, all.cpus, sizeof(pool->cpus));
    pool->cpu_count = all.cpu_count;
}

static bool part_of(const struct cluster *cluster, const NodeAlloc *node_alloc, struct part *part)
{
    SCOPED(arena, arena);
    const struct node *node = &cluster->nodes.items[part->node];
    bool whole = true;
    part->tasks = node_alloc->tasks;
    part->sharing = node_alloc_sharing(node_alloc);
    part->mem_mb = node_alloc->mem_mb;
    part->pool.mem_mb = cluster->settings.track_memory ? node_alloc->mem_mb : 0;
    for (size_t i = 0; i < node_alloc->n_cpus; i++) {
        whole &= node_alloc->cpus[i] < node->cpus;
        if (node_alloc->cpus[i] < node->cpus)
            pool_add_cpu(&part->pool, node_alloc->cpus[i]);
    }
    if (node_alloc->system_cpus)
        take_all_cpus(node, &part->pool);
    for (size_t i = 0; i < node_alloc->n_gpus; i++)
        whole &= take_gpu(node, node_alloc, node_alloc->gpus[i], &part->pool);
    for (size_t i = 0; i < node_alloc->n_counted; i++)
        for (size_t kind = 0; kind < cluster->counted_kinds.count; kind++)
            if (streq(kind_name(&arena, &cluster->counted_kinds.items[kind]), node_alloc->counted[i]->name))
                part->pool.counted[kind] = node_alloc->counted[i]->count;
    return whole;
}

static void take_licenses(const struct cluster *cluster, const char *text, struct alloc *alloc)
{
    SCOPED(arena, arena);
    SCOPED(gres_list, list);
    size_t count = 0;
    gres_parse(&arena, text, NULL, &list);
    VEC_EACH (entry, &list) {
        int index = cluster_find_license(cluster, entry->name);
        if (index >= 0 && entry->count && count < MAX_LICENSE_KINDS)
            alloc->licenses[count++] = (struct license_want){(uint64_t)index, entry->count};
    }
}

const char *alloc_from_node_allocs(const struct cluster *cluster, NodeAlloc *const *node_allocs, size_t count,
                                   const char *licenses, struct alloc *alloc)
{
    const char *missing = NULL;
    take_licenses(cluster, licenses, alloc);
    for (size_t i = 0; i < count; i++) {
        int index = cluster_find_node(cluster, node_allocs[i]->node);
        struct part part = {.node = (uint32_t)index};
        if (index < 0 || !part_of(cluster, node_allocs[i], &part))
            missing = node_allocs[i]->node;
        if (index >= 0)
            VEC_PUSH(&alloc->placement, part);
    }
    return missing;
}

int64_t job_held_until(const Job *record)
{
    int64_t end = job_end_time(record);
    if (!end || job_phase(record) == JOB_SUSPENDED)
        end = NEVER;
    if (record->preempt_end)
        end = MIN(end, record->preempt_end);
    return end;
}

bool alloc_from_job(const struct cluster *cluster, const struct job *job, struct alloc *alloc, const char **missing)
{
    const Job *record = job->record;
    bool suspended = record->state == JOB_STATE__SUSPENDED;
    bool made_way = record->preempted_by && !record->preempt_end;
    const struct partition *partition = cluster_find_partition(cluster, record->partition);
    SCOPED(numbers, channels);
    channels_list(record, &channels);
    *alloc = (struct alloc){.start = record->start_time,
                            .end = job_held_until(record),
                            .job_id = record->id,
                            .tenant = {partition, job->spec->record->uid, job_tenancy(record, partition)},
                            .channels = (uint32_t)channels.count,
                            .lends_cpus = suspended && !made_way,
                            .yields_cpus = suspended && made_way,
                            .is_preempted = record->preempt_end != 0};
    *missing =
        alloc_from_node_allocs(cluster, record->node_allocs, record->n_node_allocs, job->spec->record->licenses, alloc);
    for (size_t i = 0; partition && i < alloc->placement.count; i++)
        alloc->placement.items[i].pool.mem_mb = partition->track_memory ? alloc->placement.items[i].mem_mb : 0;
    return !*missing;
}

static int by_node(const void *a, const void *b)
{
    return COMPARE(((const struct part *)a)->node, ((const struct part *)b)->node);
}

void job_adopt_alloc(struct controller *controller, struct job *job)
{
    struct alloc alloc;
    const char *missing;
    alloc_from_job(controller->cluster, job, &alloc, &missing);
    VEC_SORT(&alloc.placement, by_node); /* --batch may have put another first */
    alloc.assoc_policy = job_assoc_policy(controller, job);
    alloc.reservation = sched_find_reservation(controller->sched, job->spec->record->reservation);
    sched_adopt(controller->sched, &job->sched, &alloc);
}

void jobs_list_running(const struct controller *controller, struct job_set *jobs)
{
    size_t count;
    const struct alloc *const *allocs = sched_allocs(controller->sched, &count);
    for (size_t i = 0; i < count; i++)
        VEC_PUSH(jobs, CONTAINER_OF(allocs[i]->job, struct job, sched));
}
