#include "lib/sched/shape/het_fit.h"

/* A job of many components is tried in fewer orders, but in two at least. */
enum { MAX_ORDERS = 8, MAX_PLACINGS = 128 };

static size_t count_orders(size_t components)
{
    if (components <= 2)
        return 2;
    return MAX(2, MIN(MAX_PLACINGS / components, MAX_ORDERS));
}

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
    VEC_EACH (component, &het->order)
        VEC_PUSH(&order, *component);
    for (size_t tries = count_orders(order.count); tries; tries--) {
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

/* A component's part of one node. */
struct packed_part {
    const struct shape *member;
    struct part part;
    size_t previous; /* the number, from 1, of the one before it on that node; or 0 */
};

struct packing {
    const struct het *het;
    enum strictness strictness;
    const struct books_view *books;
    struct het_ground ground;
    VEC(struct packed_part) packed;
    size_t packed_components;
    /* For each node. */
    size_t *latest; /* the number of its last packed part; or 0 */
    bool *usable;
    struct pool *left; /* to the component that is being placed; NULL if that is always what the ground has */
};

static void find_left(const struct packing *packing, const struct tenant *tenant, uint32_t node)
{
    struct occupancy occupancy;
    occupancy_begin(&occupancy, packing->books->cluster, node, tenant, ALL_TENANCY_RULES, &packing->ground.pools[node]);
    if (packing->ground.without)
        books_add_held(packing->books, node, packing->ground.without, &occupancy);
    for (size_t number = packing->latest[node]; number; number = packing->packed.items[number - 1].previous) {
        const struct packed_part *packed = &packing->packed.items[number - 1];
        struct tenant other = shape_tenant(packed->member);
        occupancy_add(&occupancy, &other, &packed->part.pool);
    }
    occupancy_fill_pool(&occupancy, &packing->left[node]);
    *packing->books->effort += EFFORT_OF_A_NODE;
}

static bool pack_under(struct packing *packing, const struct shape *member)
{
    SCOPED(placement, placement);
    struct tenant tenant = shape_tenant(member);
    struct demand least = *shape_demand_at(member, het_member_strictness(member, packing->strictness));
    least.request.wants_many_nodes = false;
    least.sleep = NULL; /* or the answer would change as nodes are switched */
    /* Choosing is far dearer than telling whether there is a choice. */
    bool must_choose = !packing->het->is_disjoint && packing->packed_components + 1 < packing->het->components.count;
    *packing->books->effort +=
        shape_partition(member)->node_count * (must_choose ? EFFORT_OF_A_TURN : EFFORT_OF_AN_END);
    for (uint32_t node = 0; packing->left && node < least.cluster->nodes.count; node++)
        if (bits_has(least.members, node) && (packing->ground.without || packing->latest[node]))
            find_left(packing, &tenant, node);
    if (!place(&least, packing->left ? packing->left : packing->ground.pools, packing->usable,
               must_choose ? &placement : NULL))
        return false;
    packing->packed_components++;
    VEC_EACH (part, &placement) {
        VEC_PUSH(&packing->packed,
                 (struct packed_part){.member = member, .part = *part, .previous = packing->latest[part->node]});
        packing->latest[part->node] = packing->packed.count;
        packing->usable[part->node] = packing->het->shares_nodes;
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
    VEC_EACH (packed, &packing->packed) {
        packing->usable[packed->part.node] = true;
        packing->latest[packed->part.node] = 0;
        if (packing->left)
            packing->left[packed->part.node] = packing->ground.pools[packed->part.node];
    }
    VEC_FREE(&packing->packed);
    packing->packed_components = 0;
}

bool het_fits(const struct het *het, enum strictness strictness, const struct books_view *books,
              struct het_ground ground)
{
    size_t count = books->cluster->nodes.count;
    struct packing packing = {.het = het, .strictness = strictness, .books = books, .ground = ground};
    packing.latest = xcalloc(count, sizeof(size_t));
    packing.usable = xcalloc(count, sizeof(bool));
    for (size_t node = 0; node < count; node++)
        packing.usable[node] = !ground.usable || ground.usable[node];
    if (het->shares_nodes || ground.without)
        packing.left = memcpy(xrealloc(NULL, count * sizeof(struct pool)), ground.pools, count * sizeof(struct pool));
    bool fits = het_try_orders(het, &(struct het_placer){.place = pack, .clear = unpack, .context = &packing});
    free(packing.latest);
    free(packing.usable);
    free(packing.left);
    return fits;
}

bool het_fits_free(const struct het *het, enum strictness strictness, const struct books_view *books)
{
    struct het_ground ground = {.pools = books->free, .usable = books->usable};
    static const struct numbers none;
    VEC_EACH (member, &het->members) {
        struct tenant tenant = shape_tenant(*member);
        if (books_have_terms_for(books, &tenant))
            ground = (struct het_ground){.pools = books->serving, .usable = books->usable, .without = &none};
    }
    return het_fits(het, strictness, books, ground);
}
