/* turn_tree: bounds on the turn and the size of every item in a branch, so that a search can pass over whole branches.
 *
 * The bounds on turns do not go out of date as time passes or fair shares change. Each item has points that are fixed,
 * and the caller gives what is to be added to those of all items alike. Age has a ceiling, so an item has two sets of
 * points: one as if age had none, and one as if the item had reached it. Its priority is no higher than either gives.
 *
 * It is a treap, ordered by size as far as sizes have not changed since their items were added. Items are embedded in
 * their owners. Adding, removing and changing one take logarithmic time. */
#pragma once

#include "lib/sched/queue/turn.h"
#include "lib/sched/shape/shape_size.h"

enum age_basis { STILL_AGEING, FULLY_AGED, AGE_BASES };

struct standing {
    double points[AGE_BASES];
    uint32_t id;
    struct shape_size size;
};

/* What is added to the points of every item of one tree. */
struct tree_offsets {
    double points[AGE_BASES];
};

/* Of the items in a branch that have a standing. */
struct branch_summary {
    double best[AGE_BASES], second[AGE_BASES]; /* the two highest different points; -INFINITY if there are none */
    uint32_t best_id[AGE_BASES];               /* the lowest of those with the best */
    uint32_t least_id;
    struct shape_size least;
};

/* Others may read it, and only the functions below change it. */
struct turn_tree_item {
    struct branch_summary branch; /* of the item and those below it */
    struct turn_tree_item *children[2], *parent;
    struct standing standing;
    bool has_standing;
    uint32_t weight; /* random; a parent is never lighter than its child */
};

/* Zeroed means empty. */
struct turn_tree {
    struct turn_tree_item *root;
    uint64_t added; /* seeds the weights */
};

/* The item has no standing at first. */
void turn_tree_add(struct turn_tree *tree, struct turn_tree_item *item, struct shape_size size);
void turn_tree_remove(struct turn_tree *tree, struct turn_tree_item *item);
/* NULL takes the item's standing away. */
void turn_tree_set(struct turn_tree_item *item, const struct standing *standing);

/* Returns false for an item that is to have none. */
typedef bool standing_finder(void *context, struct turn_tree_item *item, struct standing *standing);
/* Sets every item's standing, in linear time. */
void turn_tree_renew(struct turn_tree *tree, standing_finder *find, void *context);

/* No item in the branch, which may be NULL, comes before this. NO_TURN if none has a standing. */
uint64_t turn_tree_first_turn(const struct turn_tree_item *branch, const struct tree_offsets *offsets);
/* The same for the item alone. */
uint64_t turn_tree_own_turn(const struct turn_tree_item *item, const struct tree_offsets *offsets);
