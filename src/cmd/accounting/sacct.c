/* sacct: past and present jobs and their steps, from the history. */
#include <ctype.h>
#include <sys/wait.h>
#include <unistd.h>

#include "cmd/accounting/sacct_filter.h"
#include "cmd/accounting/sacct_kept.h"
#include "cmd/accounting/sacctmgr_words.h"
#include "cmd/common/commands.h"
#include "cmd/common/filters.h"
#include "cmd/common/json_output.h"
#include "cmd/common/own_node.h"
#include "cmd/common/report.h"
#include "lib/base/dates.h"
#include "lib/client/client.h"
#include "lib/format/jobs/accounting_fields.h"

#define LONG_FIELDS                                                                                                    \
    "JobID,JobIDRaw,JobName,Partition,MaxVMSize,MaxVMSizeNode,MaxVMSizeTask,AveVMSize,MaxRSS,MaxRSSNode,MaxRSSTask,"   \
    "AveRSS,MaxPages,MaxPagesNode,MaxPagesTask,AvePages,MinCPU,MinCPUNode,MinCPUTask,AveCPU,NTasks,AllocCPUS,"         \
    "Elapsed,State,ExitCode,AveCPUFreq,ReqCPUFreqMin,ReqCPUFreqMax,ReqCPUFreqGov,ReqMem,ConsumedEnergy,MaxDiskRead,"   \
    "MaxDiskReadNode,MaxDiskReadTask,AveDiskRead,MaxDiskWrite,MaxDiskWriteNode,MaxDiskWriteTask,AveDiskWrite,"         \
    "ReqTRES,AllocTRES,TRESUsageInAve,TRESUsageInMax,TRESUsageInMaxNode,TRESUsageInMaxTask,TRESUsageInMin,"            \
    "TRESUsageInMinNode,TRESUsageInMinTask,TRESUsageInTot,TRESUsageOutMax,TRESUsageOutMaxNode,TRESUsageOutMaxTask,"    \
    "TRESUsageOutAve,TRESUsageOutTot"

struct sacct_options {
    struct filter_options filter;
    struct sacct_filter_options sacct_filter;
    struct report_options report;
    const char *format, *clusters, *units, *since, *until, *whole_het;
    bool all_users, jobs_only, brief, long_form, duplicates, list_fields, no_convert, expand, scripts, truncate, json;
    bool environments, expand_patterns;
};

#define FLAG(member) NULL, OPTION_FLAG, offsetof(struct sacct_options, member), NULL
#define TEXT(value, member) value, OPTION_TEXT, offsetof(struct sacct_options, member), NULL
#define LIST(value, member) value, OPTION_LIST, offsetof(struct sacct_options, member), NULL

/* It undoes --user, but a later one counts. */
static bool read_all_users(struct parser *parser, UNUSED const char *value)
{
    struct sacct_options *options = parser->record;
    options->all_users = true;
    options->filter.users = NULL;
    return true;
}

