#include "lib/sched/backfill/alloc.h"

void alloc_done(struct alloc *alloc)
{
    placement_done(&alloc->placement);
    VEC_FREE(&alloc->limit_uses);
}

struct alloc alloc_copy(const struct alloc *alloc)
{
    struct alloc copy = *alloc;
    copy.placement = (struct placement){0};
    copy.limit_uses = (__typeof__(copy.limit_uses)){0};
    VEC_EACH (part, &alloc->placement)
        VEC_PUSH(&copy.placement, *part);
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
    for (uint32_t gpu = 0; node->sharing && gpu < node->gpu_count; gpu++)
        tres_add_named(list, "gres", sharing_name(node->sharing), "", part->pool.slices[gpu]);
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

void ledger_init(struct ledger *ledger, size_t node_count)
{
    *ledger = (struct ledger){.nodes = xcalloc(node_count, sizeof(struct tenants)), .node_count = node_count};
}

void ledger_done(struct ledger *ledger)
{
    for (size_t i = 0; i < ledger->node_count; i++)
        VEC_FREE(&ledger->nodes[i]);
    VEC_EACH (counter, &ledger->counters)
        VEC_FREE(&counter->holders);
    VEC_FREE(&ledger->counters);
    VEC_FREE(&ledger->all);
    VEC_FREE(&ledger->endings);
    free(ledger->nodes);
}

/* Where its endings are, or belong. The order of those at one time makes no difference to anything else. */
static size_t find_endings(const struct ledger *ledger, const struct alloc *alloc)
{
    int64_t time = alloc_end(alloc, 0);
    size_t low = 0;
    for (size_t high = ledger->endings.count; low < high;) {
        const struct ending *middle = &ledger->endings.items[(low + high) / 2];
        if (middle->time != time ? middle->time < time : (uintptr_t)middle->alloc < (uintptr_t)alloc)
            low = (low + high) / 2 + 1;
        else
            high = (low + high) / 2;
    }
    return low;
}

static void add_endings(struct ledger *ledger, const struct alloc *alloc)
{
    size_t at = find_endings(ledger, alloc), later = ledger->endings.count - at, count = alloc->placement.count;
    if (!count)
        return;
    for (size_t i = 0; i < count; i++)
        VEC_PUSH(&ledger->endings, (struct ending){0});
    struct ending *place = &ledger->endings.items[at];
    memmove(place + count, place, later * sizeof(*place));
    VEC_EACH (part, &alloc->placement)
        *place++ = (struct ending){alloc_end(alloc, 0), alloc, part->node, (uint16_t)count_bits(part->pool.gpus),
                                   (uint16_t)part->pool.cpu_count};
}

static void remove_endings(struct ledger *ledger, const struct alloc *alloc)
{
    size_t at = find_endings(ledger, alloc), count = alloc->placement.count;
    ledger->endings.count -= count;
    if (count)
        memmove(&ledger->endings.items[at], &ledger->endings.items[at + count],
                (ledger->endings.count - at) * sizeof(struct ending));
}

void ledger_set_end(struct ledger *ledger, struct alloc *alloc, int64_t end)
{
    remove_endings(ledger, alloc);
    alloc->end = end;
    add_endings(ledger, alloc);
    VEC_EACH (part, &alloc->placement)
        VEC_EACH (tenant, &ledger->nodes[part->node])
            tenant->end = alloc_end(tenant->alloc, 0);
}

void ledger_add(struct ledger *ledger, struct alloc *alloc)
{
    add_endings(ledger, alloc);
    alloc->index = ledger->all.count;
    VEC_PUSH(&ledger->all, alloc);
    VEC_EACH (part, &alloc->placement)
        VEC_PUSH(&ledger->nodes[part->node], (struct tenant){alloc, part, part->pool.gpus, alloc->start,
                                                             alloc_end(alloc, 0), part->pool.cpu_count});
    VEC_EACH (limit_use, &alloc->limit_uses) {
        while (ledger->counters.count <= limit_use->counter)
            VEC_PUSH(&ledger->counters, (struct counter){0});
        struct counter *counter = &ledger->counters.items[limit_use->counter];
        VEC_PUSH(&counter->holders, alloc);
        counter->sum += limit_use->amount;
    }
}

void ledger_remove(struct ledger *ledger, struct alloc *alloc)
{
    if (alloc->index >= ledger->all.count || ledger->all.items[alloc->index] != alloc)
        return;
    remove_endings(ledger, alloc);
    ledger->all.items[ledger->all.count - 1]->index = alloc->index;
    VEC_SWAP_OUT(&ledger->all, alloc->index);
    VEC_EACH (part, &alloc->placement) {
        struct tenants *tenants = &ledger->nodes[part->node];
        size_t at = 0;
        while (tenants->items[at].alloc != alloc)
            at++;
        VEC_SWAP_OUT(tenants, at);
    }
    VEC_EACH (limit_use, &alloc->limit_uses) {
        struct counter *counter = &ledger->counters.items[limit_use->counter];
        VEC_DROP(&counter->holders, alloc);
        counter->sum = counter->holders.count ? counter->sum - limit_use->amount : 0;
    }
}

const struct counter *ledger_counter(const struct ledger *ledger, uint32_t counter)
{
    static const struct counter untouched;
    return counter < ledger->counters.count ? &ledger->counters.items[counter] : &untouched;
}
