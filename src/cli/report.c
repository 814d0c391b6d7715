#include "cli/report.h"

#include "cli/cli.h"

bool report_columns(const struct report_options *options, const char *format, struct columns *columns,
                    struct error *err)
{
    const char *delimiter = options->parsable || options->parsable2 ? text_or(options->delimiter, "|") : NULL;
    if (!columns_parse_accounting(columns, &accounting_fields, format, delimiter, err)) {
        struct error cause = *err;
        error_set(err, "Invalid field requested: \"%s\"", cause.text);
        error_hint(err, "%s", text_or(cause.hint, "--helpformat lists the fields"));
        return false;
    }
    if (options->parsable2)
        columns->list.items[columns->list.count - 1].suffix = "";
    return true;
}

void report_print(const struct report_options *options, const struct columns *columns, const struct job_rows *list)
{
    SCOPED(buf, text);
    if (!options->no_header)
        columns_write(&text, columns, NULL);
    if (!options->no_header && !options->parsable && !options->parsable2)
        columns_write_rule(&text, columns);
    VEC_EACH (row, list) {
        columns_write(&text, columns, row);
        print_some(&text);
    }
    print(&text);
}

int report_list_fields(void)
{
    enum { ACROSS = 4 };
    SCOPED(buf, text);
    for (size_t i = 0; i < accounting_fields.count; i++)
        buf_printf(&text, "%-19s %s", accounting_fields.rows[i].title,
                   (i + 1) % ACROSS && i + 1 < accounting_fields.count ? "" : "\n");
    print(&text);
    return 0;
}