// clang-format off
static const struct option_row rows[] = {
    {"accounts", 'A', LIST("NAMES", filter.accounts), "only jobs of these accounts"},
    {"allocations", 'X', FLAG(jobs_only), "leave out steps"},
    {"allusers", 'a', NULL, OPTION_CUSTOM, 0, read_all_users, "everyone's jobs"},
    {"array", 0, FLAG(expand), "give each waiting task of an array a line"},
    {"associations", 'x', LIST("IDS", sacct_filter.associations), "only jobs of these associations"},
    {"batch-script", 'B', FLAG(scripts), "print the scripts of --jobs"},
    {"brief", 'b', FLAG(brief), "show only the id, state and exit code"},
    {"clusters,cluster", 'M', TEXT("NAME", clusters), "this cluster's own name, or all"},
    {"constraints", 'C', LIST("FEATURES", sacct_filter.constraints), "only jobs that asked for all of these"},
    {"delimiter", 0, TEXT("TEXT", report.delimiter), "what -p and -P put between fields"},
    {"duplicates", 'D', FLAG(duplicates), "also list earlier runs of a requeued job"},
    {"endtime", 'E', TEXT("TIME", until), "only jobs submitted by this time"},
    {"env-vars", 0, FLAG(environments), "print the environments of --jobs, if AccountingStoreFlags has job_env"},
    {"expand-patterns", 0, FLAG(expand_patterns), "fill in %j and the like in StdIn, StdOut and StdErr"},
    {"flags", 'F', LIST("FLAGS", sacct_filter.flags), "only jobs with one of SchedSubmit, SchedMain and SchedBackfill"},
    {"format,fields", 'o', LIST("FIELDS", format), "such as JobID,JobName%30,State", "*_FORMAT"},
    {"gid,group", 'g', LIST("GROUPS", filter.groups), "only jobs of these groups"},
    {"helpformat,help-fields", 'e', FLAG(list_fields), "list the fields"},
    {"jobs", 'j', LIST("IDS", filter.jobs), "only these jobs or steps"},
    JSON_OPTION(struct sacct_options, json),
    {"long", 'l', FLAG(long_form), "show more fields"},
    {"name", 0, LIST("NAMES", filter.names), "only jobs with these names"},
    {"ncpus", 'I', TEXT("MIN[-MAX]", sacct_filter.cpus), "only jobs with this many CPUs"},
    {"nnodes", 'i', TEXT("MIN[-MAX]", sacct_filter.nodes), "only jobs with this many nodes"},
    {"noconvert", 0, FLAG(no_convert), "show sizes in the units they are kept in"},
    {"nodelist", 'N', LIST("NODES", filter.nodes), "only jobs that ran on these nodes"},
    {"noheader", 'n', FLAG(report.no_header), "leave out the titles"},
    {"parsable", 'p', FLAG(report.parsable), "end each field with |"},
    {"parsable2", 'P', FLAG(report.parsable2), "put | between fields"},
    {"partition", 'r', LIST("NAMES", filter.partitions), "only jobs in these partitions"},
    {"qos", 'q', LIST("NAMES", filter.qos), "only jobs with these QOS"},
    {"reason", 'R', LIST("REASONS", sacct_filter.reasons), "only jobs with these reasons"},
    {"starttime", 'S', TEXT("TIME", since), "only jobs that had not ended by then; by default, midnight"},
    {"state", 's', LIST("STATES", filter.states), "only jobs that were in these states in that time"},
    {"timelimit-max", 'K', TEXT("TIME", sacct_filter.longest), "with -k, only jobs with at most this time limit"},
    {"timelimit-min", 'k', TEXT("TIME", sacct_filter.shortest), "only jobs with this time limit, or with -K at least this"},
    {"truncate", 'T', FLAG(truncate), "count only the part of each job between -S and -E"},
    {"units", 0, TEXT("K|M|G|T|P", units), "show sizes in this unit"},
    {"user,uid", 'u', LIST("USERS", filter.users), "only jobs of these users"},
    {"wckeys", 'W', LIST("KEYS", filter.wckeys), "only jobs with these keys"},
    {"whole-hetjob", 0, TEXT("[yes|no]", whole_het), "whether --jobs names all of a heterogeneous job"},
    {"allclusters", 'L', NULL, OPTION_IGNORED},
    {"federation", 0, NULL, OPTION_IGNORED}, {"local", 0, NULL, OPTION_IGNORED},
    {"use-local-uid", 0, NULL, OPTION_IGNORED}, {"verbose", 'v', NULL, OPTION_IGNORED},
    {"completion", 'c', NULL, OPTION_UNSUPPORTED},
    {"file", 'f', "V", OPTION_UNSUPPORTED},
    {"yaml", 0, "[V]", OPTION_UNSUPPORTED},
};
// clang-format on

static const struct command_syntax syntax = {
    .name = "sacct",
    .operands = "",
    .purpose = "List past and present jobs and their steps.",
    .rows = rows,
    .count = COUNT(rows),
    .prefixes = "SACCT",
    .usage_status = 1,
};

