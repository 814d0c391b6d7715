/* sreport's options and layout. sreport_tables.c works out the figures. */
#include <inttypes.h>

#include "cmd/accounting/sreport_context.h"
#include "cmd/accounting/sreport_tables.h"
#include "cmd/common/commands.h"
#include "lib/base/dates.h"

enum { RULE_WIDTH = 80, DEFAULT_TOP_COUNT = 10 };

#define COMMON_CONDITIONS "Clusters,End,Format,Start"
#define AT(member) offsetof(struct sreport, member), NULL

// clang-format off
static const struct option_row rows[] = {
    {"cluster,clusters", 'M', "NAME", OPTION_TEXT, AT(clusters), "this cluster's own name"},
    {"noheader", 'n', NULL, OPTION_FLAG, AT(report.no_header), "leave out the titles"},
    {"parsable", 'p', NULL, OPTION_FLAG, AT(report.parsable), "end each field with |"},
    {"parsable2", 'P', NULL, OPTION_FLAG, AT(report.parsable2), "put | between fields"},
    {"time", 't', "UNIT", OPTION_TEXT, AT(time_format), "Seconds, Minutes, Hours, Percent, SecPer, MinPer or HourPer"},
    {"tres", 'T', "NAMES", OPTION_LIST, AT(tres), "what to report, such as cpu,gres/gpu or ALL", "*_TRES"},
    {"all_clusters", 'a', NULL, OPTION_IGNORED}, {"federation", 0, NULL, OPTION_IGNORED},
    {"local", 0, NULL, OPTION_IGNORED}, {"quiet", 'Q', NULL, OPTION_IGNORED}, {"verbose", 'v', NULL, OPTION_IGNORED},
};

static const struct field fields[] = {
    CELL("Accounts,Account", "Account", 15), CELL("Allocated", "Allocated", 9), CELL("Cluster", "Cluster", 9),
    CELL("Down", "Down", 8), CELL("Energy", "Energy", 8), CELL("Idle", "Idle", 8), CELL("Login", "Login", 9),
    CELL("Overcommitted", "Over Comm", 9), CELL("Planned,Reserved", "Planned", 8),
    CELL("PlannedDown", "PLND Down", 9), CELL("Proper,ProperName", "Proper Name", 15), CELL("Reported", "Reported", 8),
    CELL("TresCount,CPUCount", "TRES Count", 10), CELL("TresName", "TRES Name", 14), CELL("Used", "Used", 8),
};

static const struct report {
    const char *kind, *name;
    size_t shortest;
    const char *title, *before_tres, *after_tres; /* the last two are its default fields */
    bool (*fill)(struct sreport *sreport, struct error *err);
    const char *conditions; /* that it takes beside COMMON_CONDITIONS */
} reports[] = {
    {"cluster", "AccountUtilizationByUser", 1, "Cluster/Account/User Utilization", "Cluster,Accounts,Login,Proper", "Used", sreport_by_account, "Accounts,Users,Tree"},
    {"cluster", "UserUtilizationByAccount", 2, "Cluster/User/Account Utilization", "Cluster,Login,Proper,Accounts", "Used", sreport_by_user, "Accounts,Users,Tree,Group"},
    {"cluster", "Utilization", 2, "Cluster Utilization", "Cluster", "Allocated,Down,PlannedDown,Idle,Planned,Reported", sreport_utilisation, ""},
    {"user", "TopUsage", 1, NULL, "Cluster,Login,Proper,Accounts", "Used", sreport_top_users, "Accounts,Users,Group,TopCount"},
};

static const struct condition {
    const char *name;
    size_t shortest;
    bool has_value;
} conditions[] = {
    {"Accounts", 1, true}, {"Clusters", 1, true}, {"End", 1, true}, {"Format", 1, true}, {"Group", 1, false},
    {"Start", 1, true}, {"TopCount", 2, true}, {"Tree", 2, false}, {"Users", 1, true},
};

static const struct sreport_unit units[] = {
    {"Minutes", 1, 60, false, "Minutes"}, {"Seconds", 1, 1, false, "Seconds"}, {"Hours", 1, 3600, false, "Hours"},
    {"Percent", 1, 0, true, ""}, {"SecPer", 4, 1, true, "Seconds"}, {"MinPer", 4, 60, true, "Minutes"},
    {"HourPer", 5, 3600, true, "Hours"},
};
// clang-format on

