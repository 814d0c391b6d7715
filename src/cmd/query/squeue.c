/* squeue: the jobs that wait or run, or their steps. */
#include <unistd.h>

#include "cmd/common/commands.h"
#include "cmd/common/filters.h"
#include "cmd/common/json_output.h"
#include "cmd/common/listing.h"
#include "cmd/common/own_node.h"
#include "lib/format/jobs/queue_fields.h"
#include "lib/model/filter.h"

struct squeue_options {
    struct listing_options listing;
    struct filter_options filter;
    const char *steps, *running_over, *running_under;
    uint32_t over_s, under_s;
    bool not_me;
    bool all, expand, no_convert, starts, by_partition, expands_patterns, only_state;
};

#define FLAG(member) NULL, OPTION_FLAG, offsetof(struct squeue_options, member), NULL
#define TEXT(value, member) value, OPTION_TEXT, offsetof(struct squeue_options, member), NULL
#define LIST(value, member) value, OPTION_LIST, offsetof(struct squeue_options, member), NULL

// clang-format off
static const struct option_row rows[] = {
    {"account,accounts", 'A', TEXT("NAMES", filter.accounts), "only jobs of these accounts", "*_ACCOUNT"},
    {"all", 'a', FLAG(all), "include hidden partitions", "*_ALL"},
    {"array", 'r', FLAG(expand), "give each task of an array a line", "*_ARRAY"},
    {"clusters,cluster", 'M', TEXT("NAME", listing.clusters), "this cluster's own name, or all", "SLURM_CLUSTERS"},
    {"expand-patterns", 0, FLAG(expands_patterns), "fill in %j and the like in StdOut, StdErr and StdIn"},
    {"format", 'o', TEXT("FORMAT", listing.letters), "fields by letter, such as \"%.10i %j\"", "*_FORMAT"},
    {"Format", 'O', TEXT("FORMAT", listing.names), "fields by name, such as JobID:.10,Name", "*_FORMAT2"},
    {"iterate", 'i', "SECONDS", OPTION_COUNT, offsetof(struct squeue_options, listing.repeat_s), NULL, "repeat this often"},
    {"jobs", 'j', LIST("IDS", filter.jobs), "only these jobs"},
    JSON_OPTION(struct squeue_options, listing.json),
    {"licenses", 'L', TEXT("NAMES", filter.licenses), "only jobs that ask for these", "*_LICENSES"},
    {"long", 'l', FLAG(listing.long_form), "show more fields"},
    {"me", 0, FLAG(filter.me), "only your own jobs"},
    {"name", 'n', TEXT("NAMES", filter.names), "only jobs with these names", "*_NAMES"},
    {"noconvert", 0, FLAG(no_convert), "show sizes in megabytes"},
    {"nodelist,node,nodes", 'w', TEXT("NODES", filter.nodes), "only jobs on these nodes; localhost is this one"},
    {"noheader", 'h', FLAG(listing.no_header), "leave out the titles"},
    {"notme", 0, FLAG(not_me), "only other users' jobs"},
    {"only-job-state", 0, FLAG(only_state), "show only ids and states"},
    {"partition,partitions", 'p', TEXT("NAMES", filter.partitions), "only jobs in these partitions", "*_PARTITION"},
    {"priority", 'P', FLAG(by_partition), "list a waiting job once for each of its partitions", "*_PRIORITY"},
    {"qos", 'q', TEXT("NAMES", filter.qos), "only jobs with these QOS", "*_QOS"},
    {"reservation", 'R', TEXT("NAME", filter.reservations), "only jobs in this reservation"},
    {"running-over", 0, TEXT("TIME", running_over), "only jobs that have run for longer"},
    {"running-under", 0, TEXT("TIME", running_under), "only jobs that have run for less"},
    {"sort", 'S', TEXT("FIELDS", listing.sort), "the order, such as P,-l", "*_SORT"},
    {"start", 0, FLAG(starts), "list waiting jobs with their start times, where known"},
    {"states", 't', TEXT("STATES", filter.states), "only jobs in these states, or all", "*_STATES"},
    {"steps", 's', TEXT("[IDS]", steps), "list steps"},
    {"user,users", 'u', TEXT("USERS", filter.users), "only jobs of these users", "*_USERS"},
    {"array-unique", 0, NULL, OPTION_IGNORED},
    {"federation", 0, NULL, OPTION_IGNORED}, {"hide", 0, NULL, OPTION_IGNORED}, {"local", 0, NULL, OPTION_IGNORED},
    {"sibling", 0, NULL, OPTION_IGNORED}, {"verbose", 'v', NULL, OPTION_IGNORED},
    {"yaml", 0, "[V]", OPTION_UNSUPPORTED},
};
// clang-format on

