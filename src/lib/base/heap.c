#include "lib/base/heap.h"

static void set(struct heap *heap, size_t index, struct heap_item *item)
{
    heap->items[index] = item;
    item->place = index + 1;
}

static void settle(struct heap *heap, size_t index, struct heap_item *item)
{
    while (index && item->key < heap->items[(index - 1) / 2]->key) {
        set(heap, index, heap->items[(index - 1) / 2]);
        index = (index - 1) / 2;
    }
    for (size_t child; (child = 2 * index + 1) < heap->count; index = child) {
        if (child + 1 < heap->count && heap->items[child + 1]->key < heap->items[child]->key)
            child++;
        if (heap->items[child]->key >= item->key)
            break;
        set(heap, index, heap->items[child]);
    }
    set(heap, index, item);
}

void heap_done(struct heap *heap)
{
    VEC_EACH (item, heap)
        (*item)->place = 0;
    VEC_FREE(heap);
}

void heap_put(struct heap *heap, struct heap_item *item, uint64_t key)
{
    item->key = key;
    if (!item->place) {
        VEC_PUSH(heap, item);
        item->place = heap->count;
    }
    settle(heap, item->place - 1, item);
}

void heap_replace(struct heap *heap, struct heap_item *item, struct heap_item *other)
{
    other->key = item->key;
    set(heap, item->place - 1, other);
    item->place = 0;
}

void heap_remove(struct heap *heap, struct heap_item *item)
{
    if (!item->place)
        return;
    struct heap_item *last = heap->items[--heap->count];
    if (last != item)
        settle(heap, item->place - 1, last);
    item->place = 0;
}
