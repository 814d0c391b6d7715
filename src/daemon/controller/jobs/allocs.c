/* A job's record names its nodes and resources, so that it outlasts a change of config. The scheduler numbers them. */
#include "daemon/controller/internal.h"

static void add_gpus(const struct cluster *cluster, const struct node *node, const struct pool *pool, Share *share)
{
    for (uint32_t i = 0; i < node->gpu_count; i++) {
        if (!(pool->gpus & BIT(i)) && !pool->slices[i])
            continue;
        Gpu *gpu = record_new(&gpu__descriptor);
        gpu->index = i;
        gpu->slices = pool->slices[i];
        gpu->visible = node->gpus[i].visible;
        if (node->gpus[i].shown != gpu->visible) {
            gpu->numbering_case = GPU__NUMBERING_SHOWN;
            gpu->shown = node->gpus[i].shown;
        }
        gpu->is_mig = (node->mig_gpus & BIT(i)) != 0;
        record_set_text(&gpu->type, cluster->gpu_types.items[node->gpus[i].type]);
        record_set_text(&gpu->variable, node->gpus[i].variable);
        record_set_text(&gpu->uuid, node->gpus[i].uuid);
        record_set_text(&gpu->file, node->gpus[i].file);
        record_set_text(&gpu->pci, node->gpus[i].pci);
        gpu->mem_mb = node->gpus[i].mem_mb;
        RECORD_APPEND(share, gpus, gpu);
    }
    if (!share->n_gpus || pool->gpus)
        return;
    record_set_text(&share->sharing, sharing_name(node->sharing));
    for (uint32_t i = 0; i < node->gpu_count; i++)
        RECORD_APPEND(share, all_slices, node->gpus[i].slices);
}

static const char *kind_name(struct arena *arena, const struct counted_kind *kind)
{
    return *kind->type ? arena_printf(arena, "%s:%s", kind->name, kind->type) : kind->name;
}

Share *share_from_part(const struct cluster *cluster, const struct part *part)
{
    SCOPED(arena, arena);
    const struct node *node = &cluster->nodes.items[part->node];
    Share *share = record_new(&share__descriptor);
    record_set_text(&share->node, node->name);
    share->tasks = part->tasks;
    share->mem_mb = part->mem_mb;
    share->cpus = xcalloc(part->pool.cpu_count, sizeof(uint32_t));
    for (uint32_t cpu = 0; cpu < node->cpus; cpu++)
        if (pool_has_cpu(&part->pool, cpu))
            share->cpus[share->n_cpus++] = cpu;
    add_gpus(cluster, node, &part->pool, share);
    for (size_t kind = 0; kind < cluster->counted_kinds.count; kind++) {
        if (!part->pool.counted[kind])
            continue;
        Amount *amount = record_new(&amount__descriptor);
        record_set_text(&amount->name, kind_name(&arena, &cluster->counted_kinds.items[kind]));
        amount->count = part->pool.counted[kind];
        RECORD_APPEND(share, counted, amount);
    }
    return share;
}

void shares_from_holding(const struct cluster *cluster, const struct holding *holding, Job *record)
{
    while (record->n_shares)
        record_free(record->shares[--record->n_shares]);
    record_set_text(&record->partition, holding->shape->demand.partition->name);
    VEC_EACH (part, &holding->placement)
        RECORD_APPEND(record, shares, share_from_part(cluster, part));
}

/* If the GPU is no longer divided as it was, the job keeps all of it from others. */
static bool take_gpu(const struct node *node, const Share *share, const Gpu *gpu, struct pool *pool)
{
    uint64_t bit = node_gpu_bit(node, gpu);
    if (bit && gpu->slices && gpu->index < share->n_all_slices &&
        node->gpus[lowest_bit(bit)].slices == share->all_slices[gpu->index])
        pool->slices[lowest_bit(bit)] = gpu->slices;
    else
        pool->gpus |= bit;
    return bit;
}

static bool part_of(const struct cluster *cluster, const Share *share, struct part *part)
{
    SCOPED(arena, arena);
    const struct node *node = &cluster->nodes.items[part->node];
    bool whole = true;
    part->tasks = share->tasks;
    part->mem_mb = share->mem_mb;
    part->pool.mem_mb = cluster->settings.track_memory ? share->mem_mb : 0;
    for (size_t i = 0; i < share->n_cpus; i++) {
        whole &= share->cpus[i] < node->cpus;
        if (share->cpus[i] < node->cpus)
            pool_add_cpu(&part->pool, share->cpus[i]);
    }
    for (size_t i = 0; i < share->n_gpus; i++)
        whole &= take_gpu(node, share, share->gpus[i], &part->pool);
    for (size_t i = 0; i < share->n_counted; i++)
        for (size_t kind = 0; kind < cluster->counted_kinds.count; kind++)
            if (streq(kind_name(&arena, &cluster->counted_kinds.items[kind]), share->counted[i]->name))
                part->pool.counted[kind] = share->counted[i]->count;
    return whole;
}

static void take_licenses(const struct cluster *cluster, const char *text, struct holding *holding)
{
    SCOPED(arena, arena);
    SCOPED(gres_list, list);
    size_t count = 0;
    gres_parse(&arena, text, NULL, &list);
    VEC_EACH (entry, &list) {
        int index = cluster_find_license(cluster, entry->name);
        if (index >= 0 && entry->count && count < MOST_LICENSE_KINDS)
            holding->licenses[count++] = (struct license_want){(uint64_t)index, entry->count};
    }
}

const char *holding_take_shares(const struct cluster *cluster, Share *const *shares, size_t count, const char *licenses,
                                struct holding *holding)
{
    const char *missing = NULL;
    take_licenses(cluster, licenses, holding);
    for (size_t i = 0; i < count; i++) {
        int index = cluster_find_node(cluster, shares[i]->node);
        struct part part = {.node = (uint32_t)index};
        if (index < 0 || !part_of(cluster, shares[i], &part))
            missing = shares[i]->node;
        if (index >= 0)
            VEC_PUSH(&holding->placement, part);
    }
    return missing;
}

int64_t job_held_until(const Job *record)
{
    int64_t end = job_end_time(record);
    end = end && record->state != JOB_STATE__SUSPENDED ? end : NEVER;
    return record->preempt_end ? MIN(end, record->preempt_end) : end;
}

bool holding_from_shares(const struct cluster *cluster, const struct job *job, struct holding *holding,
                         const char **missing)
{
    const Job *record = job->record;
    bool suspended = record->state == JOB_STATE__SUSPENDED, made_way = record->preempted_by && !record->preempt_end;
    *holding = (struct holding){.start = record->start_time,
                                .end = job_held_until(record),
                                .job_id = record->id,
                                .lends_cpus = suspended && !made_way,
                                .yields_cpus = suspended && made_way,
                                .doomed = record->preempt_end != 0};
    *missing = holding_take_shares(cluster, record->shares, record->n_shares, job->spec->record->licenses, holding);
    return !*missing;
}