/* The defaults of sacct's manual: they depend on whether jobs or states were named. */
static bool read_window(const struct sacct_options *options, ListHistory *request, struct error *err)
{
    int64_t now = clock_wall_ms() / 1000;
    const char *since;
    if (options->since)
        since = options->since;
    else if (options->filter.jobs)
        since = NULL;
    else if (options->filter.states)
        since = "now";
    else
        since = "today";
    if (!read_past_time(since, now, &request->since, err) ||
        !read_end_time(options->until, now, request->since, &request->until, err))
        return false;
    if (options->filter.states && options->since && !options->until)
        request->until = request->since;
    if (!request->until || request->until >= request->since)
        return true;
    return FAIL(err, "Start time is after end time");
}

static bool read_whole_het(const struct parser *parser, JobFilter *filter, struct error *err)
{
    const char *value = text_or(((const struct sacct_options *)parser->record)->whole_het, "yes");
    if (!parser_given(parser, "whole-hetjob"))
        return true;
    if (!list_has_ignoring_case("yes,y,no,n", value))
        return FAIL(err, "Invalid --whole-hetjob value \"%s\". Valid values: [yes|no].", value);
    for (size_t i = 0; i < filter->n_jobs; i++)
        filter->jobs[i]->whole_het = list_has_ignoring_case("yes,y", value) ? CHOICE__YES : CHOICE__NO;
    return true;
}

static const char *spell_out_all(struct arena *arena, const char *format)
{
    SCOPED(words, entries);
    SCOPED(buf, spelt);
    text_split(arena, format, ", ", &entries);
    VEC_EACH (entry, &entries) {
        if (!strcaseeq(*entry, "all"))
            buf_printf(&spelt, "%s,", *entry);
        for (size_t i = 0; strcaseeq(*entry, "all") && i < listed_accounting_fields.count; i++)
            buf_printf(&spelt, "%s,", listed_accounting_fields.rows[i].title);
    }
    return entries.count ? arena_strdup(arena, spelt.data) : format;
}

static bool choose_columns(const struct parser *parser, struct columns *columns, struct error *err)
{
    const struct sacct_options *options = parser->record;
    const char *preset;
    if (options->brief)
        preset = "JobID,State,ExitCode";
    else if (options->long_form)
        preset = LONG_FIELDS;
    else
        preset = "";
    const char *own =
        options->format && (!*preset || parser_given(parser, "format") == FROM_COMMAND_LINE) ? options->format : "";
    const char *format = *preset || *own ? arena_printf(&columns->arena, "%s,%s", preset, own)
                                         : "JobID,JobName,Partition,Account,AllocCPUS,State,ExitCode";
    return report_columns(&options->report, &accounting_fields, spell_out_all(&columns->arena, format), columns, err);
}

/* A list that is printed as its pages come. Only the tasks of an array that wait are kept for longer, since they may
 * share a line. */
struct printer {
    const struct sacct_options *options;
    const ListHistory *request;
    const struct sacct_filter *sacct_filter;
    const struct columns *columns;

    struct job_listing listing; /* of the latest page */
    struct job_rows rows;       /* that have not been printed */
    VEC(struct arena) pages;    /* that those are from, oldest first */
    struct json_list json;
    struct buf text;
};

static void keep_last_pages(struct printer *printer, size_t count)
{
    size_t dropped = printer->pages.count - count;
    for (size_t i = 0; i < printer->pages.count; i++) {
        if (i < dropped)
            arena_done(&printer->pages.items[i]);
        else
            printer->pages.items[i - dropped] = printer->pages.items[i];
    }
    printer->pages.count = count;
}

static void printer_done(struct printer *printer)
{
    keep_last_pages(printer, 0);
    VEC_FREE(&printer->pages);
    job_listing_done(&printer->listing);
    job_rows_done(&printer->rows);
    buf_done(&printer->text);
}

/* What has not started or not ended does so at the end of the span. */
static void truncate_span(const struct printer *printer, int64_t *start, int64_t *end)
{
    int64_t now = printer->listing.view.now, since = printer->request->since;
    int64_t until = printer->request->until ? printer->request->until : NEVER;
    *end = MIN(*end ? *end : MAX(now, since), until);
    *start = *start ? MIN(MAX(*start, since), *end) : *end;
}

