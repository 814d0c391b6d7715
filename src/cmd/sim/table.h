/* table: text in rows and columns, read a line at a time. */
#pragma once

#include <csv.h>

#include "lib/base/text.h"

struct text_table {
    const char *line, *next; /* the one that is being looked at, and the one after */
    uint32_t line_number;
    char delimiter; /* ' ' stands for any run of blanks */
    bool has_quotes;
    struct words header, cells;
    /* Its own. */
    struct arena header_arena;
    struct buf bytes;
    struct csv_parser parser;
};

void table_open(struct text_table *table, const char *text);
void text_table_done(struct text_table *table);

/* Moves on a line. False at the end. */
bool table_advance(struct text_table *table);
/* Splits the line, as the header. Cells lose the blanks around them. ' ' knows no quotes, and '|' does only if the
 * header has them, since sacct itself writes a quote in a job's name as it is. */
void table_take_header(struct text_table *table, char delimiter);
/* Moves to the next row that is not blank, a comment or the header again, and splits it. */
bool table_next_row(struct text_table *table);

/* The first of a list of names that the header has, in any case; or -1. */
int table_column(const struct text_table *table, const char *names);
/* "" if there is none. */
const char *table_cell(const struct text_table *table, int column);
/* Whether it has as many cells as the header, apart from blank ones at the end of either. */
bool table_row_is_whole(const struct text_table *table);