static const struct field_table table = {fields, COUNT(fields)};
static const struct command_syntax syntax = {
    .name = "sreport",
    .operands = "REPORT [KEY=VALUE...]",
    .purpose = "Report how the cluster was used. The reports are:\n"
               "  cluster Utilization|AccountUtilizationByUser|UserUtilizationByAccount\n"
               "  user TopUsage [TopCount=N] [Group]\n"
               "Each takes Start=, End= and Format=, and all but Utilization take Accounts= and Users=. The default is "
               "yesterday.",
    .rows = rows,
    .count = COUNT(rows),
    .prefixes = "SREPORT",
    .usage_status = 1,
    .lacks = "job,reservation,cluster AccountUtilizationByQOS,cluster UserUtilizationByWCKey,cluster "
             "WCKeyUtilizationByUser",
};

static const struct sreport_unit *find_unit(const struct sreport *sreport)
{
    for (const struct sreport_unit *unit = units; unit < units + COUNT(units); unit++)
        if (text_abbreviates(text_or(sreport->time_format, "Minutes"), unit->name, unit->shortest))
            return unit;
    return NULL;
}

/* Its full name, or NULL if the report does not take it. */
static const char *find_condition(const struct report *report, const char *key, bool has_value)
{
    for (const struct condition *condition = conditions; condition < conditions + COUNT(conditions); condition++)
        if (text_abbreviates(key, condition->name, condition->shortest) && condition->has_value == has_value &&
            (list_has(COMMON_CONDITIONS, condition->name) || list_has(report->conditions, condition->name)))
            return condition->name;
    return NULL;
}

static void add_to_list(struct sreport *sreport, const char **list, const char *more)
{
    *list = *list ? arena_printf(&sreport->client->arena, "%s,%s", *list, more) : more;
}

struct span_texts {
    const char *start, *end; /* or NULL */
};

static bool read_word(struct sreport *sreport, const struct report *report, const char *word, struct span_texts *span,
                      struct error *err)
{
    const char *equals = strchr(word, '=');
    const char *value = equals ? equals + 1 : "";
    const char *key = arena_copy(&sreport->client->arena, word, strcspn(word, "="));
    const char *name = find_condition(report, key, equals != NULL);
    if (!name)
        return strcaseeq(word, "where") || FAIL(err, "Unknown condition: %s", word);
    if (streq(name, "Accounts"))
        add_to_list(sreport, &sreport->filter.accounts, value);
    else if (streq(name, "Users"))
        add_to_list(sreport, &sreport->filter.users, value);
    else if (streq(name, "Format"))
        add_to_list(sreport, &sreport->format, value);
    else if (streq(name, "Clusters"))
        add_to_list(sreport, &sreport->clusters, value);
    else if (streq(name, "Start"))
        span->start = value;
    else if (streq(name, "End"))
        span->end = value;
    else if (streq(name, "Group"))
        sreport->group = true;
    else if (streq(name, "Tree"))
        sreport->tree = true;
    else if (!parse_u32(value, &sreport->top_count))
        return FAIL(err, "Unknown condition: %s", word);
    return true;
}

static bool read_words(struct sreport *sreport, const struct report *report, const char *const *words, size_t count,
                       struct error *err)
{
    int64_t now = clock_wall_ms() / 1000;
    int64_t midnight = date_floor(now, DATE_DAY);
    struct span_texts span = {0};
    sreport->top_count = DEFAULT_TOP_COUNT;
    for (size_t i = 0; i < count; i++)
        if (!read_word(sreport, report, words[i], &span, err))
            return false;
    if (!read_past_time(span.start, now, &sreport->since, err) ||
        !read_end_time(span.end, now, sreport->since, &sreport->until, err))
        return false;
    if (!sreport->until)
        sreport->until = sreport->since >= midnight ? now + 1 : midnight;
    if (!sreport->since)
        sreport->since = date_floor(MIN(sreport->until, midnight) - 1, DATE_DAY);
    sreport->capacities =
        (struct capacities){.since = sreport->since, .until = MIN(sreport->until, now), .totals = &sreport->totals};
    sreport->unit = find_unit(sreport);
    if (!sreport->unit)
        return FAIL(err, "unknown time format %s", sreport->time_format);
    if (sreport->since >= sreport->until)
        return FAIL(err, "the start is not before the end");
    return true;
}

