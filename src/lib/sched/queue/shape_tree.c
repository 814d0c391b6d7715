#include "lib/sched/queue/shape_tree.h"

/* Returns whether that has changed anything. */
static bool sum_up(struct shelved *item)
{
    struct shelved *first = item;
    uint64_t turn = item->turn;
    struct bulk least = turn == NO_TURN ? (struct bulk){UINT64_MAX, UINT64_MAX} : item->bulk;
    for (size_t i = 0; i < 2; i++) {
        const struct shelved *side = item->sides[i];
        if (!side)
            continue;
        first = side->first_turn < turn ? side->first : first;
        turn = MIN(turn, side->first_turn);
        least = (struct bulk){MIN(least.length, side->least.length), MIN(least.memory, side->least.memory)};
    }
    bool changed = first != item->first || turn != item->first_turn || least.length != item->least.length ||
                   least.memory != item->least.memory;
    item->first = first;
    item->first_turn = turn;
    item->least = least;
    return changed;
}

static struct shelved **link_to(struct shelf *shelf, const struct shelved *item)
{
    return item->parent ? &item->parent->sides[item->parent->sides[1] == item] : &shelf->root;
}

/* It takes its parent's place. */
static void lift(struct shelf *shelf, struct shelved *item)
{
    struct shelved *parent = item->parent;
    bool side = parent->sides[1] == item;
    *link_to(shelf, parent) = item;
    item->parent = parent->parent;
    parent->sides[side] = item->sides[!side];
    if (parent->sides[side])
        parent->sides[side]->parent = parent;
    item->sides[!side] = parent;
    parent->parent = item;
    sum_up(parent);
    sum_up(item);
}

void shelf_add(struct shelf *shelf, struct shelved *item, struct bulk bulk)
{
    uint64_t mixed = ++shelf->added * 0x9e3779b97f4a7c15U;
    struct shelved **link = &shelf->root;
    *item = (struct shelved){NO_TURN, bulk, .weight = (uint32_t)((mixed ^ mixed >> 29) * 0xbf58476d1ce4e5b9U >> 32)};
    while (*link) {
        const struct bulk *there = &(item->parent = *link)->bulk;
        link =
            &(*link)->sides[bulk.length != there->length ? bulk.length > there->length : bulk.memory >= there->memory];
    }
    *link = item;
    sum_up(item);
    while (item->parent && item->parent->weight < item->weight)
        lift(shelf, item);
}

void shelf_remove(struct shelf *shelf, struct shelved *item)
{
    shelf_set_turn(item, NO_TURN);
    while (item->sides[0] || item->sides[1])
        lift(shelf,
             item->sides[!item->sides[0] || (item->sides[1] && item->sides[1]->weight > item->sides[0]->weight)]);
    *link_to(shelf, item) = NULL;
}

void shelf_set_turn(struct shelved *item, uint64_t turn)
{
    item->turn = turn;
    while (item && sum_up(item))
        item = item->parent;
}

// NOLINTNEXTLINE(misc-no-recursion): a treap is shallow
static bool renew(struct shelved *item, uint64_t (*turn_of)(const void *, struct shelved *), const void *context)
{
    if (!item || item->first_turn == NO_TURN)
        return false;
    uint64_t before = item->turn;
    item->turn = before == NO_TURN ? NO_TURN : turn_of(context, item);
    bool changed = item->turn != before;
    for (size_t i = 0; i < 2; i++)
        changed |= renew(item->sides[i], turn_of, context);
    sum_up(item);
    return changed;
}

bool shelf_renew(struct shelf *shelf, uint64_t (*turn_of)(const void *context, struct shelved *item),
                 const void *context)
{
    return renew(shelf->root, turn_of, context);
}

bool bars_stop(const struct bars *bars, struct bulk bulk)
{
    VEC_EACH (bar, bars)
        if (bar->length <= bulk.length && bar->memory <= bulk.memory)
            return true;
    return false;
}

void bars_add(struct bars *bars, struct bulk bulk)
{
    if (bars_stop(bars, bulk))
        return;
    for (size_t i = bars->count; i--;)
        if (bulk.length <= bars->items[i].length && bulk.memory <= bars->items[i].memory)
            VEC_SWAP_OUT(bars, i);
    VEC_PUSH(bars, bulk);
}

struct shelved *shelf_first(const struct shelf *shelf)
{
    return shelf->root && shelf->root->first_turn != NO_TURN ? shelf->root->first : NULL;
}

/* Its key is its first turn when it was last looked at. */
struct part_left {
    struct heap_item entry;
    struct shelved *item;
    bool is_alone; /* without the items below it */
};

void frontier_done(struct frontier *frontier)
{
    heap_done(&frontier->parts);
    arena_done(&frontier->arena);
    *frontier = (struct frontier){0};
}

/* NO_TURN if it has nothing worth finding. */
static uint64_t turn_of_part(const struct shelved *item, bool is_alone, const struct bars *bars)
{
    if (!item || bars_stop(bars, is_alone ? item->bulk : item->least))
        return NO_TURN;
    return is_alone ? item->turn : item->first_turn;
}

static void add_part(struct frontier *frontier, struct shelved *item, bool is_alone, const struct bars *bars)
{
    uint64_t turn = turn_of_part(item, is_alone, bars);
    if (turn == NO_TURN)
        return;
    struct part_left *part = ARENA_NEW(&frontier->arena, struct part_left, 1);
    *part = (struct part_left){.item = item, .is_alone = is_alone};
    heap_put(&frontier->parts, &part->entry, turn);
}

struct shelved *shelf_search(const struct shelf *shelf, const struct bars *bars, struct frontier *frontier)
{
    struct shelved *first = shelf_first(shelf);
    if (!first || !bars_stop(bars, first->bulk))
        return first;
    if (!frontier->has_begun)
        add_part(frontier, shelf->root, false, bars);
    frontier->has_begun = true;
    for (struct heap_item *entry; (entry = heap_first(&frontier->parts));) {
        const struct part_left *part = CONTAINER_OF(entry, struct part_left, entry);
        uint64_t turn = turn_of_part(part->item, part->is_alone, bars);
        first = part->is_alone ? part->item : part->item->first;
        if (turn != NO_TURN && turn != entry->key) {
            heap_put(&frontier->parts, entry, turn);
            continue;
        }
        if (turn != NO_TURN && !bars_stop(bars, first->bulk))
            return first;
        heap_remove(&frontier->parts, entry);
        if (turn == NO_TURN)
            continue;
        add_part(frontier, part->item, true, bars);
        add_part(frontier, part->item->sides[0], false, bars);
        add_part(frontier, part->item->sides[1], false, bars);
    }
    return NULL;
}
