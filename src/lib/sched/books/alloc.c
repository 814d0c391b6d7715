#include "lib/sched/books/alloc.h"

void alloc_done(struct alloc *alloc)
{
    placement_done(&alloc->placement);
    VEC_FREE(&alloc->limit_uses);
}

struct alloc alloc_copy(const struct alloc *alloc)
{
    struct alloc copy = *alloc;
    copy.placement = (struct placement){0};
    copy.limit_uses = (struct limit_uses){0};
    placement_assign(&copy.placement, &alloc->placement);
    VEC_EACH (limit_use, &alloc->limit_uses)
        VEC_PUSH(&copy.limit_uses, *limit_use);
    return copy;
}

struct pool alloc_withheld(const struct alloc *alloc, const struct part *part)
{
    struct pool pool = part->pool;
    if (alloc->lends_cpus)
        memset(pool.cpus, 0, sizeof(pool.cpus));
    return pool;
}

double alloc_use_of(const struct alloc *alloc, uint32_t counter)
{
    VEC_EACH (limit_use, &alloc->limit_uses)
        if (limit_use->counter == counter)
            return limit_use->amount;
    return 0;
}

static void add_part(struct tres_list *list, const struct cluster *cluster, const struct part *part)
{
    const struct node *node = &cluster->nodes.items[part->node];
    tres_add(list, "cpu", part->pool.cpu_count);
    tres_add(list, "mem", (double)part->mem_mb);
    tres_add(list, "node", 1);
    EACH_BIT (gpu, part->pool.gpus)
        tres_add_named(list, "gres", "gpu", cluster->gpu_types.items[node->gpus[gpu].type], 1);
    for (uint32_t i = 0; part->sharing && i < node->gpu_count; i++) {
        const struct gpu *gpu = &node->gpus[i];
        if (part->sharing == SHARING_PART)
            tres_add_named(list, "gres", "gpu", cluster->gpu_types.items[gpu->type],
                           (double)part->pool.slices[i] / WHOLE_GPU);
        else
            tres_add_named(list, "gres", sharing_name(part->sharing), "",
                           (double)amount_in(part->pool.slices[i], gpu->units));
    }
    VEC_EACH (kind, &cluster->counted_kinds)
        tres_add_named(list, "gres", kind->name, kind->type,
                       (double)part->pool.counted[kind - cluster->counted_kinds.items]);
}

void alloc_list_tres(const struct alloc *alloc, const struct cluster *cluster, struct tres_list *list)
{
    VEC_EACH (part, &alloc->placement)
        add_part(list, cluster, part);
    for (size_t i = 0; i < MAX_LICENSE_KINDS && alloc->licenses[i].count; i++)
        tres_add_named(list, "license", cluster->licenses.items[alloc->licenses[i].index].name, "",
                       (double)alloc->licenses[i].count);
    tres_add(list, "billing", tres_bill(list, cluster, alloc->assoc_policy ? alloc->assoc_policy->partition : NULL));
}

void allocs_done(struct allocs *allocs)
{
    VEC_FREE(allocs);
}

enum preempt_mode alloc_preempt_mode(const struct alloc *alloc)
{
    enum preempt_mode mode = alloc->assoc_policy ? alloc->assoc_policy->preempt_mode : PREEMPT_OFF;
    EACH_COMPONENT (component, alloc->job)
        if (component->alloc && component->alloc->assoc_policy)
            mode = MAX(mode, component->alloc->assoc_policy->preempt_mode);
    return mode;
}

bool alloc_is_suspendable(const struct alloc *alloc, int64_t now)
{
    if (alloc_is_going(alloc, now))
        return false;
    return alloc_preempt_mode(alloc) == PREEMPT_SUSPEND;
}

struct pool alloc_freed_by_preemption(const struct alloc *alloc, const struct part *part, int64_t now)
{
    struct pool all = alloc_withheld(alloc, part);
    if (!alloc_is_suspendable(alloc, now))
        return all;
    struct pool cpus = {0};
    memcpy(cpus.cpus, all.cpus, sizeof(cpus.cpus));
    return cpus;
}
