#include "cmd/common/report.h"

#include "cmd/common/commands.h"
#include "lib/format/jobs/accounting_fields.h"

bool report_columns(const struct report_options *options, const struct field_table *table, const char *format,
                    struct columns *columns, struct error *err)
{
    const char *delimiter = options->parsable || options->parsable2 ? text_or(options->delimiter, "|") : NULL;
    if (!columns_parse_accounting(columns, table, format, delimiter, err)) {
        struct error cause = *err;
        error_set(err, "Invalid field requested: \"%s\"", cause.text);
        error_hint(err, "%s", text_or(cause.hint, table == &accounting_fields ? "--helpformat lists the fields" : ""));
        return false;
    }
    if (options->parsable2)
        columns->list.items[columns->list.count - 1].suffix = "";
    return true;
}

void report_write_titles(struct buf *text, const struct report_options *options, const struct columns *columns)
{
    if (!options->no_header)
        columns_write(text, columns, NULL);
    if (!options->no_header && !options->parsable && !options->parsable2)
        columns_write_rule(text, columns);
}

static void print_rows(const struct report_options *options, const struct columns *columns, const void *rows,
                       size_t count, size_t size)
{
    SCOPED(buf, text);
    report_write_titles(&text, options, columns);
    for (size_t i = 0; i < count; i++) {
        columns_write(&text, columns, (const char *)rows + i * size);
        print_some(&text);
    }
    print(&text);
}

void report_print(const struct report_options *options, const struct columns *columns, const struct job_rows *list)
{
    print_rows(options, columns, list->items, list->count, sizeof(*list->items));
}

void report_print_sheet(const struct report_options *options, const struct columns *columns, const struct sheet *sheet)
{
    print_rows(options, columns, sheet->rows.items, sheet->rows.count, sizeof(*sheet->rows.items));
}

int report_list_fields(const struct field_table *table, int width)
{
    enum { ACROSS = 4 };
    SCOPED(buf, text);
    for (size_t i = 0; i < table->count; i++) {
        buf_printf(&text, "%s%-*s", i % ACROSS ? " " : "", width, table->rows[i].title);
        if ((i + 1) % ACROSS == 0 || i + 1 == table->count)
            buf_puts(&text, "\n");
    }
    print(&text);
    return 0;
}
