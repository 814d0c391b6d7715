#include "lib/steps/gres.h"

#include "lib/model/gpu_parts.h"
#include "lib/model/record.h"
#include "lib/sched/place/gpus.h"

void step_wants_done(struct step_wants *wants)
{
    gres_list_done(&wants->per_node);
    gres_list_done(&wants->per_task);
    gres_list_done(&wants->inherited);
    arena_done(&wants->arena);
}

void step_source_subtract(struct step_source *source, const StepAlloc *used)
{
    for (size_t i = 0; i < used->n_slices; i++)
        source->busy_slices[used->gpus[i]] += used->slices[i];
    for (size_t i = 0; i < used->n_counted; i++)
        source->busy_counted[i] += used->counted[i];
}

static uint64_t on_node(const struct step_source *source, uint64_t gpus)
{
    uint64_t bits = 0;
    EACH_BIT (gpu, gpus)
        bits |= node_gpu_bit(source->node, source->node_alloc->gpus[gpu]);
    return bits;
}

const struct gpu *step_declared_gpu(const struct step_source *source, size_t gpu)
{
    uint64_t bit = on_node(source, BIT(gpu));
    return bit ? &source->node->gpus[lowest_bit(bit)] : NULL;
}

uint64_t step_sliced_gpus(const struct step_source *source)
{
    uint64_t gpus = 0;
    for (size_t gpu = 0; gpu < source->node_alloc->n_gpus; gpu++)
        gpus |= source->busy_slices[gpu] ? BIT(gpu) : 0;
    return gpus;
}

uint32_t step_free_slices(const struct step_source *source, size_t gpu)
{
    uint32_t all = source->node_alloc->gpus[gpu]->slices ? source->node_alloc->gpus[gpu]->slices : WHOLE_GPU;
    return source->held_gpus & BIT(gpu) ? 0 : all - MIN(all, source->busy_slices[gpu]);
}

void step_add_slices(const struct step_source *source, size_t gpu, uint32_t slices, StepAlloc *part)
{
    const struct gpu *declared = step_declared_gpu(source, gpu);
    const Gpu *of_job = source->node_alloc->gpus[gpu];
    Gpu own = *of_job;
    own.slices = slices;
    uint32_t billionths = of_job->slices ? gpu_billionths(source->node_alloc, &own) : slices;
    uint64_t mb = 0;
    if (declared && declared->bookable_mb)
        mb = MAX(amount_in(billionths, declared->bookable_mb), 1);
    RECORD_APPEND(part, gpus, (uint32_t)gpu);
    RECORD_APPEND(part, slices, slices);
    RECORD_APPEND(part, part_mb, of_job->part_mb ? MIN(mb, of_job->part_mb) : mb);
}

/* A GPU with no type in the config answers to its model's names. */
uint64_t step_gpus_of_type(const struct step_source *source, const struct step_wants *wants, const char *type)
{
    int index = cluster_find_gpu_type(source->cluster, type);
    uint64_t gpus = 0, typed = index < 0 ? 0 : node_gpus_of_type(source->node, (uint32_t)index);
    for (size_t gpu = 0; gpu < source->node_alloc->n_gpus; gpu++) {
        const struct gpu *declared = step_declared_gpu(source, gpu);
        if ((strcaseeq(source->node_alloc->gpus[gpu]->type, type) || on_node(source, BIT(gpu)) & typed) &&
            (!wants->gpu_mem_mb || (declared && declared->mem_mb >= wants->gpu_mem_mb)))
            gpus |= BIT(gpu);
    }
    return gpus;
}

/* Returns how many GPUs the list asks for. */
static uint32_t add_quotas(const struct step_source *source, const struct step_wants *wants,
                           const struct gres_list *list, uint32_t times, struct gpu_search *search)
{
    uint64_t total = 0;
    VEC_EACH (gres, list) {
        uint32_t count = strcaseeq(gres->name, "gpu") ? (uint32_t)MIN(gres->count, NODE_MAX_GPUS + 1) * times : 0;
        total += count;
        if (count && *gres->type && search->quota_count < COUNT(search->quotas))
            search->quotas[search->quota_count++] = (struct gpu_quota){
                .gpus = on_node(source, step_gpus_of_type(source, wants, gres->type)), .count = count};
    }
    return (uint32_t)MIN(total, UINT32_MAX);
}

