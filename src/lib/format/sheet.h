/* Rows whose cells are worked out before the columns are known. Zeroed means empty. */
#pragma once

#include "lib/base/map.h"
#include "lib/format/columns.h"

struct sheet {
    struct arena arena;
    VEC(struct map) rows;
};

void sheet_done(struct sheet *sheet);

void sheet_add_row(struct sheet *sheet);
/* In the last row. A cell goes by the first of its field's names. */
void sheet_set(struct sheet *sheet, const char *name, const char *format, ...) PRINTF(3, 4);
void sheet_set_text(struct sheet *sheet, const char *name, const char *text);

/* For the fields of a sheet, whose rows are its maps. */
field_writer write_cell;

#define CELL(names, title, size)                                                                                       \
    {                                                                                                                  \
        names, 0, title, write_cell, .width = (size)                                                                   \
    }
