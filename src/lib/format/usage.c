#include "lib/format/usage.h"

#include <ctype.h>

#include "lib/base/dates.h"
#include "lib/format/columns.h"
#include "lib/format/json.h"
#include "lib/format/sheet.h"
#include "lib/model/tres.h"

enum { JOBS, HELD, BUSY, BUSY_PERCENT, CPU_HOURS, ENERGY, MEAN_WAIT, LONGEST_WAIT, FIGURES };

static const struct figure {
    const char *name, *title;
    int decimals; /* in the table; JSON and CSV have more */
} figures[FIGURES] = {
    {"jobs", "JOBS", 0},
    {"gpu_hours_held", "GPU-H HELD", 2},
    {"gpu_hours_busy", "GPU-H BUSY", 2},
    {"gpu_busy_percent", "BUSY %", 0},
    {"cpu_hours", "CPU-H", 2},
    {"gpu_energy_kwh", "KWH", 2},
    {"mean_wait_s", "MEAN WAIT", 0},
    {"longest_wait_s", "LONGEST WAIT", 0},
};

/* Negative if it is not known. */
static double figure_of(const UsageRow *row, size_t figure)
{
    const double values[FIGURES] = {
        (double)row->jobs,
        row->gpu_held_s / 3600,
        row->gpu_timed_s > 0 ? row->gpu_busy_s / 3600 : -1,
        row->gpu_timed_s > 0 ? 100 * row->gpu_busy_s / row->gpu_timed_s : -1,
        spent_get(row->held, row->n_held, "cpu") / 3600,
        row->metered ? row->energy_j / 3.6e6 : -1,
        row->starts ? row->wait_s / (double)row->starts : -1,
        row->starts ? row->longest_wait_s : -1,
    };
    return values[figure];
}

static void add_row(struct sheet *sheet, const struct words *by, const UsageRow *row)
{
    sheet_add_row(sheet);
    for (size_t i = 0; i < MIN(by->count, row->n_keys); i++)
        sheet_set_text(sheet, by->items[i], row->keys[i]);
    for (size_t i = 0; i < FIGURES; i++) {
        SCOPED(buf, text);
        if (figure_of(row, i) >= 0 && i >= MEAN_WAIT)
            format_seconds(&text, (int64_t)figure_of(row, i), SPAN_SHORT);
        else if (figure_of(row, i) >= 0)
            buf_printf(&text, "%.*f", figures[i].decimals, figure_of(row, i));
        sheet_set_text(sheet, figures[i].name, text_or(buf_text(&text), "-"));
    }
}

static void add_column(struct columns *columns, const char *name, const char *title, bool right)
{
    struct field *field = ARENA_NEW(&columns->arena, struct field, 1);
    char *upper = arena_strdup(&columns->arena, title);
    for (char *at = upper; *at; at++)
        *at = (char)toupper((unsigned char)*at);
    *field = (struct field)CELL(name, upper, 0);
    VEC_PUSH(
        &columns->list,
        (struct column){.field = field, .width = strlen(title), .right = right, .fits_widest = true, .suffix = "  "});
}

void format_usage_table(struct buf *out, const struct usage_report *report)
{
    SCOPED(sheet, sheet);
    SCOPED(columns, columns);
    VEC_EACH (key, report->by)
        add_column(&columns, *key, *key, false);
    for (size_t i = 0; i < FIGURES; i++)
        add_column(&columns, figures[i].name, figures[i].title, true);
    columns.list.items[columns.list.count - 1].suffix = "";
    for (size_t i = 0; i < report->count; i++)
        add_row(&sheet, report->by, report->rows[i]);
    VEC_EACH (row, &sheet.rows)
        columns_fit(&columns, row);
    buf_puts(out, report->count ? "From " : "No job ran from ");
    format_date_iso(out, report->since);
    buf_puts(out, " to ");
    format_date_iso(out, report->until);
    buf_puts(out, report->count ? "\n" : ".\n");
    if (report->count)
        columns_write(out, &columns, NULL);
    VEC_EACH (row, &sheet.rows)
        columns_write(out, &columns, row);
}

/* A spreadsheet would run a text that starts like a formula, so that gets an apostrophe in front. */
static void add_csv_text(struct buf *out, const char *text)
{
    SCOPED(buf, plain);
    const char *start = text + strspn(text, " ");
    buf_puts(&plain, *start && strchr("=+-@", *start) ? "'" : "");
    buf_puts_printable(&plain, text);
    const char *quote = strpbrk(buf_text(&plain), ",\";") ? "\"" : "";
    buf_puts(out, quote);
    for (const char *at = buf_text(&plain); *at; at++)
        buf_fill(out, *at, *at == '"' ? 2 : 1);
    buf_puts(out, quote);
}

void format_usage_csv(struct buf *out, const struct usage_report *report)
{
    text_join(out, report->by->items, report->by->count, ",");
    for (size_t i = 0; i < FIGURES; i++)
        buf_printf(out, ",%s", figures[i].name);
    buf_puts(out, "\n");
    for (UsageRow *const *row = report->rows; row && row < report->rows + report->count; row++) {
        for (size_t i = 0; i < (*row)->n_keys; i++) {
            buf_puts(out, i ? "," : "");
            add_csv_text(out, (*row)->keys[i]);
        }
        for (size_t i = 0; i < FIGURES; i++)
            buf_printf(out, figure_of(*row, i) < 0 ? "," : ",%.*f", 3 * figures[i].decimals, figure_of(*row, i));
        buf_puts(out, "\n");
    }
}

void format_usage_json(struct buf *out, const struct usage_report *report)
{
    json_t *rows = json_array();
    for (UsageRow *const *row = report->rows; row && row < report->rows + report->count; row++) {
        json_t *object = json_object();
        for (size_t i = 0; i < MIN(report->by->count, (*row)->n_keys); i++)
            json_object_set_new(object, report->by->items[i], json_text((*row)->keys[i]));
        for (size_t i = 0; i < FIGURES; i++) {
            double value = figure_of(*row, i);
            json_object_set_new(object, figures[i].name,
                                value >= 0 && figures[i].decimals
                                    ? json_real(value)
                                    : json_count_if(value >= 0, (uint64_t)MAX(0, value + 0.5)));
        }
        json_array_append_new(rows, object);
    }
    format_json(out, json_pack("{sIsIso}", "since", (json_int_t)report->since, "until", (json_int_t)report->until,
                               "rows", rows));
}
