#include "lib/format/columns.h"

#include <ctype.h>

enum { NAMED_WIDTH = 20, WIDEST = 1 << 20 };

void columns_done(struct columns *columns)
{
    VEC_FREE(&columns->list);
    arena_done(&columns->arena);
}

void write_nothing(UNUSED struct buf *out, UNUSED const struct field *field, UNUSED const void *row)
{
}

const struct field *field_named(const struct field_table *table, const char *name)
{
    for (const struct field *field = table->rows; *name && field < table->rows + table->count; field++)
        if (list_has_ignoring_case(field->names, name))
            return field;
    return NULL;
}

static const struct field *field_lettered(const struct field_table *table, char letter)
{
    for (const struct field *field = table->rows; letter && field < table->rows + table->count; field++)
        if (field->letter == letter)
            return field;
    return NULL;
}

void field_write(struct buf *out, const struct field *field, const void *row)
{
    size_t start = out->size;
    field->write(out, field, row);
    if (out->size == start && field->otherwise)
        buf_puts(out, field->otherwise);
}

static bool refuse_name(struct columns *columns, const struct field_table *table, const char *name, struct error *err)
{
    struct nearest nearest = {.typed = name};
    for (const struct field *field = table->rows; field < table->rows + table->count; field++)
        nearest_offer(&nearest, arena_copy(&columns->arena, field->names, strcspn(field->names, ",")));
    error_set(err, "%s", name);
    if (nearest.best)
        error_hint(err, "did you mean %s?", nearest.best);
    return false;
}

static void add_all(struct columns *columns, const struct field_table *table)
{
    for (const struct field *field = table->rows; field < table->rows + table->count; field++)
        VEC_PUSH(&columns->list, (struct column){.field = field,
                                                 .width = (size_t)abs(field->width),
                                                 .right = field->width > 0,
                                                 .fits_widest = false,
                                                 .suffix = " "});
}

/* Scripts count on the order, which is that of the letters. */
static void add_all_lettered(struct columns *columns, const struct field_table *table)
{
    for (const char *letter = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"; *letter; letter++) {
        const struct field *field = field_lettered(table, *letter);
        if (field)
            VEC_PUSH(&columns->list, (struct column){.field = field, .suffix = "|"});
    }
    columns->list.items[columns->list.count - 1].suffix = "";
    columns->has_all = true;
}

static void scan_width(const char **cursor, struct column *column)
{
    uint64_t width = 0;
    column->right = scan_byte(cursor, '.');
    column->fits_widest = scan_byte(cursor, '#');
    scan_number(cursor, WIDEST, &width);
    column->width = (size_t)width;
}

/* Up to the next field; "%%" is a percent sign. */
static const char *scan_literal(struct arena *arena, const char **cursor)
{
    SCOPED(buf, text);
    for (; **cursor && (**cursor != '%' || (*cursor)[1] == '%'); ++*cursor) {
        buf_add(&text, *cursor, 1);
        if (**cursor == '%')
            ++*cursor;
    }
    return arena_strdup(arena, buf_text(&text));
}

bool columns_parse_letters(struct columns *columns, const struct field_table *table, const char *format,
                           struct error *err)
{
    if (strcaseeq(format, "%all")) {
        add_all_lettered(columns, table);
        return true;
    }
    columns->prefix = scan_literal(&columns->arena, &format);
    while (scan_byte(&format, '%')) {
        struct column column;
        scan_byte(&format, '-');
        scan_width(&format, &column);
        column.field = field_lettered(table, *format);
        if (!column.field)
            return FAIL(err, "%.1s", format);
        format++;
        if (column.fits_widest)
            column.width = strlen(column.field->title);
        column.suffix = scan_literal(&columns->arena, &format);
        VEC_PUSH(&columns->list, column);
    }
    return true;
}

