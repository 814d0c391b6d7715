/* sreport's options, reports and conditions. sreport_tables.c and sreport_sizes.c work out the figures. */
#include "cmd/accounting/sacctmgr_words.h"
#include "cmd/accounting/sreport_layout.h"
#include "cmd/accounting/sreport_sizes.h"
#include "cmd/accounting/sreport_tables.h"
#include "cmd/common/commands.h"
#include "cmd/common/prompt.h"
#include "cmd/common/reference.h"
#include "cmd/common/tres_catalogue.h"
#include "lib/base/dates.h"
#include "lib/options/help.h"
#include "lib/policy/sacctmgr/spelling.h"

enum { DEFAULT_TOP_COUNT = 10, MINUTE_S = 60, HOUR_S = 3600 };

#define COMMON_CONDITIONS "All_Clusters,Clusters,End,Format,Start"
#define JOB_CONDITIONS "Accounts,AcctAsParent,FlatView,GID,Grouping,Jobs,Nodes,Partitions,PrintJobCount,Users,Wckeys"
#define IDLE_RESERVATIONS "a reservation's idle time is charged to nobody"
#define AT(member) offsetof(struct sreport_options, member), NULL
#define LIST(member) offsetof(struct sreport, member), true
#define FLAG(member) offsetof(struct sreport, member), false

static const char *const kinds[] = {
    [REPORT_CLUSTER] = "cluster", [REPORT_JOB] = "job", [REPORT_RESERVATION] = "reservation", [REPORT_USER] = "user"};

// clang-format off
static const struct option_row rows[] = {
    {"cluster,clusters", 'M', "NAME", OPTION_TEXT, AT(clusters), "this cluster's own name", "*_CLUSTER"},
    {"noheader", 'n', NULL, OPTION_FLAG, AT(report.no_header), "leave out the titles"},
    {"parsable", 'p', NULL, OPTION_FLAG, AT(report.parsable), "end each field with |"},
    {"parsable2", 'P', NULL, OPTION_FLAG, AT(report.parsable2), "put | between fields"},
    {"time", 't', "UNIT", OPTION_TEXT, AT(time_format), "Seconds, Minutes, Hours, Percent, SecPer, MinPer or HourPer"},
    {"tres", 'T', "NAMES", OPTION_LIST, AT(tres), "what to report, such as cpu,gres/gpu or ALL", "*_TRES"},
    {"all_clusters", 'a', NULL, OPTION_IGNORED}, {"federation", 0, NULL, OPTION_IGNORED},
    {"local", 0, NULL, OPTION_IGNORED}, {"quiet", 'Q', NULL, OPTION_IGNORED}, {"verbose", 'v', NULL, OPTION_IGNORED},
};

static const struct report {
    const char *spellings;
    bool (*fill)(struct sreport *sreport, struct error *err);
    const char *conditions; /* that it takes beside COMMON_CONDITIONS */
    struct report_layout layout;
    const char *differs;
} reports[] = {
    {"A[ccountUtilizationByUser],AU", sreport_by_account, "Accounts,QOS,Users,Tree",
     {REPORT_CLUSTER, "Cluster/Account/User Utilization", "Cluster,Accounts,Login,Proper", "Used", true}, IDLE_RESERVATIONS},
    {"AccountUtilizationByQ[OS],AQ", sreport_by_qos, "Accounts,QOS,Users,Tree",
     {REPORT_CLUSTER, "Cluster/Account/QOS Utilization", "Cluster,Accounts,QOS", "Used", true}, IDLE_RESERVATIONS},
    {"Us[erUtilizationByAccount],UA", sreport_by_user, "Accounts,Users,Tree,Group",
     {REPORT_CLUSTER, "Cluster/User/Account Utilization", "Cluster,Login,Proper,Accounts", "Used", true}, IDLE_RESERVATIONS},
    {"UserUtilizationByW[CKey],UW", sreport_by_user_and_wckey, "Users,Wckeys,Tree",
     {REPORT_CLUSTER, "Cluster/User/WCKey Utilization", "Cluster,Login,Proper,WCKey", "Used"}},
    {"Ut[ilization]", sreport_utilisation, "",
     {REPORT_CLUSTER, "Cluster Utilization", "Cluster", "Allocated,Down,PlannedDown,Idle,Planned,Reported", .hides_seconds = true},
     "a reservation's idle time counts as idle"},
    {"W[CKeyUtilizationByUser],WU", sreport_by_wckey, "Users,Wckeys,Tree",
     {REPORT_CLUSTER, "Cluster/WCKey/User Utilization", "Cluster,WCKey,Login,Proper", "Used"}},
    {"S[izesByAccount]", sreport_sizes_by_account, JOB_CONDITIONS, {REPORT_JOB, "Job Sizes", "Cluster,Accounts", ""}},
    {"SizesByAccountA[ndWckey]", sreport_sizes_by_both, JOB_CONDITIONS, {REPORT_JOB, "Job Sizes", "Cluster,Accounts%-20", ""}},
    {"SizesByW[ckey]", sreport_sizes_by_wckey, JOB_CONDITIONS, {REPORT_JOB, "Job Sizes by Wckey", "Cluster,WCKey", ""}},
    {"U[tilization]", sreport_reservations, "Names,Nodes",
     {REPORT_RESERVATION, "Reservation Utilization", "Cluster,Name,Start,End", "Allocated,Idle", .hides_seconds = true}},
    {"T[opUsage]", sreport_top_users, "Accounts,Users,Group,TopCount",
     {REPORT_USER, NULL, "Cluster,Login,Proper,Accounts", "Used", true}, IDLE_RESERVATIONS},
};

