#include "cmd/sim/table.h"

#define BLANKS " \t"

void table_open(struct text_table *table, const char *text)
{
    *table = (struct text_table){.next = text};
    csv_init(&table->parser, 0);
}

void text_table_done(struct text_table *table)
{
    csv_free(&table->parser);
    words_done(&table->header);
    words_done(&table->cells);
    arena_done(&table->header_arena);
    buf_done(&table->bytes);
}

bool table_advance(struct text_table *table)
{
    if (!*table->next)
        return false;
    table->line = table->next;
    table->next = strchrnul(table->line, '\n');
    table->next += *table->next != '\0';
    table->line_number++;
    return true;
}

static void add_cell(void *data, size_t size, void *bytes)
{
    const char *text = data;
    for (; size && strchr(BLANKS, *text); size--)
        text++;
    while (size && strchr(BLANKS, text[size - 1]))
        size--;
    buf_add(bytes, size ? text : "", size);
    buf_fill(bytes, '\0', 1);
}

static void split_plainly(struct text_table *table)
{
    bool by_blanks = table->delimiter == ' ';
    for (const char *at = table->line;; at++) {
        size_t size = strcspn(at, by_blanks ? BLANKS "\n" : "|\n");
        if (size || !by_blanks)
            add_cell((char *)at, size, &table->bytes);
        at += size;
        if (!*at || *at == '\n')
            return;
    }
}

static void split(struct text_table *table)
{
    table->cells.count = 0;
    buf_resize(&table->bytes, 0);
    if (!table->has_quotes) {
        split_plainly(table);
    } else {
        csv_set_delim(&table->parser, (unsigned char)table->delimiter);
        csv_parse(&table->parser, table->line, strcspn(table->line, "\n"), add_cell, NULL, &table->bytes);
        csv_fini(&table->parser, add_cell, NULL, &table->bytes);
    }
    for (size_t at = 0; at < table->bytes.size; at += strlen(table->bytes.data + at) + 1)
        VEC_PUSH(&table->cells, table->bytes.data + at);
}

void table_take_header(struct text_table *table, char delimiter)
{
    table->delimiter = delimiter;
    if (delimiter == '|')
        table->has_quotes = table->line[strspn(table->line, BLANKS)] == '"';
    else
        table->has_quotes = delimiter != ' ';
    split(table);
    table->header.count = 0;
    VEC_EACH (cell, &table->cells)
        VEC_PUSH(&table->header, arena_strdup(&table->header_arena, *cell));
}

static size_t count_used(const struct words *cells)
{
    size_t count = cells->count;
    while (count && !*cells->items[count - 1])
        count--;
    return count;
}

static bool repeats_header(const struct text_table *table)
{
    for (size_t i = 0; i < table->header.count; i++)
        if (!streq(table->header.items[i], table_cell(table, (int)i)))
            return false;
    return table->header.count;
}

bool table_next_row(struct text_table *table)
{
    while (table_advance(table)) {
        split(table);
        bool is_comment = *table->line == '#' && !table_row_is_whole(table);
        if (count_used(&table->cells) && !is_comment && !repeats_header(table))
            return true;
    }
    return false;
}

int table_column(const struct text_table *table, const char *names)
{
    SCOPED(arena, arena);
    SCOPED(words, list);
    text_split(&arena, names, ",", &list);
    VEC_EACH (name, &list)
        for (size_t i = 0; i < table->header.count; i++)
            if (strcaseeq(table->header.items[i], *name))
                return (int)i;
    return -1;
}

const char *table_cell(const struct text_table *table, int column)
{
    return column >= 0 && (size_t)column < table->cells.count ? table->cells.items[column] : "";
}

bool table_row_is_whole(const struct text_table *table)
{
    return table->cells.count >= count_used(&table->header) && count_used(&table->cells) <= table->header.count;
}
