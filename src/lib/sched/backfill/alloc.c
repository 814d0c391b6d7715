#include "lib/sched/backfill/alloc.h"

void holding_done(struct holding *holding)
{
    placement_done(&holding->placement);
    VEC_FREE(&holding->draws);
}

struct holding holding_copy(const struct holding *holding)
{
    struct holding copy = *holding;
    copy.placement = (struct placement){0};
    copy.draws = (__typeof__(copy.draws)){0};
    VEC_EACH (part, &holding->placement)
        VEC_PUSH(&copy.placement, *part);
    VEC_EACH (draw, &holding->draws)
        VEC_PUSH(&copy.draws, *draw);
    return copy;
}

struct pool holding_withheld(const struct holding *holding, const struct part *part)
{
    struct pool pool = part->pool;
    if (holding->lends_cpus)
        memset(pool.cpus, 0, sizeof(pool.cpus));
    return pool;
}

double holding_drawn(const struct holding *holding, uint32_t gauge)
{
    VEC_EACH (draw, &holding->draws)
        if (draw->gauge == gauge)
            return draw->amount;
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

void holding_list_tres(const struct holding *holding, const struct cluster *cluster, struct tres_list *list)
{
    VEC_EACH (part, &holding->placement)
        add_part(list, cluster, part);
    for (size_t i = 0; i < MOST_LICENSE_KINDS && holding->licenses[i].count; i++)
        tres_add_named(list, "license", cluster->licenses.items[holding->licenses[i].index].name, "",
                       (double)holding->licenses[i].count);
    tres_add(list, "billing", tres_bill(list, cluster, holding->standing ? holding->standing->partition : NULL));
}

void holdings_done(struct holdings *holdings)
{
    VEC_FREE(holdings);
}

void ledger_init(struct ledger *ledger, size_t node_count)
{
    *ledger = (struct ledger){.nodes = xcalloc(node_count, sizeof(struct tenants)), .node_count = node_count};
}

void ledger_done(struct ledger *ledger)
{
    for (size_t i = 0; i < ledger->node_count; i++)
        VEC_FREE(&ledger->nodes[i]);
    VEC_EACH (gauge, &ledger->gauges)
        VEC_FREE(&gauge->holders);
    VEC_FREE(&ledger->gauges);
    VEC_FREE(&ledger->all);
    VEC_FREE(&ledger->endings);
    free(ledger->nodes);
}

/* Where its endings are, or belong. The order of those at one time makes no difference to anything else. */
static size_t find_endings(const struct ledger *ledger, const struct holding *holding)
{
    int64_t time = holding_end(holding, 0);
    size_t low = 0;
    for (size_t high = ledger->endings.count; low < high;) {
        const struct ending *middle = &ledger->endings.items[(low + high) / 2];
        if (middle->time != time ? middle->time < time : (uintptr_t)middle->holding < (uintptr_t)holding)
            low = (low + high) / 2 + 1;
        else
            high = (low + high) / 2;
    }
    return low;
}

static void add_endings(struct ledger *ledger, const struct holding *holding)
{
    size_t at = find_endings(ledger, holding), later = ledger->endings.count - at, count = holding->placement.count;
    if (!count)
        return;
    for (size_t i = 0; i < count; i++)
        VEC_PUSH(&ledger->endings, (struct ending){0});
    struct ending *place = &ledger->endings.items[at];
    memmove(place + count, place, later * sizeof(*place));
    VEC_EACH (part, &holding->placement)
        *place++ = (struct ending){holding_end(holding, 0), holding, part->node, (uint16_t)count_bits(part->pool.gpus),
                                   (uint16_t)part->pool.cpu_count};
}

static void remove_endings(struct ledger *ledger, const struct holding *holding)
{
    size_t at = find_endings(ledger, holding), count = holding->placement.count;
    ledger->endings.count -= count;
    if (count)
        memmove(&ledger->endings.items[at], &ledger->endings.items[at + count],
                (ledger->endings.count - at) * sizeof(struct ending));
}

void ledger_set_end(struct ledger *ledger, struct holding *holding, int64_t end)
{
    remove_endings(ledger, holding);
    holding->end = end;
    add_endings(ledger, holding);
    VEC_EACH (part, &holding->placement)
        VEC_EACH (tenant, &ledger->nodes[part->node])
            tenant->end = holding_end(tenant->holding, 0);
}

void ledger_add(struct ledger *ledger, struct holding *holding)
{
    add_endings(ledger, holding);
    holding->index = ledger->all.count;
    VEC_PUSH(&ledger->all, holding);
    VEC_EACH (part, &holding->placement)
        VEC_PUSH(&ledger->nodes[part->node], (struct tenant){holding, part, part->pool.gpus, holding->start,
                                                             holding_end(holding, 0), part->pool.cpu_count});
    VEC_EACH (draw, &holding->draws) {
        while (ledger->gauges.count <= draw->gauge)
            VEC_PUSH(&ledger->gauges, (struct gauge){0});
        struct gauge *gauge = &ledger->gauges.items[draw->gauge];
        VEC_PUSH(&gauge->holders, holding);
        gauge->sum += draw->amount;
    }
}

void ledger_remove(struct ledger *ledger, struct holding *holding)
{
    if (holding->index >= ledger->all.count || ledger->all.items[holding->index] != holding)
        return;
    remove_endings(ledger, holding);
    ledger->all.items[ledger->all.count - 1]->index = holding->index;
    VEC_SWAP_OUT(&ledger->all, holding->index);
    VEC_EACH (part, &holding->placement) {
        struct tenants *tenants = &ledger->nodes[part->node];
        size_t at = 0;
        while (tenants->items[at].holding != holding)
            at++;
        VEC_SWAP_OUT(tenants, at);
    }
    VEC_EACH (draw, &holding->draws) {
        struct gauge *gauge = &ledger->gauges.items[draw->gauge];
        VEC_DROP(&gauge->holders, holding);
        gauge->sum = gauge->holders.count ? gauge->sum - draw->amount : 0;
    }
}

const struct gauge *ledger_gauge(const struct ledger *ledger, uint32_t gauge)
{
    static const struct gauge untouched;
    return gauge < ledger->gauges.count ? &ledger->gauges.items[gauge] : &untouched;
}
