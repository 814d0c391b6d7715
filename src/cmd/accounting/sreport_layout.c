#include "cmd/accounting/sreport_layout.h"

#include <inttypes.h>

#include "cmd/accounting/sreport_sizes.h"
#include "cmd/common/output.h"
#include "cmd/common/reference.h"
#include "lib/base/dates.h"

enum { RULE_WIDTH = 80, PERCENT_WIDTH = 9, RANGE_WIDTH = 13, RESERVED_TIME_WIDTH = 20 };

/* A field that is a time is never cut short. */
enum { IS_TIME = 1 };

#define TIME(names, title)                                                                                             \
    {                                                                                                                  \
        names, 0, title, write_cell, .width = 8, .flags = IS_TIME                                                      \
    }

/* The first that begins with what was typed counts. */
// clang-format off
static const struct field fields[] = {
    CELL("Accounts,Account", "Account", 15), TIME("Allocated", "Allocated"), CELL("Associations", "Associations", 15),
    CELL("Cluster", "Cluster", 9), TIME("Down", "Down"), CELL("Energy", "Energy", 8), CELL("End", "End", 19),
    CELL("Flags", "Flags", 20), TIME("Idle", "Idle"), CELL("Login", "Login", 9), CELL("Name", "Name", 9),
    CELL("Nodes", "Nodes", 15), TIME("Overcommitted", "Over Comm"), TIME("Planned,Reserved", "Planned"),
    TIME("PlannedDown", "PLND Down"), CELL("Proper,ProperName", "Proper Name", 15), CELL("QOS", "QOS", 12),
    TIME("Reported", "Reported"), CELL("ReservationId", "Id", 8), CELL("Start", "Start", 19),
    CELL("TresCount,CPUCount", "TRES Count", 10), CELL("TresName", "TRES Name", 14), CELL("TresTime", "TRES Time", 9),
    CELL("TotalTime", "TotalTime", 9), TIME("Used", "Used"), CELL("WCKey", "WCKey", 15),
};
// clang-format on

static void fit_to_report(struct field *field, const struct sreport *sreport, const struct report_layout *layout)
{
    bool is_account = streq(field->title, "Account"), is_wckey = streq(field->title, "WCKey");
    if (layout->kind == REPORT_RESERVATION && (field->flags & IS_TIME))
        field->width = RESERVED_TIME_WIDTH;
    if (layout->kind == REPORT_RESERVATION && streq(field->title, "TRES Count"))
        field->title = "TRES count";
    if (layout->kind == REPORT_JOB && (is_account || is_wckey))
        field->width = 9;
    if (layout->kind == REPORT_JOB && is_wckey)
        field->title = "Wckey";
    if (sreport->tree && (is_account || is_wckey))
        field->width = -20;
    if (((field->flags & IS_TIME) || streq(field->title, "Energy")) && sreport->unit->percent &&
        sreport->unit->seconds > 0)
        field->width += PERCENT_WIDTH;
}

bool sreport_choose_columns(const struct sreport *sreport, const struct report_layout *layout, struct columns *columns,
                            struct error *err)
{
    const char *tres = sreport->options.tres;
    bool names_tres = layout->kind == REPORT_RESERVATION || (tres && layout->kind != REPORT_JOB);
    struct field *own = arena_copy(&columns->arena, fields, sizeof(fields));
    for (size_t i = 0; i < COUNT(fields); i++)
        fit_to_report(&own[i], sreport, layout);
    const char *default_fields =
        arena_printf(&columns->arena, "%s,%s%s%s", layout->before_tres, names_tres ? "TresName," : "",
                     layout->after_tres, layout->has_energy && !tres ? ",Energy" : "");
    return report_columns(&sreport->options.report, &(struct field_table){own, COUNT(fields)},
                          text_or(sreport->format, default_fields), columns, err);
}

static void add_size_column(const struct sreport *sreport, struct columns *columns, const char *title, size_t width)
{
    const struct report_options *options = &sreport->options.report;
    bool is_parsable = options->parsable || options->parsable2;
    struct field *field = ARENA_NEW(&columns->arena, struct field, 1);
    *field = (struct field)TIME(title, title);
    if (is_parsable)
        columns->list.items[columns->list.count - 1].suffix = "|";
    const char *suffix = options->parsable2 ? "" : "|";
    VEC_PUSH(&columns->list, (struct column){.field = field,
                                             .width = is_parsable ? 0 : width,
                                             .right = true,
                                             .suffix = is_parsable ? suffix : " "});
}

static void add_unit(struct buf *text, const struct sreport *sreport, enum report_kind kind)
{
    const struct sreport_unit *unit = sreport->unit;
    if (kind == REPORT_JOB && sreport->options.tres)
        buf_printf(text, "TRES type is %s\n", sreport->resources.items[0]);
    if (kind == REPORT_JOB && sreport->counts_jobs) {
        buf_puts(text, "Units are in number of jobs ran\n");
        return;
    }
    buf_puts(text, kind == REPORT_JOB ? "Time reported in " : "Usage reported in ");
    if (unit->seconds > 0 && kind != REPORT_JOB)
        buf_puts(text, sreport->options.tres || kind == REPORT_RESERVATION ? "TRES " : "CPU ");
    buf_printf(text, "%s%s%s\n", unit->title, unit->percent && *unit->title ? "/" : "",
               unit->percent ? "Percentage of Total" : "");
}

static void print_heading(const struct sreport *sreport, const struct report_layout *layout)
{
    SCOPED(buf, text);
    buf_fill(&text, '-', RULE_WIDTH);
    if (layout->title)
        buf_printf(&text, "\n%s ", layout->title);
    else
        buf_printf(&text, "\nTop %u Users ", sreport->most_users);
    format_date(&text, sreport->since, "None");
    buf_puts(&text, " - ");
    format_date(&text, sreport->until - 1, "None");
    if (!layout->hides_seconds)
        buf_printf(&text, " (%" PRId64 " secs)", sreport->until - sreport->since);
    buf_puts(&text, "\n");
    add_unit(&text, sreport, layout->kind);
    buf_fill(&text, '-', RULE_WIDTH);
    buf_puts(&text, "\n");
    print(&text);
}

void sreport_print(struct sreport *sreport, const struct report_layout *layout, struct columns *columns)
{
    VEC_EACH (title, &sreport->size_titles)
        add_size_column(sreport, columns, *title, MAX(RANGE_WIDTH, strlen(*title)));
    if (layout->kind == REPORT_JOB) {
        add_size_column(sreport, columns, SIZES_TOTAL, strlen(SIZES_TOTAL));
        add_size_column(sreport, columns, SIZES_SHARE, strlen(SIZES_SHARE));
    }
    VEC_EACH (column, &columns->list)
        column->fits_widest =
            column->width && ((column->field->flags & IS_TIME) ||
                              list_has("Energy,TRES Count,TRES Time,TotalTime", column->field->title));
    VEC_EACH (row, &sreport->sheet.rows)
        columns_fit(columns, row);
    if (!sreport->options.report.no_header)
        print_heading(sreport, layout);
    report_print_sheet(&sreport->options.report, columns, &sreport->sheet);
}

void sreport_print_fields(void)
{
    for (size_t i = 0; i < COUNT(fields); i++)
        print_spelt_row("fields", fields[i].names, WORD_SUPPORTED, NULL);
}
