/* scancel: cancels or signals jobs and steps. */
#include <errno.h>

#include "cmd/common/commands.h"
#include "cmd/common/filters.h"
#include "cmd/control/scancel_talk.h"
#include "lib/base/textfile.h"
#include "lib/client/client.h"

struct scancel_options {
    struct filter_options filter;
    const char *signal, *clusters, *admin_comment;
    bool interactive;
    bool batch, cron, full, quiet, verbose;
};

#define FLAG(member) NULL, OPTION_FLAG, offsetof(struct scancel_options, member), NULL
#define TEXT(value, member) value, OPTION_TEXT, offsetof(struct scancel_options, member), NULL

// clang-format off
static const struct option_row rows[] = {
    {"account", 'A', TEXT("NAME", filter.accounts), "only jobs of this account", "*_ACCOUNT"},
    {"admin-comment", 0, TEXT("TEXT", admin_comment), "set the jobs' AdminComment first; for operators"},
    {"batch", 'b', FLAG(batch), "signal only the batch script's shell", "*_BATCH"},
    {"clusters,cluster", 'M', TEXT("NAME", clusters), "this cluster's own name, or all", "SLURM_CLUSTERS"},
    {"cron", 'c', FLAG(cron), "also jobs of scrontab's, where the site has explicit_scancel", "*_CRON"},
    {"full", 'f', FLAG(full), "signal the script, what it runs, and the steps", "*_FULL"},
    {"interactive", 'i', FLAG(interactive), "ask about each job", "*_INTERACTIVE"},
    {"me", 0, FLAG(filter.me), "only your own jobs"},
    {"name,jobname", 'n', TEXT("NAME", filter.names), "only jobs with this name", "*_NAME"},
    {"nodelist", 'w', TEXT("NODES", filter.nodes), "only jobs on these nodes, or on those in a file if it has a /"},
    {"partition", 'p', TEXT("NAME", filter.partitions), "only jobs in this partition", "*_PARTITION"},
    {"qos", 'q', TEXT("NAME", filter.qos), "only jobs with this QOS", "*_QOS"},
    {"quiet", 'Q', FLAG(quiet), "say nothing of jobs that have ended"},
    {"reservation", 'R', TEXT("NAME", filter.reservations), "only jobs in this reservation"},
    {"signal", 's', TEXT("SIGNAL", signal), "send this to the steps, and leave the job running"},
    {"state,states", 't', TEXT("STATE", filter.states), "only jobs that are PENDING, RUNNING or SUSPENDED", "*_STATE"},
    {"user", 'u', TEXT("USER", filter.users), "only jobs of this user", "*_USER"},
    {"verbose", 'v', FLAG(verbose), "say what is done to each job, and which are unknown or have ended", "*_VERBOSE"},
    {"wckey", 0, TEXT("KEY", filter.wckeys), "only jobs with this key", "*_WCKEY"},
    {"ctld", 0, NULL, OPTION_IGNORED}, {"hurry", 'H', NULL, OPTION_IGNORED},
    {"sibling", 0, "V", OPTION_UNSUPPORTED},
};
// clang-format on

static const struct command_syntax syntax = {
    .name = "scancel",
    .operands = "[JOB[_TASK][.STEP]]...",
    .purpose = "Cancel or signal the jobs that match every filter.",
    .rows = rows,
    .count = COUNT(rows),
    .prefixes = "SCANCEL",
    .usage_status = 1,
};

static bool chooses_any(const struct filter_options *filter)
{
    return filter->jobs || filter->users || filter->me || filter->states || filter->nodes || filter->names ||
           filter->partitions || filter->accounts || filter->qos || filter->reservations || filter->wckeys;
}

/* Cancelling what is already over is no failure, but a signal that reached nothing is. */
static int report(const struct scancel_options *options, const Done *done)
{
    int status = 0;
    for (size_t i = 0; i < done->n_failures; i++) {
        const JobFailure *failure = done->failures[i];
        bool matters = failure->kind == JOB_FAILURE__KIND__OTHER || (options->signal && !options->quiet);
        if (matters || options->verbose)
            say("error: Kill job error on job id %s: %s", failure->job, failure->text);
        if (matters && *failure->hint)
            say("%s", failure->hint);
        if (failure->kind == JOB_FAILURE__KIND__OTHER ||
            (options->signal && failure->kind == JOB_FAILURE__KIND__UNKNOWN))
            status = 1;
    }
    return status;
}

