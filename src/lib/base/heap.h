/* A binary heap of items embedded in their owners, lowest key first. Any item can be removed in O(log n). */
#pragma once

#include "lib/base/vec.h"

struct heap_item {
    uint64_t key;
    size_t place; /* index + 1, or 0 when in no heap */
};

struct heap {
    struct heap_item **items;
    size_t count, capacity;
};

void heap_done(struct heap *heap);

/* Adds the item, or moves it if it is in the heap already. */
void heap_put(struct heap *heap, struct heap_item *item, uint64_t key);
/* Gives the place and the key of an item that is in the heap to one that is in none. */
void heap_replace(struct heap *heap, struct heap_item *item, struct heap_item *other);
/* Does nothing for an item that is in no heap. */
void heap_remove(struct heap *heap, struct heap_item *item);

static inline struct heap_item *heap_first(const struct heap *heap)
{
    return heap->count ? heap->items[0] : NULL;
}
