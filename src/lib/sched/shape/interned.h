/* interned: one shared copy of each distinct string of bytes, so that equal strings have equal addresses. */
#pragma once

#include "lib/base/map.h"
#include "lib/sched/side_table.h"

struct interned {
    struct side_slot slot;
    size_t users, size;
    uint64_t bytes[]; /* aligned for any struct */
};

/* Zeroed means empty. */
struct intern_table {
    struct map by_bytes;
    struct side_slots slots;
};

/* Frees the strings that are left too. */
void intern_table_done(struct intern_table *table);

/* Put it back once for each get. */
struct interned *interned_get(struct intern_table *table, const void *bytes, size_t size);
void interned_put(struct intern_table *table, struct interned *interned);