static bool read_node_file(struct arena *arena, struct filter_options *filter, struct error *err)
{
    enum { LARGEST_NODE_FILE = 16 << 20 };
    SCOPED(buf, text);
    if (!filter->nodes || !strchr(filter->nodes, '/'))
        return true;
    if (!textfile_read(filter->nodes, LARGEST_NODE_FILE, &text))
        return FAIL(err, "cannot read %s: %s", filter->nodes, strerror(errno));
    filter->nodes = arena_strdup(arena, buf_text(&text));
    return true;
}

/* A job that is unknown or has ended is left for the cancellation to tell of. */
static bool set_admin_comment(struct client *client, JobFilter *filter, const char *comment, struct error *err)
{
    JobSpec values = JOB_SPEC__INIT;
    values.admin_comment = (char *)comment;
    ChangeJobs request = CHANGE_JOBS__INIT;
    request.action = CHANGE_JOBS__ACTION__UPDATE;
    request.filter = filter;
    request.values = &values;
    request.fields = (char *[]){"admin_comment"};
    request.n_fields = 1;
    const Message *answer = client_call(client, MESSAGE(CHANGE_JOBS, change_jobs, &request), MESSAGE__BODY_DONE, err);
    for (size_t i = 0; answer && i < answer->done->n_failures; i++) {
        const JobFailure *failure = answer->done->failures[i];
        if (failure->kind == JOB_FAILURE__KIND__OTHER)
            return FAIL_HINTED(err, failure->text, "%s", failure->hint);
    }
    return answer != NULL;
}

static int send_request(struct client *client, const struct scancel_options *options, ChangeJobs *request)
{
    struct error err;
    struct scancel_talk talk = {client, &options->filter, request, options->interactive,
                                options->verbose && !options->quiet};
    bool has_any = true;
    if ((talk.asks || talk.is_verbose) && !scancel_talk(&talk, &has_any, &err))
        return say_error(NULL, &err);
    if (!has_any)
        return 0;
    if (options->admin_comment && !set_admin_comment(client, request->filter, options->admin_comment, &err))
        return say_error(NULL, &err);
    client_outlast_own_job();
    const Message *answer = client_call(client, MESSAGE(CHANGE_JOBS, change_jobs, request), MESSAGE__BODY_DONE, &err);
    if (!answer)
        return say_error(NULL, &err);
    if (talk.is_verbose && !request->filter->n_jobs && answer->done->count > talk.told)
        say("and %zu more, which are other users' or have just come", answer->done->count - talk.told);
    return report(options, answer->done);
}

int scancel_main(const char *const *words, size_t count)
{
    struct scancel_options options = {0};
    SCOPED(parser, parser);
    SCOPED(client, client);
    struct error err;
    JobFilter filter;
    parser = (struct parser){&syntax, &options};
    if (!parser_read_environment(&parser, NULL) || !parser_read(&parser, FROM_COMMAND_LINE, words, count))
        return say_complaint(&parser);
    filter_add_operands(&parser.arena, &options.filter, &parser.operands);
    filter_settle_user(&parser, &options.filter);

    ChangeJobs request = CHANGE_JOBS__INIT;
    request.action = options.signal ? CHANGE_JOBS__ACTION__SIGNAL : CHANGE_JOBS__ACTION__CANCEL;
    request.filter = &filter;
    request.batch = options.batch;
    request.full = options.full;
    request.cron = options.cron;
    if (!chooses_any(&options.filter)) {
        say("error: No job identification provided");
        return 1;
    }
    if (options.signal && !parse_signal(options.signal, &request.signal)) {
        error_set(&err, "Unknown job signal: %s", options.signal);
        return say_error(NULL, &err);
    }
    if (!read_node_file(&parser.arena, &options.filter, &err) ||
        !filter_build(&parser.arena, &options.filter, &filter, &err))
        return say_error(NULL, &err);
    filter.only_shown_states = false;
    if (options.clusters && !client_check_cluster(&client, options.clusters, &err))
        return say_error(NULL, &err);
    return send_request(&client, &options, &request);
}