static const struct condition {
    const char *spellings;
    size_t offset;
    bool has_value; /* it is a list that grows, and otherwise a flag */
} conditions[] = {
    {"A[ccounts]", LIST(filter.accounts)}, {"Acct[AsParent]", FLAG(as_parents)}, {"Al[l_Clusters]", FLAG(is_ignored)},
    {"C[lusters]", LIST(options.clusters)}, {"E[nd]", LIST(end)}, {"F[ormat]", LIST(format)}, {"Fl[atView]", FLAG(flat)},
    {"GI[D]", LIST(filter.groups)}, {"G[roup]", FLAG(group)}, {"Gr[ouping]", LIST(grouping)}, {"J[obs]", LIST(filter.jobs)},
    {"N[ames]", LIST(names)}, {"N[odes]", LIST(filter.nodes)}, {"P[artitions]", LIST(filter.partitions)},
    {"Pr[intJobCount]", FLAG(counts_jobs)}, {"Q[OS]", LIST(filter.qos)}, {"S[tart]", LIST(start)},
    {"To[pCount]", LIST(top_count)}, {"Tr[ee]", FLAG(tree)}, {"U[sers]", LIST(filter.users)},
    {"W[ckeys]", LIST(filter.wckeys)},
};

static const struct sreport_unit units[] = {
    {"Minutes", 1, 60, false, "Minutes"}, {"Seconds", 1, 1, false, "Seconds"}, {"Hours", 1, 3600, false, "Hours"},
    {"Percent", 1, 0, true, ""}, {"SecPer", 4, 1, true, "Seconds"}, {"MinPer", 4, 60, true, "Minutes"},
    {"HourPer", 5, 3600, true, "Hours"},
};
// clang-format on

static const struct command_syntax syntax = {
    .name = "sreport",
    .operands = "REPORT [KEY=VALUE...]",
    .purpose =
        "Report how the cluster was used. The reports are:\n"
        "  cluster Utilization\n"
        "  cluster AccountUtilizationByUser|AccountUtilizationByQOS|UserUtilizationByAccount [Accounts=] [Users=]\n"
        "  cluster UserUtilizationByWCKey|WCKeyUtilizationByUser [Users=] [Wckeys=]\n"
        "  job SizesByAccount|SizesByWckey|SizesByAccountAndWckey [Grouping=SIZES] [PrintJobCount] [FlatView]\n"
        "  reservation Utilization [Names=] [Nodes=]\n"
        "  user TopUsage [TopCount=N] [Group] [Accounts=] [Users=]\n"
        "Each takes Start=, End= and Format=. The default is yesterday.",
    .rows = rows,
    .count = COUNT(rows),
    .prefixes = "SREPORT",
    .usage_status = 1,
};

static const struct sreport_unit *find_unit(const char *name)
{
    for (const struct sreport_unit *unit = units; unit < units + COUNT(units); unit++)
        if (text_abbreviates(text_or(name, "Minutes"), unit->name, unit->shortest))
            return unit;
    return NULL;
}

/* NULL if the report does not take it. */
static const struct condition *find_condition(const struct report *report, struct keyed_word word, struct arena *arena)
{
    for (const struct condition *condition = conditions; condition < conditions + COUNT(conditions); condition++) {
        const char *name = spelling_in_full(arena, condition->spellings);
        if (spelling_matches(condition->spellings, word.key ? word.key : word.value) &&
            condition->has_value == (word.key != NULL) &&
            (list_has(COMMON_CONDITIONS, name) || list_has(report->conditions, name)))
            return condition;
    }
    return NULL;
}