static bool choose_resources(struct sreport *sreport, struct error *err)
{
    if (!tres_parse(sreport->accounts->tres, TRES_COUNTS, &sreport->totals, err))
        return false;
    if (sreport->tres && strcaseeq(sreport->tres, "ALL"))
        VEC_EACH (tres, &sreport->totals)
            VEC_PUSH(&sreport->resources, tres->name);
    else
        text_split(&sreport->client->arena, text_or(sreport->tres, "cpu"), ",", &sreport->resources);
    VEC_EACH (name, &sreport->resources) {
        text_lower((char *)*name);
        if (sreport_total_of(sreport, *name) == 0 && !streq(*name, "gres/gpu"))
            return FAIL_HINTED(err, "No valid TRES given", "this cluster has no %s; it has %s", *name,
                               sreport->accounts->tres);
    }
    if (!sreport->resources.count)
        return FAIL(err, "No valid TRES given");
    return true;
}

static void print_heading(const struct sreport *sreport, const struct report *report)
{
    SCOPED(buf, text);
    const struct sreport_unit *unit = sreport->unit;
    buf_fill(&text, '-', RULE_WIDTH);
    if (report->title)
        buf_printf(&text, "\n%s ", report->title);
    else
        buf_printf(&text, "\nTop %u Users ", sreport->top_count);
    format_date_iso(&text, sreport->since);
    buf_puts(&text, " - ");
    format_date_iso(&text, sreport->until - 1);
    if (report->fill != sreport_utilisation)
        buf_printf(&text, " (%" PRId64 " secs)", sreport->until - sreport->since);
    buf_puts(&text, "\nUsage reported in ");
    if (unit->seconds > 0)
        buf_printf(&text, "%s %s%s", sreport->tres ? "TRES" : "CPU", unit->title, unit->percent ? "/" : "");
    buf_puts(&text, unit->percent ? "Percentage of Total\n" : "\n");
    buf_fill(&text, '-', RULE_WIDTH);
    buf_puts(&text, "\n");
    print(&text);
}

static bool run(struct sreport *sreport, const struct report *report, const struct words *words, struct error *err)
{
    SCOPED(columns, columns);
    if (!read_words(sreport, report, words->items + 2, words->count - 2, err))
        return false;
    if (sreport->clusters && !client_check_cluster(sreport->client, sreport->clusters, err))
        return false;
    sreport->accounts = client_list_accounts(sreport->client, false, err);
    if (!sreport->accounts || !choose_resources(sreport, err))
        return false;
    const char *default_fields =
        arena_printf(&columns.arena, "%s,%s%s%s", report->before_tres, sreport->tres ? "TresName," : "",
                     report->after_tres, sreport->tres || report->fill == sreport_utilisation ? "" : ",Energy");
    if (!report_columns(&sreport->report, &table, text_or(sreport->format, default_fields), &columns, err) ||
        !report->fill(sreport, err))
        return false;
    VEC_EACH (column, &columns.list) {
        column->fits_widest =
            column->width && !list_has("Cluster,Account,Login,Proper Name,TRES Name", column->field->title);
        if (sreport->tree && streq(column->field->title, "Account"))
            column->right = false;
    }
    VEC_EACH (row, &sreport->sheet.rows)
        columns_fit(&columns, row);
    if (!sreport->report.no_header)
        print_heading(sreport, report);
    report_print_sheet(&sreport->report, &columns, &sreport->sheet);
    return true;
}

static void sreport_done(struct sreport *sreport)
{
    tres_list_done(&sreport->totals);
    capacities_done(&sreport->capacities);
    words_done(&sreport->resources);
    sheet_done(&sreport->sheet);
}

int sreport_main(const char *const *words, size_t count)
{
    struct error err;
    SCOPED(sreport, sreport);
    SCOPED(parser, parser);
    SCOPED(client, client);
    parser = (struct parser){&syntax, &sreport};
    sreport.client = &client;
    if (!parser_read_environment(&parser, NULL) || !parser_read(&parser, FROM_COMMAND_LINE, words, count))
        return say_complaint(&parser);
    if (say_if_lacking(&syntax, &parser.operands))
        return 1;
    const struct words *operands = &parser.operands;
    for (const struct report *report = reports; operands->count > 1 && report < reports + COUNT(reports); report++)
        if (text_abbreviates(operands->items[0], report->kind, 1) &&
            text_abbreviates(operands->items[1], report->name, report->shortest))
            return run(&sreport, report, operands, &err) ? 0 : say_error(NULL, &err);
    say("error: %s", operands->count > 1 ? "Berth does not have that report" : "name a report");
    say("sreport --help lists the reports, and `berth usage` adds up by any key");
    return 1;
}