bool columns_parse_names(struct columns *columns, const struct field_table *table, const char *format,
                         struct error *err)
{
    SCOPED(words, entries);
    if (strcaseeq(format, "all"))
        return columns_parse_letters(columns, table, "%all", err);
    text_split(&columns->arena, format, ",", &entries);
    VEC_EACH (entry, &entries) {
        const char *start = *entry + strspn(*entry, " ");
        const char *rest = strchrnul(start, ':');
        const char *name = arena_copy(&columns->arena, start, (size_t)(rest - start));
        struct column column = {.field = field_named(table, name), .width = NAMED_WIDTH};
        if (!column.field)
            return refuse_name(columns, table, name, err);
        if (scan_byte(&rest, ':')) {
            if (*rest == '#') /* here it starts the suffix */
                column.width = 0;
            else
                scan_width(&rest, &column);
        }
        column.suffix = rest;
        VEC_PUSH(&columns->list, column);
    }
    return true;
}

/* sacct takes the first field that starts with what was typed. */
static const struct field *field_starting(const struct field_table *table, const char *name)
{
    const struct field *exact = field_named(table, name);
    if (exact || !*name)
        return exact;
    for (const struct field *field = table->rows; field < table->rows + table->count; field++)
        if (text_after(field->names, name))
            return field;
    return NULL;
}

bool columns_parse_accounting(struct columns *columns, const struct field_table *table, const char *format,
                              const char *delimiter, struct error *err)
{
    SCOPED(words, entries);
    columns->marks_cuts = true;
    text_split(&columns->arena, format, ", ", &entries);
    VEC_EACH (entry, &entries) {
        const char *rest = strchrnul(*entry, '%');
        const char *name = arena_copy(&columns->arena, *entry, (size_t)(rest - *entry));
        const struct field *field = field_starting(table, name);
        if (strcaseeq(name, "all")) {
            add_all(columns, table);
            continue;
        }
        if (!field)
            return refuse_name(columns, table, name, err);
        struct column column = {
            .field = field,
            .width = (size_t)abs(field->width),
            .right = field->width > 0,
            .fits_widest = false,
            .suffix = " ",
        };
        uint64_t width;
        bool left = scan_byte(&rest, '%') && scan_byte(&rest, '-');
        if (scan_number(&rest, WIDEST, &width) && width) {
            column.width = (size_t)width;
            column.right = !left;
        }
        VEC_PUSH(&columns->list, column);
    }
    VEC_EACH (column, &columns->list)
        if (delimiter)
            *column = (struct column){.field = column->field, .suffix = delimiter};
    if (!columns->list.count)
        return FAIL(err, "%s", format);
    return true;
}

static bool starts_character(char byte)
{
    return ((unsigned char)byte & 0xc0) != 0x80;
}

/* The bytes that the first `*count` characters take. Sets *count to how many there are, if that is fewer. */
static size_t measure_characters(const char *text, size_t *count)
{
    size_t size = 0, seen = 0;
    for (; text[size] && (!starts_character(text[size]) || seen < *count); size++)
        seen += starts_character(text[size]);
    *count = seen;
    return size;
}

void columns_fit(struct columns *columns, const void *row)
{
    VEC_EACH (column, &columns->list) {
        SCOPED(buf, value);
        if (column->fits_widest)
            field_write(&value, column->field, row);
        column->width = MAX(column->width, value.size);
    }
}

/* The value is at the end of `out`, from `start`. */
static void pad_or_cut(struct buf *out, size_t start, const struct column *column, bool mark_cut)
{
    size_t count = column->width;
    size_t size = measure_characters(out->data + start, &count);
    if (start + size < out->size && column->field->is_span && column->right && isdigit((unsigned char)out->data[start]))
        return;
    if (start + size < out->size && mark_cut) {
        count--;
        buf_resize(out, start + measure_characters(out->data + start, &count));
        buf_puts(out, "+");
        return;
    }
    size_t padding = column->width - count;
    buf_resize(out, start + size);
    buf_fill(out, ' ', padding);
    if (column->right) {
        memmove(out->data + start + padding, out->data + start, size);
        memset(out->data + start, ' ', padding);
    }
}

void columns_write(struct buf *out, const struct columns *columns, const void *row)
{
    buf_reserve(out, 1); /* so that an empty first value has an address */
    buf_puts(out, columns->prefix ? columns->prefix : "");
    VEC_EACH (column, &columns->list) {
        size_t start = out->size;
        if (row)
            field_write(out, column->field, row);
        else
            buf_puts(out, column->field->title);
        if (column->width)
            pad_or_cut(out, start, column, columns->marks_cuts && row);
        buf_puts(out, column->suffix);
    }
    buf_puts(out, "\n");
}