static bool read_word(struct sreport *sreport, const struct report *report, const char *text, struct error *err)
{
    struct arena *arena = &sreport->sheet.arena;
    struct keyed_word word = keyed_word_read(arena, text);
    const struct condition *condition = find_condition(report, word, arena);
    if (strcaseeq(text, "where"))
        return true;
    if (!condition && !word.key && report->layout.kind != REPORT_JOB && report->layout.kind != REPORT_RESERVATION) {
        word.key = list_has(report->conditions, "Users") ? "Users" : "Clusters";
        condition = find_condition(report, word, arena);
    }
    if (!condition)
        return FAIL(err, "Unknown condition: %s", text);
    if (!condition->has_value) {
        *(bool *)((char *)sreport + condition->offset) = true;
        return true;
    }
    const char **list = (const char **)((char *)sreport + condition->offset);
    bool is_single = list == &sreport->start || list == &sreport->end || list == &sreport->top_count;
    *list = *list && !is_single ? arena_printf(arena, "%s,%s", *list, word.value) : word.value;
    return true;
}

/* Slurm reports on whole hours, and its scripts end one at 23:59:59, or where it begins. */
static int64_t finish_hour(int64_t since, int64_t until)
{
    int64_t span_s = until - since;
    bool is_on_the_hour = (since - date_floor(since, DATE_DAY)) % HOUR_S == 0;
    if (is_on_the_hour && (span_s == 0 || span_s % HOUR_S >= HOUR_S - MINUTE_S))
        return until + HOUR_S - span_s % HOUR_S;
    return until;
}

static bool read_period(struct sreport *sreport, struct error *err)
{
    int64_t now = clock_wall_ms() / 1000;
    int64_t midnight = date_floor(now, DATE_DAY);
    int64_t end_of_hour = now + HOUR_S - (now - midnight) % HOUR_S;
    if (!read_past_time(sreport->start, now, &sreport->since, err) ||
        !read_end_time(sreport->end, now, sreport->since, &sreport->until, err))
        return false;
    if (!sreport->until)
        sreport->until = sreport->since >= midnight ? now + 1 : midnight;
    if (!sreport->since)
        sreport->since = date_floor(MIN(sreport->until, midnight) - 1, DATE_DAY);
    sreport->until = finish_hour(sreport->since, sreport->until);
    if (sreport->since >= sreport->until)
        return FAIL(err, "the start is not before the end");
    if (sreport->since < end_of_hour) /* as Slurm's heading has it */
        sreport->until = MIN(sreport->until, end_of_hour);
    sreport->capacities =
        (struct capacities){.since = sreport->since, .until = MIN(sreport->until, now), .totals = &sreport->totals};
    return true;
}

static bool read_words(struct sreport *sreport, const struct report *report, const struct words *words,
                       struct error *err)
{
    for (size_t i = 2; i < words->count; i++)
        if (!read_word(sreport, report, words->items[i], err))
            return false;
    sreport->most_users = DEFAULT_TOP_COUNT;
    if (sreport->top_count && streq(sreport->top_count, "-1"))
        sreport->most_users = UINT32_MAX;
    else if (sreport->top_count && !parse_u32(sreport->top_count, &sreport->most_users))
        return FAIL(err, "Unknown condition: TopCount=%s", sreport->top_count);
    sreport->unit = find_unit(sreport->options.time_format);
    if (!sreport->unit)
        return FAIL(err, "unknown time format %s", sreport->options.time_format);
    return read_period(sreport, err);
}

static bool is_catalogued(const struct tres_list *catalogue, const char *name)
{
    VEC_EACH (tres, catalogue)
        if (streq(tres->name, name))
            return true;
    return streq(name, "gres/gpu");
}

/* As in Slurm, one that the cluster lacks is passed over if there are others. */
static bool choose_resources(struct sreport *sreport, const struct report *report, struct error *err)
{
    SCOPED(tres_list, catalogue);
    SCOPED(words, names);
    struct arena *arena = &sreport->client->arena;
    const char *chosen = text_or(sreport->options.tres, "cpu");
    if (!tres_parse(sreport->accounts->tres, TRES_COUNTS, &sreport->totals, err))
        return false;
    tres_catalogue_fill(&catalogue, sreport->accounts);
    VEC_EACH (tres, &catalogue)
        if (strcaseeq(chosen, "ALL") && !(report->fill == sreport_utilisation && streq(tres->name, "node")))
            VEC_PUSH(&sreport->resources, arena_strdup(arena, tres->name));
    text_split(arena, chosen, ",", &names);
    VEC_EACH (name, &names) {
        text_lower((char *)*name);
        if (is_catalogued(&catalogue, *name))
            VEC_PUSH(&sreport->resources, *name);
    }
    if (!sreport->resources.count)
        return FAIL_HINTED(err, "No valid TRES given", "this cluster has %s", sreport->accounts->tres);
    return true;
}