static const struct command_syntax syntax = {
    .name = "squeue",
    .operands = "",
    .purpose = "List waiting and running jobs.",
    .rows = rows,
    .count = COUNT(rows),
    .prefixes = "SQUEUE",
    .usage_status = 1,
};

static const char *default_format(const struct squeue_options *options)
{
    if (options->steps)
        return "%.15i %.8j %.9P %.8u %.9M %N";
    if (options->only_state)
        return "%.18i %.2t";
    if (options->starts)
        return "%.18i %.9P %.8j %.8u %.2t %.19S %.6D %20Y %R";
    if (options->listing.long_form)
        return "%.18i %.9P %.8j %.8u %.8T %.10M %.9l %.6D %R";
    return "%.18i %.9P %.8j %.8u %.2t %.10M %.6D %R";
}

static const char *default_order(const struct squeue_options *options)
{
    if (options->steps)
        return "P";
    return options->starts ? "S" : "P,t,-p";
}

/* Gives a job that waits in several partitions a row for each. */
static void split_by_partition(struct job_rows *list, const JobFilter *filter, struct arena *arena)
{
    SCOPED(job_rows, whole);
    whole = *list;
    *list = (struct job_rows){0};
    VEC_EACH (row, &whole) {
        SCOPED(words, partitions);
        text_split(arena, job_partition(row->job, row->spec), ",", &partitions);
        if (partitions.count < 2) {
            VEC_PUSH(list, *row);
            continue;
        }
        VEC_EACH (partition, &partitions) {
            if (*filter->partitions && !list_has(filter->partitions, *partition))
                continue;
            Job *job = arena_copy(arena, row->job, sizeof(*job));
            job->partition = (char *)*partition;
            VEC_PUSH(list, *row);
            list->items[list->count - 1].job = job;
        }
    }
}

/* Two letters mean something else in a list of steps. */
static void adapt_to_steps(struct columns *columns)
{
    VEC_EACH (column, &columns->list)
        if (column->field->letter == 'i' || column->field->letter == 'A')
            column->field = field_named(&queue_fields, column->field->letter == 'i' ? "StepID" : "NumTasks");
}

static bool shows_plan(const struct columns *columns)
{
    VEC_EACH (column, &columns->list)
        if (column->field->letter && strchr("SYe", column->field->letter))
            return true;
    return false;
}

static bool is_wanted(const struct squeue_options *options, const JobInfo *info, int64_t now)
{
    if (options->not_me && info->spec->uid == getuid())
        return false;
    if (options->running_over && job_elapsed_s(info->job, now) <= options->over_s)
        return false;
    return !options->running_under || (info->job->start_time && job_elapsed_s(info->job, now) < options->under_s);
}

/* The controller has chosen their jobs by node, and a step may have only some of its job's. */
static void keep_steps_on_nodes(struct job_rows *list, const JobFilter *filter)
{
    size_t kept = 0;
    VEC_EACH (row, list)
        if (filter_has_node_of_step(filter, row->step))
            list->items[kept++] = *row;
    list->count = kept;
}

