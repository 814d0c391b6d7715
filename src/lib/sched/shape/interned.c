#include "lib/sched/shape/interned.h"

void intern_table_done(struct intern_table *table)
{
    map_clear(&table->by_bytes, free);
    side_slots_done(&table->slots);
}

struct interned *interned_get(struct intern_table *table, const void *bytes, size_t size)
{
    struct interned *interned = map_get(&table->by_bytes, bytes, size);
    if (!interned) {
        interned = xcalloc(1, sizeof(*interned) + size);
        interned->slot = side_slots_take(&table->slots);
        interned->size = size;
        memcpy(interned->bytes, bytes, size);
        map_put(&table->by_bytes, bytes, size, interned);
    }
    interned->users++;
    return interned;
}

void interned_put(struct intern_table *table, struct interned *interned)
{
    if (--interned->users)
        return;
    map_take(&table->by_bytes, interned->bytes, interned->size);
    side_slots_give_back(&table->slots, interned->slot);
    free(interned);
}