void columns_write_rule(struct buf *out, const struct columns *columns)
{
    VEC_EACH (column, &columns->list) {
        buf_fill(out, '-', column->width);
        buf_puts(out, column->suffix);
    }
    buf_puts(out, "\n");
}

struct sort_value {
    int64_t number;
    const char *text;
};

struct sort_entry {
    size_t index;
    struct sort_value *values;
};

/* Each key is a column whose `right` means descending. */
static int compare_entries(const void *a, const void *b, void *context)
{
    const struct sort_entry *first = a, *second = b;
    const struct columns *keys = context;
    for (size_t i = 0; i < keys->list.count; i++) {
        const struct sort_value *x = &first->values[i];
        const struct sort_value *y = &second->values[i];
        int order = x->text == y->text ? COMPARE(x->number, y->number) : text_compare_natural(x->text, y->text);
        if (order)
            return keys->list.items[i].right ? -order : order;
    }
    return COMPARE(first->index, second->index);
}

/* "P-t", with no comma between its keys. A # belongs to the letter after it, if the table has such a name. */
static bool parse_lettered_keys(struct columns *keys, const struct field_table *table, const char *word)
{
    for (const char *at = word; *at; at++) {
        bool descends = *at == '-';
        at += strspn(at, "+-");
        const struct field *field = scan_byte(&at, '#') ? field_named(table, (char[]){'#', *at, 0}) : NULL;
        if (!field)
            field = field_lettered(table, *at);
        if (!field)
            return false;
        VEC_PUSH(&keys->list, (struct column){.field = field, .right = descends});
    }
    return true;
}

static bool parse_keys(struct columns *keys, const struct field_table *table, const char *text, struct error *err)
{
    SCOPED(words, words);
    text_split(&keys->arena, text, ",", &words);
    VEC_EACH (word, &words) {
        const char *name = *word + strspn(*word, "+-#");
        const struct field *field = strlen(name) > 1 ? field_named(table, name) : NULL;
        if (field)
            VEC_PUSH(&keys->list, (struct column){.field = field, .right = **word == '-'});
        else if (!parse_lettered_keys(keys, table, *word))
            return FAIL(err, "Invalid sort specification: %s", *word);
    }
    return true;
}

/* Neighbours mostly have the same text, and then share it. */
static struct sort_value value_of(struct columns *keys, const struct field *field, const void *row,
                                  const struct sort_value *previous, struct buf *text)
{
    if (field->rank)
        return (struct sort_value){field->rank(field, row), NULL};
    buf_resize(text, 0);
    field_write(text, field, row);
    if (previous && previous->text && streq(previous->text, text->data))
        return *previous;
    return (struct sort_value){.text = arena_strdup(&keys->arena, text->data)};
}

bool rows_sort(void *rows, size_t count, size_t size, const struct field_table *table, const char *keys,
               struct error *err)
{
    SCOPED(columns, order);
    SCOPED(buf, text);
    if (!parse_keys(&order, table, keys, err))
        return false;
    if (count < 2)
        return true;
    buf_reserve(&text, 1);
    struct sort_entry *entries = ARENA_NEW(&order.arena, struct sort_entry, count);
    const char *before = arena_copy(&order.arena, rows, count * size);
    for (size_t i = 0; i < count; i++) {
        entries[i] = (struct sort_entry){i, ARENA_NEW(&order.arena, struct sort_value, order.list.count)};
        for (size_t key = 0; key < order.list.count; key++)
            entries[i].values[key] = value_of(&order, order.list.items[key].field, before + i * size,
                                              i ? &entries[i - 1].values[key] : NULL, &text);
    }
    qsort_r(entries, count, sizeof(*entries), compare_entries, &order);
    for (size_t i = 0; i < count; i++)
        memcpy((char *)rows + i * size, before + entries[i].index * size, size);
    return true;
}

void columns_write_trimmed(struct buf *out, const struct columns *columns, const void *context)
{
    columns_write(out, columns, context);
    while (out->size && strchr(" \n", out->data[out->size - 1]))
        buf_resize(out, out->size - 1);
    buf_puts(out, "\n");
}
