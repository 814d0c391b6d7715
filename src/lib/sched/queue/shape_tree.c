#include "lib/sched/queue/shape_tree.h"

/* Brings the item's cache up to date with its children's. Returns whether that has changed anything. */
static bool sum_up(struct shape_tree_item *item)
{
    struct shape_tree_item *first = item;
    uint64_t turn = item->turn;
    struct shape_size least =
        turn == NO_TURN ? (struct shape_size){.time_s = UINT64_MAX, .mem_mb = UINT64_MAX} : item->size;
    for (size_t i = 0; i < 2; i++) {
        const struct shape_tree_item *child = item->children[i];
        if (!child)
            continue;
        if (child->first_turn < turn) {
            first = child->first;
            turn = child->first_turn;
        }
        least.time_s = MIN(least.time_s, child->least.time_s);
        least.mem_mb = MIN(least.mem_mb, child->least.mem_mb);
    }
    bool changed = first != item->first || turn != item->first_turn || least.time_s != item->least.time_s ||
                   least.mem_mb != item->least.mem_mb;
    item->first = first;
    item->first_turn = turn;
    item->least = least;
    return changed;
}

/* 0 for a left child, and 1 for a right one. */
static size_t side_of(const struct shape_tree_item *item)
{
    return item->parent->children[1] == item;
}

static struct shape_tree_item **link_to(struct shape_tree *tree, const struct shape_tree_item *item)
{
    return item->parent ? &item->parent->children[side_of(item)] : &tree->root;
}

/* The item takes its parent's place. */
static void rotate_up(struct shape_tree *tree, struct shape_tree_item *item)
{
    struct shape_tree_item *parent = item->parent;
    size_t side = side_of(item);
    struct shape_tree_item *inner = item->children[!side];
    *link_to(tree, parent) = item;
    item->parent = parent->parent;
    parent->children[side] = inner;
    if (inner)
        inner->parent = parent;
    item->children[!side] = parent;
    parent->parent = item;
    sum_up(parent);
    sum_up(item);
}

static uint32_t next_weight(struct shape_tree *tree)
{
    uint64_t mixed = ++tree->added * 0x9e3779b97f4a7c15U;
    return (uint32_t)((mixed ^ mixed >> 29) * 0xbf58476d1ce4e5b9U >> 32);
}

static bool belongs_right_of(struct shape_size size, struct shape_size other)
{
    return size.time_s != other.time_s ? size.time_s > other.time_s : size.mem_mb >= other.mem_mb;
}

void shape_tree_add(struct shape_tree *tree, struct shape_tree_item *item, struct shape_size size)
{
    struct shape_tree_item **link = &tree->root;
    *item = (struct shape_tree_item){.turn = NO_TURN, .size = size, .weight = next_weight(tree)};
    while (*link) {
        item->parent = *link;
        link = &item->parent->children[belongs_right_of(size, item->parent->size)];
    }
    *link = item;
    sum_up(item);
    while (item->parent && item->parent->weight < item->weight)
        rotate_up(tree, item);
}

/* NULL for a leaf. */
static struct shape_tree_item *heavier_child(const struct shape_tree_item *item)
{
    struct shape_tree_item *left = item->children[0];
    struct shape_tree_item *right = item->children[1];
    return !left || (right && right->weight > left->weight) ? right : left;
}

void shape_tree_remove(struct shape_tree *tree, struct shape_tree_item *item)
{
    shape_tree_set_turn(item, NO_TURN);
    while (heavier_child(item))
        rotate_up(tree, heavier_child(item));
    *link_to(tree, item) = NULL;
}

void shape_tree_set_turn(struct shape_tree_item *item, uint64_t turn)
{
    item->turn = turn;
    while (item && sum_up(item))
        item = item->parent;
}

// NOLINTNEXTLINE(misc-no-recursion): a treap is shallow
static bool renew(struct shape_tree_item *item, turn_finder *find_turn, const void *context)
{
    if (!item || item->first_turn == NO_TURN)
        return false;
    uint64_t before = item->turn;
    if (before != NO_TURN)
        item->turn = find_turn(context, item);
    bool left_changed = renew(item->children[0], find_turn, context);
    bool right_changed = renew(item->children[1], find_turn, context);
    sum_up(item);
    return item->turn != before || left_changed || right_changed;
}

bool shape_tree_renew(struct shape_tree *tree, turn_finder *find_turn, const void *context)
{
    return renew(tree->root, find_turn, context);
}

struct shape_tree_item *shape_tree_first(const struct shape_tree *tree)
{
    return tree->root && tree->root->first_turn != NO_TURN ? tree->root->first : NULL;
}

/* An item, with or without those below it. Its key in the cursor's heap is its first turn when it was last looked at.
 */
struct tree_branch {
    struct heap_item entry;
    struct shape_tree_item *item;
    bool is_alone;
};

void shape_tree_cursor_done(struct shape_tree_cursor *cursor)
{
    if (!cursor->has_begun)
        return;
    heap_done(&cursor->branches);
    arena_done(&cursor->arena);
    *cursor = (struct shape_tree_cursor){0};
}

/* NO_TURN if the branch has nothing worth finding. */
static uint64_t turn_of_branch(const struct shape_tree_item *item, bool is_alone, const struct size_bounds *bounds)
{
    if (!item || size_bounds_rule_out(bounds, is_alone ? item->size : item->least))
        return NO_TURN;
    return is_alone ? item->turn : item->first_turn;
}

static void add_branch(struct shape_tree_cursor *cursor, struct shape_tree_item *item, bool is_alone,
                       const struct size_bounds *bounds)
{
    uint64_t turn = turn_of_branch(item, is_alone, bounds);
    if (turn == NO_TURN)
        return;
    struct tree_branch *branch = ARENA_NEW(&cursor->arena, struct tree_branch, 1);
    *branch = (struct tree_branch){.item = item, .is_alone = is_alone};
    heap_put(&cursor->branches, &branch->entry, turn);
}

struct shape_tree_item *shape_tree_search(const struct shape_tree *tree, const struct size_bounds *bounds,
                                          struct shape_tree_cursor *cursor)
{
    struct shape_tree_item *first = shape_tree_first(tree);
    if (!first || !size_bounds_rule_out(bounds, first->size))
        return first;
    if (!cursor->has_begun)
        add_branch(cursor, tree->root, false, bounds);
    cursor->has_begun = true;
    while (cursor->branches.count) {
        struct tree_branch *branch = CONTAINER_OF(heap_first(&cursor->branches), struct tree_branch, entry);
        uint64_t turn = turn_of_branch(branch->item, branch->is_alone, bounds);
        if (turn == NO_TURN) {
            heap_remove(&cursor->branches, &branch->entry);
            continue;
        }
        if (turn != branch->entry.key) {
            heap_put(&cursor->branches, &branch->entry, turn);
            continue;
        }
        first = branch->is_alone ? branch->item : branch->item->first;
        if (!size_bounds_rule_out(bounds, first->size))
            return first;
        /* The branch's first item is ruled out, but a later one may not be. */
        heap_remove(&cursor->branches, &branch->entry);
        add_branch(cursor, branch->item, true, bounds);
        add_branch(cursor, branch->item->children[0], false, bounds);
        add_branch(cursor, branch->item->children[1], false, bounds);
    }
    return NULL;
}