static void make_rows(const struct squeue_options *options, const struct job_listing *listing, const JobFilter *filter,
                      struct arena *arena, struct job_rows *list)
{
    VEC_EACH (info, &listing->jobs) {
        if (!is_wanted(options, *info, listing->view.now))
            continue;
        if (!options->steps)
            VEC_PUSH(list, (struct job_row){.view = &listing->view, .job = (*info)->job, .spec = (*info)->spec});
        else if (job_has_processes((*info)->job))
            filter_add_step_rows(list, &listing->view, *info, filter, BATCH_STEP_LAST, arena);
    }
    if (options->steps)
        keep_steps_on_nodes(list, filter);
    if (!options->expand)
        job_rows_fold(list, filter, arena);
    if (options->by_partition)
        split_by_partition(list, filter, arena);
}

static int show(struct parser *parser, struct client *client)
{
    const struct squeue_options *options = parser->record;
    SCOPED(columns, columns);
    SCOPED(job_listing, listing);
    SCOPED(job_rows, list);
    SCOPED(buf, text);
    struct error err;
    JobFilter filter;
    ListJobs request = LIST_JOBS__INIT;
    request.filter = &filter;
    request.steps = options->steps != NULL;
    request.skip_hidden = !options->all && !options->filter.jobs && !options->filter.partitions;
    struct filter_options chosen = options->filter;
    chosen.nodes = own_node_substitute(client, chosen.nodes);
    if (!filter_build(&client->arena, &chosen, &filter, &err) ||
        !listing_columns(parser, &options->listing, &queue_fields, default_format(options), &columns, &err))
        return say_error(NULL, &err);
    request.plan = options->listing.json || shows_plan(&columns) ||
                   (options->listing.sort && strpbrk(options->listing.sort, "Se"));
    if (!client_list(client, MESSAGE(LIST_JOBS, list_jobs, &request), &listing, &err))
        return err.code == ERR_INVALID_NODE_NAME ? say_error(NULL, &err) : say_call_failed("slurm_load_jobs", &err);

    if (options->steps && !options->listing.names)
        adapt_to_steps(&columns);
    listing.view.unit = options->no_convert ? 'M' : 0;
    listing.view.expands_patterns = options->expands_patterns;
    make_rows(options, &listing, &filter, &client->arena, &list);
    const char *order = text_or(options->listing.sort, default_order(options));
    if (!rows_sort(list.items, list.count, sizeof(*list.items), &queue_fields, order, &err))
        return say_error(NULL, &err);
    if (options->listing.json)
        return print_queue_json(client, &list, options->steps);
    if (!options->listing.no_header)
        columns_write(&text, &columns, NULL);
    VEC_EACH (row, &list) {
        columns_write(&text, &columns, row);
        print_some(&text);
    }
    print(&text);
    return 0;
}

static bool read_span(struct parser *parser, const char *text, uint32_t *seconds)
{
    return !text || parse_seconds(text, seconds) ||
           parser_complain(parser, COMPLAINT_ERROR, 1, "Invalid time specification: %s", text);
}

int squeue_main(const char *const *words, size_t count)
{
    struct squeue_options options = {0};
    SCOPED(parser, parser);
    parser = (struct parser){&syntax, &options};
    if (!parser_read_environment(&parser, NULL) || !parser_read(&parser, FROM_COMMAND_LINE, words, count))
        return say_complaint(&parser);
    if (!read_span(&parser, options.running_over, &options.over_s) ||
        !read_span(&parser, options.running_under, &options.under_s))
        return say_complaint(&parser);
    if (options.steps && *options.steps)
        VEC_PUSH(&parser.operands, options.steps);
    filter_add_operands(&parser.arena, &options.filter, &parser.operands);
    filter_settle_user(&parser, &options.filter);
    options.listing.has_own_format = options.listing.long_form || options.starts || options.steps;
    if (!options.filter.states)
        options.filter.states = options.starts ? "PD" : "PD,R,S,CG,CF,ST,SE";
    return listing_run(&parser, &options.listing, show);
}