static void add_step(struct printer *printer, struct job_row row, Step *step)
{
    if (!filter_wants_step(printer->request->filter, row.job, step) || !sacct_step_passes(printer->request, step))
        return;
    if (printer->options->truncate)
        truncate_span(printer, &step->start_time, &step->end_time);
    if (step->state == JOB_STATE__FAILED && WIFSIGNALED(step->status)) /* as Slurm records it */
        step->state = JOB_STATE__CANCELLED;
    row.step = step;
    VEC_PUSH(&printer->rows, row);
}

static void add_job(struct printer *printer, const JobInfo *info, struct arena *arena)
{
    const ListHistory *request = printer->request;
    Usage *total = ARENA_NEW(arena, Usage, 1);
    struct job_row row = {.view = &printer->listing.view, .job = info->job, .spec = info->spec, .usage = total};
    usage_of_job(total, info);
    if (!request->steps || filter_wants_step(request->filter, info->job, NULL))
        VEC_PUSH(&printer->rows, row);
    if (request->steps && job_runs_script(info->job, info->spec) && info->job->n_node_allocs) {
        struct batch_step *batch = ARENA_NEW(arena, struct batch_step, 1);
        job_batch_step(info->job, batch);
        add_step(printer, row, &batch->step);
    }
    for (size_t i = 0; request->steps && i < info->n_steps; i++)
        add_step(printer, row, info->steps[i]);
    if (printer->options->truncate)
        truncate_span(printer, &info->job->start_time, &info->job->end_time);
}

static void add_rows(struct printer *printer, struct arena *arena)
{
    VEC_EACH (info, &printer->listing.jobs)
        if (sacct_filter_passes(printer->sacct_filter, (*info)->job, (*info)->spec))
            add_job(printer, *info, arena);
    printer->listing.jobs.count = 0;
}

static void print_first_rows(struct printer *printer, size_t count)
{
    SCOPED(arena, arena);
    struct job_rows *all = &printer->rows, first = {.items = all->items, .count = count};
    if (!count)
        return;
    if (!printer->options->expand)
        job_rows_fold(&first, printer->request->filter, &arena);
    if (printer->options->json)
        print_history_json(&printer->json, &first);
    for (size_t i = 0; !printer->options->json && i < first.count; i++) {
        columns_write(&printer->text, printer->columns, &first.items[i]);
        print_some(&printer->text);
    }
    all->count -= count;
    memmove(all->items, all->items + count, all->count * sizeof(*all->items));
}

static void print_page(struct printer *printer, bool is_last)
{
    size_t kept_before = printer->rows.count;
    add_rows(printer, &printer->pages.items[printer->pages.count - 1]);
    bool has_added = printer->rows.count > kept_before;
    bool has_all = is_last || printer->options->expand;
    size_t count = has_all ? printer->rows.count : job_rows_count_complete(&printer->rows);
    print_first_rows(printer, count);
    if (count >= kept_before)
        keep_last_pages(printer, 1);
    else if (!has_added)
        arena_done(&printer->pages.items[--printer->pages.count]);
}

static int print_list(struct client *client, const Message *request, struct printer *printer)
{
    const struct sacct_options *options = printer->options;
    struct job_view *view = &printer->listing.view;
    struct list_pages pages = {.request = request};
    struct error err;
    view->expands_patterns = options->expand_patterns;
    view->raw_sizes = options->no_convert && !options->units;
    if (options->units)
        view->unit = (char)toupper((unsigned char)*options->units);
    else if (options->no_convert)
        view->unit = 'M';
    if (options->json)
        printer->json = json_list_begin(&printer->text, "jobs");
    else
        report_write_titles(&printer->text, &options->report, printer->columns);
    for (bool is_first = true; !pages.is_over; is_first = false) {
        VEC_PUSH(&printer->pages, (struct arena){0});
        struct arena *arena = &printer->pages.items[printer->pages.count - 1];
        if (!client_list_page(client, &pages, arena, &printer->listing, &err)) {
            if (!is_first)
                print(&printer->text);
            return say_error(is_first ? NULL : "the list is not complete", &err);
        }
        print_page(printer, pages.is_over);
    }
    if (options->json)
        json_list_end(&printer->json, view->cluster);
    print(&printer->text);
    return 0;
}

