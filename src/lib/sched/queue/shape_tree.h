/* Items with two sizes and a turn, kept so that the first in turn can be found among those that are not too large.
 *
 * It is a treap in order of length, in which each item knows the least turn, length and memory of those below it. */
#pragma once

#include "lib/base/arena.h"
#include "lib/base/heap.h"
#include "lib/base/vec.h"

#define NO_TURN UINT64_MAX

struct bulk {
    uint64_t length, memory;
};

/* Embedded in its owner. */
struct shelved {
    uint64_t turn; /* with NO_TURN it is never found */
    struct bulk bulk;
    /* The rest is the shelf's. */
    struct shelved *parent, *sides[2], *first;
    uint64_t first_turn;
    struct bulk least;
    uint32_t weight;
};

/* Zeroed means empty. */
struct shelf {
    struct shelved *root;
    uint64_t added;
};

/* Whatever is at least as large as one of these in both ways is too large. */
struct bars {
    struct bulk *items;
    size_t count, capacity;
};

/* It has no turn at first. */
void shelf_add(struct shelf *shelf, struct shelved *item, struct bulk bulk);
void shelf_remove(struct shelf *shelf, struct shelved *item);
void shelf_set_turn(struct shelved *item, uint64_t turn);
/* Gives every item that has a turn a new one. Returns whether any has changed. */
bool shelf_renew(struct shelf *shelf, uint64_t (*turn_of)(const void *context, struct shelved *item),
                 const void *context);
/* NULL if none has a turn. */
struct shelved *shelf_first(const struct shelf *shelf);

/* The parts of a shelf that searches have not ruled out, so that each goes on from the last. All of them together look
 * at about the square root of its items. Zeroed means that none has been made. */
struct frontier {
    struct arena arena;
    struct heap parts;
    bool has_begun;
};

/* Call whenever an item is added or removed, a turn is brought forward, or a bar is lifted. */
void frontier_done(struct frontier *frontier);
/* The first that the bars do not stop, or NULL. */
struct shelved *shelf_search(const struct shelf *shelf, const struct bars *bars, struct frontier *frontier);

void bars_add(struct bars *bars, struct bulk bulk);
bool bars_stop(const struct bars *bars, struct bulk bulk);