/* Only a job that was given more than it asked for has a choice of types. */
static void add_inherited_quotas(const struct step_source *source, const struct step_wants *wants,
                                 struct gpu_search *search)
{
    if (search->count == source->node_alloc->n_gpus)
        return;
    add_quotas(source, wants, &wants->inherited, 1, search);
    for (size_t i = 0; i < search->quota_count; i++)
        search->quotas[i].count = MIN(search->quotas[i].count, MIN(search->count, count_bits(search->quotas[i].gpus)));
}

static uint64_t choose(const struct step_source *source, const struct step_wants *wants, uint32_t count, uint32_t tasks)
{
    struct gpu_search search = {.topology = source->node->topology, .count = count};
    if (wants->inherited.count)
        add_inherited_quotas(source, wants, &search);
    else if (!add_quotas(source, wants, &wants->per_node, 1, &search))
        add_quotas(source, wants, &wants->per_task, tasks, &search);
    if (wants->require_links && count > 1) {
        search.free = search.among = on_node(source, step_gpus_of_type(source, wants, ""));
        search.least_score = MAX(LINK_SCORE, topology_score(search.topology, gpus_choose(&search)));
    }
    search.free = search.among = on_node(source, source->free_gpus);
    return gpus_choose(&search);
}

bool step_pick_gpus(const struct step_source *source, const struct step_wants *wants, uint32_t count, uint32_t tasks,
                    StepAlloc *part)
{
    uint64_t left = choose(source, wants, count, tasks);
    while (left) {
        struct gpu_search search = {.topology = source->node->topology, .free = left, .among = left};
        search.count = add_quotas(source, wants, &wants->per_task, 1, &search);
        uint64_t group = search.count > 1 ? gpus_choose(&search) : 0;
        if (!group)
            group = left;
        EACH_BIT (gpu, source->free_gpus)
            if (group & on_node(source, BIT(gpu)))
                RECORD_APPEND(part, gpus, (uint32_t)gpu);
        left &= ~group;
    }
    return part->n_gpus;
}

static bool take_slices(const struct step_source *source, const struct step_wants *wants, const struct gres *gres,
                        uint64_t missing, StepAlloc *part)
{
    const NodeAlloc *node_alloc = source->node_alloc;
    uint64_t gpus = strcaseeq(gres->name, node_alloc->sharing) ? step_gpus_of_type(source, wants, gres->type) : 0;
    part->n_gpus = part->n_slices = part->n_part_mb = 0;
    EACH_BIT (gpu, gpus) {
        uint32_t some = (uint32_t)MIN(missing, step_free_slices(source, gpu));
        if (!some)
            continue;
        step_add_slices(source, gpu, some, part);
        missing -= some;
    }
    return !missing;
}

/* A kind that jobs do not use up is not in the job's allocation. */
static bool take_counted(const struct step_source *source, const struct gres *gres, uint64_t missing, StepAlloc *part)
{
    const NodeAlloc *node_alloc = source->node_alloc;
    VEC_EACH (kind, &source->cluster->counted_kinds)
        if (!kind->consumed && strcaseeq(kind->name, gres->name))
            return true;
    while (part->n_counted < node_alloc->n_counted)
        RECORD_APPEND(part, counted, 0);
    for (size_t i = 0; i < node_alloc->n_counted; i++) {
        const char *rest = text_after(node_alloc->counted[i]->name, gres->name);
        if (!rest || (*rest && *rest != ':') || (*gres->type && !strcaseeq(rest + (*rest == ':'), gres->type)))
            continue;
        uint64_t all = node_alloc->counted[i]->count;
        part->counted[i] = MIN(missing, all - MIN(all, source->busy_counted[i]));
        missing -= part->counted[i];
    }
    return !missing;
}

static bool take_other(const struct step_source *source, const struct step_wants *wants, const struct gres *gres,
                       uint64_t count, StepAlloc *part)
{
    if (!count || strcaseeq(gres->name, "gpu"))
        return true;
    if (sharing_named(gres->name))
        return take_slices(source, wants, gres, count, part);
    return take_counted(source, gres, count, part);
}

bool step_pick_others(const struct step_source *source, const struct step_wants *wants, uint32_t tasks, StepAlloc *part)
{
    VEC_EACH (gres, &wants->per_task)
        if (!take_other(source, wants, gres, MIN(gres->count, UINT64_MAX / tasks) * tasks, part))
            return false;
    VEC_EACH (gres, &wants->per_node)
        if (!take_other(source, wants, gres, gres->count, part))
            return false;
    return true;
}
