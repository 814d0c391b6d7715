#include "lib/format/sheet.h"

void sheet_done(struct sheet *sheet)
{
    VEC_EACH (row, &sheet->rows)
        map_done(row);
    VEC_FREE(&sheet->rows);
    arena_done(&sheet->arena);
}

void sheet_add_row(struct sheet *sheet)
{
    VEC_PUSH(&sheet->rows, (struct map){0});
}

void sheet_set_text(struct sheet *sheet, const char *name, const char *text)
{
    map_put(&sheet->rows.items[sheet->rows.count - 1], name, strcspn(name, ","), arena_strdup(&sheet->arena, text));
}

void sheet_set(struct sheet *sheet, const char *name, const char *format, ...)
{
    SCOPED(buf, text);
    va_list args;
    va_start(args, format);
    buf_vprintf(&text, format, args);
    va_end(args);
    sheet_set_text(sheet, name, buf_text(&text));
}

void write_cell(struct buf *out, const struct field *field, const void *row)
{
    buf_puts_printable(out, text_or(map_get(row, field->names, strcspn(field->names, ",")), ""));
}
