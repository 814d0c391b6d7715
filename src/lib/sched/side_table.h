/* side_table: lets a module keep a private record for each shape, or for each class of shapes.
 *
 * The queue, the caches and the pending reasons each need to remember something about every shape. If those were
 * fields of the shape, every module could change every other's. Instead a shape has a slot, and each module has a table
 * with one record for each slot. A slot that is given to a new owner has a new serial number, so the new owner finds a
 * zeroed record, and no table needs to be told that the old owner has gone.
 *
 * Finding a record takes constant time. A record never moves. */
#pragma once

#include "lib/base/vec.h"

struct side_slot {
    uint32_t index;
    uint64_t serial; /* never 0 */
};

/* Hands out slots, and reuses their indexes. Zeroed means that none has been taken. */
struct side_slots {
    struct numbers unused;
    uint32_t count;
    uint64_t last_serial;
};

struct side_slot side_slots_take(struct side_slots *slots);
void side_slots_give_back(struct side_slots *slots, struct side_slot slot);
void side_slots_done(struct side_slots *slots);

struct side_table {
    size_t row_size;                   /* a row is a serial number and a record */
    void (*record_done)(void *record); /* or NULL */
    VEC(char *) pages;                 /* NULL where no record has been made */
};

enum { SIDE_TABLE_PAGE_ROWS = 32 };

/* `record_done` frees what a record owns. It may be NULL, and must accept a zeroed record. */
struct side_table side_table_for(size_t record_size, void (*record_done)(void *record));
void side_table_done(struct side_table *table);
/* Calls `visit` on each record that has been made, including those whose owners have gone. */
void side_table_visit(const struct side_table *table, void (*visit)(void *context, void *record), void *context);
/* Gives the slot a zeroed record, in place of any that it had. */
void *side_table_renew(struct side_table *table, struct side_slot slot);

/* NULL if the slot's owner has no record yet. */
static inline void *side_table_find(const struct side_table *table, struct side_slot slot)
{
    size_t page = slot.index / SIDE_TABLE_PAGE_ROWS;
    if (page >= table->pages.count || !table->pages.items[page])
        return NULL;
    uint64_t *serial = (uint64_t *)(table->pages.items[page] + slot.index % SIDE_TABLE_PAGE_ROWS * table->row_size);
    return *serial == slot.serial ? serial + 1 : NULL;
}

/* The record is zeroed at first. */
static inline void *side_table_at(struct side_table *table, struct side_slot slot)
{
    void *record = side_table_find(table, slot);
    return record ? record : side_table_renew(table, slot);
}
