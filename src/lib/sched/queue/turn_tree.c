#include "lib/sched/queue/turn_tree.h"

#include <math.h>

#include "lib/policy/priority.h"

static const struct branch_summary nothing = {
    .best = {-INFINITY, -INFINITY},
    .second = {-INFINITY, -INFINITY},
    .least_id = UINT32_MAX,
    .least = {.time_s = UINT64_MAX, .mem_mb = UINT64_MAX, .gpu_part = UINT64_MAX},
};

static struct branch_summary summary_of(const struct standing *standing)
{
    return (struct branch_summary){
        .best = {standing->points[STILL_AGEING], standing->points[FULLY_AGED]},
        .second = {-INFINITY, -INFINITY},
        .best_id = {standing->id, standing->id},
        .least_id = standing->id,
        .least = standing->size,
    };
}

static bool is_empty(const struct branch_summary *summary)
{
    return isinf(summary->best[FULLY_AGED]);
}

static void merge(struct branch_summary *sum, const struct branch_summary *more)
{
    for (enum age_basis basis = 0; basis < AGE_BASES; basis++) {
        double own = sum->best[basis];
        double other = more->best[basis];
        sum->second[basis] = MAX(sum->second[basis], more->second[basis]);
        if (own != other)
            sum->second[basis] = MAX(sum->second[basis], MIN(own, other));
        if (other > own || (other == own && more->best_id[basis] < sum->best_id[basis])) {
            sum->best[basis] = other;
            sum->best_id[basis] = more->best_id[basis];
        }
    }
    sum->least_id = MIN(sum->least_id, more->least_id);
    sum->least = shape_size_least(sum->least, more->least);
}

static bool are_equal(const struct branch_summary *a, const struct branch_summary *b)
{
    for (enum age_basis basis = 0; basis < AGE_BASES; basis++)
        if (a->best[basis] != b->best[basis] || a->second[basis] != b->second[basis] ||
            a->best_id[basis] != b->best_id[basis])
            return false;
    return a->least_id == b->least_id && memcmp(&a->least, &b->least, sizeof(a->least)) == 0;
}

/* Brings the item's summary up to date with its children's. Returns whether that has changed anything. */
static bool sum_up(struct turn_tree_item *item)
{
    struct branch_summary sum = item->has_standing ? summary_of(&item->standing) : nothing;
    for (size_t i = 0; i < 2; i++)
        if (item->children[i])
            merge(&sum, &item->children[i]->branch);
    bool changed = !are_equal(&sum, &item->branch);
    item->branch = sum;
    return changed;
}

/* 0 for a left child, and 1 for a right one. */
static size_t side_of(const struct turn_tree_item *item)
{
    return item->parent->children[1] == item;
}

static struct turn_tree_item **link_to(struct turn_tree *tree, const struct turn_tree_item *item)
{
    return item->parent ? &item->parent->children[side_of(item)] : &tree->root;
}

/* The item takes its parent's place. */
static void rotate_up(struct turn_tree *tree, struct turn_tree_item *item)
{
    struct turn_tree_item *parent = item->parent;
    size_t side = side_of(item);
    struct turn_tree_item *inner = item->children[!side];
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

static uint32_t next_weight(struct turn_tree *tree)
{
    uint64_t mixed = ++tree->added * 0x9e3779b97f4a7c15U;
    return (uint32_t)((mixed ^ mixed >> 29) * 0xbf58476d1ce4e5b9U >> 32);
}

/* Items of one size go by a scrambling of their weights, or they would all go the same way. */
static bool belongs_right_of(const struct turn_tree_item *item, const struct turn_tree_item *other)
{
    struct shape_size size = item->standing.size;
    struct shape_size its = other->standing.size;
    if (size.time_s != its.time_s)
        return size.time_s > its.time_s;
    if (size.mem_mb != its.mem_mb)
        return size.mem_mb > its.mem_mb;
    if (size.gpu_part != its.gpu_part)
        return size.gpu_part > its.gpu_part;
    return item->weight * 0x9e3779b9U > other->weight * 0x9e3779b9U;
}

void turn_tree_add(struct turn_tree *tree, struct turn_tree_item *item, struct shape_size size)
{
    struct turn_tree_item **link = &tree->root;
    *item = (struct turn_tree_item){.branch = nothing, .standing = {.size = size}, .weight = next_weight(tree)};
    while (*link) {
        item->parent = *link;
        link = &item->parent->children[belongs_right_of(item, item->parent)];
    }
    *link = item;
    while (item->parent && item->parent->weight < item->weight)
        rotate_up(tree, item);
}

/* NULL for a leaf. */
static struct turn_tree_item *heavier_child(const struct turn_tree_item *item)
{
    struct turn_tree_item *left = item->children[0];
    struct turn_tree_item *right = item->children[1];
    return !left || (right && right->weight > left->weight) ? right : left;
}

void turn_tree_remove(struct turn_tree *tree, struct turn_tree_item *item)
{
    turn_tree_set(item, NULL);
    while (heavier_child(item))
        rotate_up(tree, heavier_child(item));
    *link_to(tree, item) = NULL;
}

void turn_tree_set(struct turn_tree_item *item, const struct standing *standing)
{
    item->has_standing = standing != NULL;
    if (standing)
        item->standing = *standing;
    while (item && sum_up(item))
        item = item->parent;
}

// NOLINTNEXTLINE(misc-no-recursion): a treap is shallow
static void renew(struct turn_tree_item *item, standing_finder *find, void *context)
{
    if (!item)
        return;
    item->has_standing = find(context, item, &item->standing);
    renew(item->children[0], find, context);
    renew(item->children[1], find, context);
    sum_up(item);
}

void turn_tree_renew(struct turn_tree *tree, standing_finder *find, void *context)
{
    renew(tree->root, find, context);
}

static inline uint64_t first_turn(const struct branch_summary *summary, const struct tree_offsets *offsets)
{
    uint64_t turn = 0;
    for (enum age_basis basis = 0; basis < AGE_BASES; basis++) {
        uint32_t priority = priority_of_points(summary->best[basis] + offsets->points[basis]);
        /* Points that differ by a fraction can give one priority, and then the id decides. */
        bool may_tie = priority_of_points(summary->second[basis] + offsets->points[basis]) == priority;
        turn = MAX(turn, queue_turn(priority, may_tie ? summary->least_id : summary->best_id[basis]));
    }
    return turn;
}

uint64_t turn_tree_first_turn(const struct turn_tree_item *branch, const struct tree_offsets *offsets)
{
    return !branch || is_empty(&branch->branch) ? NO_TURN : first_turn(&branch->branch, offsets);
}

uint64_t turn_tree_own_turn(const struct turn_tree_item *item, const struct tree_offsets *offsets)
{
    struct branch_summary summary = summary_of(&item->standing);
    return item->has_standing ? first_turn(&summary, offsets) : NO_TURN;
}