static int show(const struct parser *parser)
{
    const struct sacct_options *options = parser->record;
    SCOPED(client, client);
    SCOPED(columns, columns);
    SCOPED(printer, printer);
    struct error err;
    JobFilter filter;
    struct sacct_filter sacct_filter;
    ListHistory request = LIST_HISTORY__INIT;
    request.filter = &filter;
    request.steps = !options->jobs_only;
    request.all_attempts = options->duplicates;
    struct filter_options chosen = options->filter;
    chosen.nodes = own_node_substitute(&client, chosen.nodes);
    if (!filter_build(&client.arena, &chosen, &filter, &err) ||
        !sacct_filter_build(&options->sacct_filter, &sacct_filter, &err))
        return say_error(NULL, &err);
    if (!read_whole_het(parser, &filter, &err) || !read_window(options, &request, &err) ||
        !choose_columns(parser, &columns, &err))
        return say_error(NULL, &err);
    if (options->clusters && !client_check_cluster(&client, options->clusters, &err))
        return say_error(NULL, &err);
    if (options->scripts || options->environments)
        return sacct_print_kept(&client, &request, options->environments, &options->report);
    printer =
        (struct printer){.options = options, .request = &request, .sacct_filter = &sacct_filter, .columns = &columns};
    return print_list(&client, MESSAGE(LIST_HISTORY, list_history, &request), &printer);
}

/* Quotes that reach the command are no part of a list. No job has an extern step here, so that stands for one that no
 * job has. */
static void tidy_lists(struct arena *arena, struct filter_options *filter)
{
    const char **lists[] = {&filter->accounts, &filter->groups, &filter->jobs,  &filter->names, &filter->partitions,
                            &filter->qos,      &filter->states, &filter->users, &filter->wckeys};
    for (size_t i = 0; i < COUNT(lists); i++)
        if (*lists[i])
            *lists[i] = unquoted(arena, *lists[i]);
    if (!filter->jobs)
        return;
    SCOPED(buf, jobs);
    const char *rest = filter->jobs;
    for (const char *at; (at = strstr(rest, ".extern")); rest = at + strlen(".extern"))
        buf_printf(&jobs, "%.*s.%u", (int)(at - rest), rest, UINT32_MAX);
    filter->jobs = arena_printf(arena, "%s%s", buf_text(&jobs), rest);
}

int sacct_main(const char *const *words, size_t count)
{
    struct sacct_options options = {0};
    SCOPED(parser, parser);
    parser = (struct parser){&syntax, &options};
    if (!parser_read_environment(&parser, NULL) || !parser_read(&parser, FROM_COMMAND_LINE, words, count) ||
        !parser_refuse_operands(&parser))
        return say_complaint(&parser);
    if (options.units && (!*options.units || !strchr("KMGTP", toupper((unsigned char)*options.units)))) {
        say("error: Invalid --units specification: write K, M, G, T or P");
        return 1;
    }
    if (options.scripts && options.environments) {
        say("fatal: Options --batch-script and --env-vars are mutually exclusive");
        return 1;
    }
    if ((options.scripts || options.environments) && !options.filter.jobs) {
        say("fatal: When requesting %s you must also request specific jobs with the '-j' option.",
            options.scripts ? "the batch script" : "job environment");
        return 1;
    }
    tidy_lists(&parser.arena, &options.filter);
    if (options.filter.users && streq(options.filter.users, "-1"))
        read_all_users(&parser, NULL);
    options.filter.me = !options.all_users && !options.filter.users && !options.filter.jobs && geteuid() != 0;
    return options.list_fields ? report_list_fields(&listed_accounting_fields, 19) : show(&parser);
}
