#include "lib/sched/side_table.h"

struct side_slot side_slots_take(struct side_slots *slots)
{
    uint32_t index = slots->unused.count ? slots->unused.items[--slots->unused.count] : slots->count++;
    return (struct side_slot){.index = index, .serial = ++slots->last_serial};
}

void side_slots_give_back(struct side_slots *slots, struct side_slot slot)
{
    VEC_PUSH(&slots->unused, slot.index);
}

void side_slots_done(struct side_slots *slots)
{
    numbers_done(&slots->unused);
}

struct side_table side_table_for(size_t record_size, void (*record_done)(void *record))
{
    size_t words = 1 + divide_up(record_size, sizeof(uint64_t));
    return (struct side_table){.row_size = words * sizeof(uint64_t), .record_done = record_done};
}

static uint64_t *row_at(const struct side_table *table, size_t index)
{
    char *page = table->pages.items[index / SIDE_TABLE_PAGE_ROWS];
    return (uint64_t *)(page + index % SIDE_TABLE_PAGE_ROWS * table->row_size);
}

void side_table_visit(const struct side_table *table, void (*visit)(void *context, void *record), void *context)
{
    for (size_t page = 0; page < table->pages.count; page++) {
        for (size_t row = 0; table->pages.items[page] && row < SIDE_TABLE_PAGE_ROWS; row++) {
            uint64_t *serial = row_at(table, page * SIDE_TABLE_PAGE_ROWS + row);
            if (*serial)
                visit(context, serial + 1);
        }
    }
}

static void finish_record(void *context, void *record)
{
    const struct side_table *table = context;
    table->record_done(record);
}

void side_table_done(struct side_table *table)
{
    if (table->record_done)
        side_table_visit(table, finish_record, table);
    VEC_EACH (page, &table->pages)
        free(*page);
    VEC_FREE(&table->pages);
}

void *side_table_renew(struct side_table *table, struct side_slot slot)
{
    size_t page = slot.index / SIDE_TABLE_PAGE_ROWS;
    while (table->pages.count <= page)
        VEC_PUSH(&table->pages, NULL);
    if (!table->pages.items[page])
        table->pages.items[page] = xcalloc(SIDE_TABLE_PAGE_ROWS, table->row_size);
    uint64_t *serial = row_at(table, slot.index);
    if (table->record_done)
        table->record_done(serial + 1);
    memset(serial, 0, table->row_size);
    *serial = slot.serial;
    return serial + 1;
}
