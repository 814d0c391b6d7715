#include "lib/sched/shape/het_shape.h"

#include <assert.h>

#include "lib/sched/shape/het_fit.h"

/* A component's barred shapes are left out, unless it has no others. */
static void list_members(struct het *het, const struct het_component *components, size_t count)
{
    for (const struct het_component *given = components; given < components + count; given++) {
        size_t before = het->members.count;
        for (size_t i = 0; i < given->count; i++)
            if (shape_bar(given->shapes[i]) == REASON__None)
                VEC_PUSH(&het->members, given->shapes[i]);
        if (het->members.count == before)
            VEC_PUSH(&het->members, given->shapes[0]);
        VEC_PUSH(&het->components, (struct het_component){.count = het->members.count - before});
    }
    struct shape **next = het->members.items;
    VEC_EACH (component, &het->components) {
        component->shapes = next;
        next += component->count;
    }
}

static uint32_t count_choices(const struct het_component *component)
{
    uint32_t count = 0;
    for (size_t i = 0; i < component->count; i++) {
        const struct demand *demand = shape_demand(component->shapes[i]);
        if (demand->required.count)
            return 0;
        for (size_t word = 0; word < divide_up(demand->cluster->nodes.count, 64); word++)
            count += count_bits(demand->members[word]);
    }
    return count;
}

/* Those that have as many choices keep their order. */
static void order_components(struct het *het)
{
    SCOPED(numbers, choices);
    VEC_EACH (component, &het->components) {
        uint32_t index = (uint32_t)choices.count;
        size_t at = index;
        VEC_PUSH(&choices, count_choices(component));
        VEC_PUSH(&het->order, index);
        for (; at && choices.items[het->order.items[at - 1]] > choices.items[index]; at--)
            het->order.items[at] = het->order.items[at - 1];
        het->order.items[at] = index;
    }
}

static bool are_disjoint(const struct het *het, size_t node_count)
{
    for (size_t word = 0; word < divide_up(node_count, 64); word++) {
        uint64_t earlier = 0;
        VEC_EACH (component, &het->components) {
            uint64_t own = 0;
            for (size_t i = 0; i < component->count; i++)
                own |= shape_demand(component->shapes[i])->members[word];
            if (own & earlier)
                return false;
            earlier |= own;
        }
    }
    return true;
}

/* Sets het->is_disjoint and het->shares_nodes. */
static bool fits_cluster(struct het *het, const struct books_view *books, struct error *err)
{
    het->is_disjoint = are_disjoint(het, books->cluster->nodes.count);
    if (het->is_disjoint || het_fits(het, RELAXED, books, (struct het_ground){.pools = books->whole}))
        return true;
    het->shares_nodes = true;
    if (het_fits(het, RELAXED, books, (struct het_ground){.pools = books->whole}))
        return true;
    return REFUSE(err, ERR_NODE_CONFIG_UNAVAILABLE,
                  "each of its %zu components would fit by itself, but their nodes cannot hold all at once",
                  het->components.count);
}

/* Sets the limit uses of `alloc` to what a job of the shape adds to each counter over its whole time. */
static void list_uses(const struct shape *shape, struct alloc *alloc)
{
    SCOPED(tres_list, asked);
    shape_list_tres(shape, &asked);
    shape_begin_alloc(shape, alloc, NULL, 0, 0);
    limit_uses_list(shape_demand(shape)->cluster, alloc, &asked);
    VEC_EACH (use, &alloc->limit_uses)
        if (use->limit)
            use->amount =
                limit_wanted_as_asked(use->limit, alloc->assoc_policy, &asked, shape_request(shape)->time_limit_min);
}

/* What the component adds whichever of its shapes it starts under. */
static void list_least_uses(const struct het_component *component, struct alloc *least)
{
    list_uses(component->shapes[0], least);
    for (size_t i = 1; i < component->count; i++) {
        SCOPED(alloc, other);
        list_uses(component->shapes[i], &other);
        VEC_EACH (use, &least->limit_uses) {
            double amount = alloc_use_of(&other, use->counter);
            use->amount = MIN(use->amount, amount);
        }
    }
}

static double add_use(struct limit_uses *sums, const struct limit_use *use)
{
    VEC_EACH (sum, sums)
        if (sum->counter == use->counter)
            return sum->amount += use->amount;
    VEC_PUSH(sums, *use);
    return use->amount;
}

/* Finds the first licence or limit that the components break together, with no other job running. */
static bool find_excess(const struct het *het, struct limit_use *excess)
{
    SCOPED(alloc, sums);
    VEC_EACH (component, &het->components) {
        SCOPED(alloc, least);
        list_least_uses(component, &least);
        VEC_EACH (use, &least.limit_uses) {
            if (het->shares_nodes && limit_counts_nodes(use->limit))
                continue;
            *excess = *use;
            excess->amount = add_use(&sums.limit_uses, use);
            if (excess->amount > excess->most + LIMIT_SLACK)
                return true;
        }
    }
    return false;
}

static double own_points(const struct shape *shape)
{
    return shape_priority_factors(shape) ? shape_priority_factors(shape)->points : 0;
}

/* By tier, and then by the part of a priority that changes neither with time nor with fair shares. */
static const struct shape *find_last(const struct het *het)
{
    const struct shape *last = het->members.items[0];
    VEC_EACH (member, &het->members) {
        uint32_t tier = shape_partition(*member)->tier;
        uint32_t last_tier = shape_partition(last)->tier;
        if (tier != last_tier ? tier < last_tier : own_points(*member) < own_points(last))
            last = *member;
    }
    return last;
}

struct shape *het_shape_get(struct shape_table *table, const struct books_view *books,
                            const struct het_component *components, size_t count, struct error *err)
{
    SCOPED(het, het);
    struct limit_use excess;
    assert(count > 1);
    list_members(&het, components, count);
    struct shape *shape = shape_table_find_het(table, &het);
    if (shape)
        return shape;
    order_components(&het);
    if (!fits_cluster(&het, books, err))
        return NULL;

    const struct shape *last = find_last(&het);
    VEC_EACH (member, &het.members)
        if (shape_bar(*member) == REASON__OverLimit)
            return shape_table_add_het(table, &het, last, REASON__OverLimit, shape_barring_limit(*member));
    bool has_excess = find_excess(&het, &excess);
    if (has_excess && excess.limit)
        return shape_table_add_het(table, &het, last, REASON__OverLimit, excess.limit);
    if (has_excess) {
        (void)REFUSE(err, ERR_NODE_CONFIG_UNAVAILABLE, "its components together ask for %.0f %s, and there are %.0f",
                     excess.amount, excess.counter == COUNTER_OF_CHANNELS ? "IMEX channels" : "of a licence",
                     excess.most);
        return NULL;
    }
    VEC_EACH (member, &het.members)
        if (shape_bar(*member) != REASON__None)
            return shape_table_add_het(table, &het, last, shape_bar(*member), NULL);
    return shape_table_add_het(table, &het, last, REASON__None, NULL);
}
