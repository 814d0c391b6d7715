#include "lib/sched/shape/het_fit.h"

enum { MAX_ORDERS = 8 };

/* Returns how many it has placed. */
static size_t place_in_order(const struct numbers *order, const struct het_placer *placer)
{
    size_t placed = 0;
    while (placed < order->count && placer->place(placer->context, order->items[placed]))
        placed++;
    placer->clear(placer->context);
    return placed;
}

bool het_try_orders(const struct het *het, const struct het_placer *placer)
{
    SCOPED(numbers, order);
    size_t count = het->order.count;
    VEC_EACH (component, &het->order)
        VEC_PUSH(&order, *component);
    for (size_t tries = MIN(count * (count - 1), MAX_ORDERS); tries; tries--) {
        size_t placed = place_in_order(&order, placer);
        if (placed == order.count)
            return true;
        if (!placed) /* it does not fit even by itself */
            return false;
        uint32_t failed = order.items[placed];
        memmove(&order.items[1], &order.items[0], placed * sizeof(failed));
        order.items[0] = failed;
    }
    return false;
}

enum strictness het_member_strictness(const struct shape *member, enum strictness of_whole)
{
    return of_whole == RELAXED ? shape_final_strictness(member) : AS_ASKED;
}

struct packing {
    const struct het *het;
    enum strictness strictness;
    const struct books_view *books;
    const struct pool *pools;
    /* What the components so far have left. */
    struct pool *pools_left; /* NULL unless they share nodes */
    bool *nodes_left;
    struct placement taken; /* all their parts, in no order */
};

static bool pack_under(struct packing *packing, const struct shape *member)
{
    SCOPED(placement, placement);
    struct demand least = *shape_demand_at(member, het_member_strictness(member, packing->strictness));
    least.request.wants_many_nodes = false;
    *packing->books->effort += shape_partition(member)->node_count * EFFORT_OF_AN_END;
    if (!place(&least, packing->pools_left ? packing->pools_left : packing->pools, packing->nodes_left, &placement))
        return false;
    VEC_EACH (part, &placement) {
        if (packing->pools_left)
            pool_remove(&packing->pools_left[part->node], &part->pool);
        else
            packing->nodes_left[part->node] = false;
        VEC_PUSH(&packing->taken, *part);
    }
    return true;
}

static bool pack(void *context, size_t index)
{
    struct packing *packing = context;
    const struct het_component *component = &packing->het->components.items[index];
    for (size_t i = 0; i < component->count; i++)
        if (pack_under(packing, component->shapes[i]))
            return true;
    return false;
}

static void unpack(void *context)
{
    struct packing *packing = context;
    VEC_EACH (part, &packing->taken) {
        packing->nodes_left[part->node] = true;
        if (packing->pools_left)
            packing->pools_left[part->node] = packing->pools[part->node];
    }
    placement_done(&packing->taken);
}

bool het_fits(const struct het *het, enum strictness strictness, const struct books_view *books,
              const struct pool *pools, const bool *usable)
{
    size_t count = books->cluster->nodes.count;
    struct packing packing = {.het = het, .strictness = strictness, .books = books, .pools = pools};
    packing.nodes_left = xcalloc(count, sizeof(bool));
    for (size_t node = 0; node < count; node++)
        packing.nodes_left[node] = !usable || usable[node];
    if (het->shares_nodes)
        packing.pools_left = memcpy(xrealloc(NULL, count * sizeof(*pools)), pools, count * sizeof(*pools));
    bool fits = het_try_orders(het, &(struct het_placer){.place = pack, .clear = unpack, .context = &packing});
    free(packing.nodes_left);
    free(packing.pools_left);
    return fits;
}
