/* shape_tree: finds the next waiting job of a class that is worth a try.
 *
 * Once a job has failed to start, so will any of its class that asks for at least as much time and memory. A queue can
 * hold thousands of those. This tree gives the first shape, in order of turn, that no failure so far rules out.
 *
 * It is a treap, ordered by size. Each item caches the least turn, time and memory below it. Items are embedded in
 * their owners. Adding, removing and changing a turn take logarithmic time. */
#pragma once

#include "lib/base/arena.h"
#include "lib/base/heap.h"
#include "lib/sched/shape/shape_size.h"

/* An item with this turn is never found. */
#define NO_TURN UINT64_MAX

struct shape_tree_item {
    uint64_t turn; /* lowest first */
    struct shape_size size;
    /* The rest is the tree's. */
    struct shape_tree_item *parent, *children[2];
    /* Of the item and those below it, leaving out any with no turn: */
    struct shape_tree_item *first;
    uint64_t first_turn;
    struct shape_size least;
    uint32_t weight; /* random; a parent is never lighter than its child */
};

/* Zeroed means empty. */
struct shape_tree {
    struct shape_tree_item *root;
    uint64_t added; /* seeds the weights */
};

/* The item has no turn at first. */
void shape_tree_add(struct shape_tree *tree, struct shape_tree_item *item, struct shape_size size);
void shape_tree_remove(struct shape_tree *tree, struct shape_tree_item *item);
void shape_tree_set_turn(struct shape_tree_item *item, uint64_t turn);

typedef uint64_t turn_finder(const void *context, struct shape_tree_item *item);
/* Gives every item that has a turn a new one. Returns whether any has changed. */
bool shape_tree_renew(struct shape_tree *tree, turn_finder *find_turn, const void *context);
/* NULL if no item has a turn. */
struct shape_tree_item *shape_tree_first(const struct shape_tree *tree);

/* The branches of a tree that searches have not ruled out, so that each search goes on from the last. All the searches
 * together look at about the square root of the tree's items. Zeroed means that no search has been made.
 *
 * Assumes: bounds are only added, and turns only put back.
 * Emptied by: shape_tree_cursor_done(). Call it whenever an item is added or removed, a turn is brought forward, or a
 * bound is lifted. */
struct shape_tree_cursor {
    struct arena arena;
    struct heap branches;
    bool has_begun;
};

void shape_tree_cursor_done(struct shape_tree_cursor *cursor);
/* The first item that the bounds do not rule out, or NULL. */
struct shape_tree_item *shape_tree_search(const struct shape_tree *tree, const struct size_bounds *bounds,
                                          struct shape_tree_cursor *cursor);