static void sreport_done(struct sreport *sreport)
{
    tres_list_done(&sreport->totals);
    capacities_done(&sreport->capacities);
    words_done(&sreport->resources);
    words_done(&sreport->size_titles);
    sheet_done(&sreport->sheet);
}

/* One run of sreport, which at its prompt can make several reports. */
struct session {
    struct sreport_options options;
    struct client client;
};

static bool make_report(struct session *session, const struct report *report, const struct words *words,
                        struct error *err)
{
    SCOPED(sreport, sreport);
    SCOPED(columns, columns);
    sreport = (struct sreport){.options = session->options, .client = &session->client};
    if (!read_words(&sreport, report, words, err) || !sreport_choose_columns(&sreport, &report->layout, &columns, err))
        return false;
    if (sreport.options.clusters && !client_check_cluster(sreport.client, sreport.options.clusters, err))
        return false;
    sreport.accounts = client_list_accounts(sreport.client, false, err);
    if (!sreport.accounts || !choose_resources(&sreport, report, err) || !report->fill(&sreport, err))
        return false;
    sreport_print(&sreport, &report->layout, &columns);
    return true;
}

static int run_report(struct session *session, enum report_kind kind, const struct words *words)
{
    struct error err;
    if (words->count < 2) {
        say_bare("too few arguments for keyword:%s", words->items[0]);
        return 1;
    }
    for (const struct report *report = reports; report < reports + COUNT(reports); report++)
        if (report->layout.kind == kind && spelling_matches(report->spellings, words->items[1]))
            return make_report(session, report, words, &err) ? 0 : say_error(NULL, &err);
    say_bare("Not valid report %s", words->items[1]);
    say("sreport --help lists the reports, and `berth usage` adds up by any key");
    return 1;
}

static int help(void)
{
    SCOPED(arena, arena);
    if (!help_is_table())
        return say_complaint(&(struct parser){.syntax = &syntax, .complaint = WANTS_HELP});
    for (const struct report *report = reports; report < reports + COUNT(reports); report++)
        print_word_row(
            "reports",
            arena_printf(&arena, "%s %s", kinds[report->layout.kind], spelling_in_full(&arena, report->spellings)),
            WORD_SUPPORTED, report->differs);
    for (const struct condition *condition = conditions; condition < conditions + COUNT(conditions); condition++)
        print_spelt_row("conditions", condition->spellings,
                        condition->offset == offsetof(struct sreport, is_ignored) ? WORD_PLUMBING : WORD_SUPPORTED,
                        NULL);
    sreport_print_fields();
    return 0;
}

static int choose_unit(struct session *session, const struct words *words)
{
    const struct sreport_unit *unit = words->count == 2 ? find_unit(words->items[1]) : NULL;
    if (unit)
        session->options.time_format = unit->name;
    else
        say("error: write time and one of Seconds, Minutes, Hours, Percent, SecPer, MinPer and HourPer");
    return !unit;
}

static int run(void *context, const struct words *words)
{
    struct session *session = context;
    const char *word = words->items[0];
    for (enum report_kind kind = 0; kind < COUNT(kinds); kind++)
        if (text_abbreviates(word, kinds[kind], 1))
            return run_report(session, kind, words);
    if (spelling_matches("p[arsable],parsable2,n[onparsable]", word)) {
        session->options.report.parsable = spelling_matches("p[arsable]", word);
        session->options.report.parsable2 = strcaseeq(word, "parsable2");
        return 0;
    }
    if (spelling_matches("t[ime]", word))
        return choose_unit(session, words);
    if (spelling_matches("vers[ion]", word))
        return print_version();
    if (spelling_matches("h[elp]", word))
        return help();
    if (spelling_matches("quie[t],verb[ose]", word))
        return 0;
    say_bare("invalid keyword: %s", word);
    return 1;
}

int sreport_main(const char *const *words, size_t count)
{
    struct session session = {0};
    SCOPED(parser, parser);
    parser = (struct parser){&syntax, &session.options};
    if (!parser_read_environment(&parser, NULL) || !parser_read(&parser, FROM_COMMAND_LINE, words, count))
        return say_complaint(&parser);
    int status = parser.operands.count ? run(&session, &parser.operands) : prompt_for_commands(run, &session);
    client_done(&session.client);
    return status;
}
