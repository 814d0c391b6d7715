/* scancel: cancels or signals jobs and steps. */
#include "cmd/common/commands.h"
#include "cmd/common/filters.h"
#include "lib/client/client.h"

struct scancel_options {
    struct filter_options filter;
    const char *signal, *clusters;
    bool batch, full, quiet, verbose;
};

#define FLAG(member) NULL, OPTION_FLAG, offsetof(struct scancel_options, member), NULL
#define TEXT(value, member) value, OPTION_TEXT, offsetof(struct scancel_options, member), NULL

// clang-format off
static const struct option_row rows[] = {
    {"account", 'A', TEXT("NAME", filter.accounts), "only jobs of this account", "*_ACCOUNT"},
    {"batch", 'b', FLAG(batch), "signal only the batch script's shell", "*_BATCH"},
    {"clusters,cluster", 'M', TEXT("NAME", clusters), "this cluster's own name, or all", "SLURM_CLUSTERS"},
    {"full", 'f', FLAG(full), "signal the script, what it runs, and the steps", "*_FULL"},
    {"me", 0, FLAG(filter.me), "only your own jobs"},
    {"name,jobname", 'n', TEXT("NAME", filter.names), "only jobs with this name", "*_NAME"},
    {"nodelist", 'w', TEXT("NODES", filter.nodes), "only jobs on these nodes"},
    {"partition", 'p', TEXT("NAME", filter.partitions), "only jobs in this partition", "*_PARTITION"},
    {"qos", 'q', TEXT("NAME", filter.qos), "only jobs with this QOS", "*_QOS"},
    {"quiet", 'Q', FLAG(quiet), "say nothing of jobs that have ended"},
    {"reservation", 'R', TEXT("NAME", filter.reservations), "only jobs in this reservation"},
    {"signal", 's', TEXT("SIGNAL", signal), "send this to the steps, and leave the job running"},
    {"state,states", 't', TEXT("STATE", filter.states), "only jobs that are PENDING, RUNNING or SUSPENDED", "*_STATE"},
    {"user", 'u', TEXT("USER", filter.users), "only jobs of this user", "*_USER"},
    {"verbose", 'v', FLAG(verbose), "also mention jobs that are unknown or have ended", "*_VERBOSE"},
    {"wckey", 0, TEXT("KEY", filter.wckeys), "only jobs with this key", "*_WCKEY"},
    {"ctld", 0, NULL, OPTION_IGNORED}, {"hurry", 'H', NULL, OPTION_IGNORED},
    {"cron", 'c', NULL, OPTION_UNSUPPORTED}, {"interactive", 'i', NULL, OPTION_UNSUPPORTED, .variables = "*_INTERACTIVE"},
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

/* Of --me and --user, the later one holds. */
static void settle_user(const struct parser *parser, struct filter_options *filter)
{
    const struct option_row *user = parser_find_row(parser, "user");
    const struct option_row *me = parser_find_row(parser, "me");
    VEC_EACH (use, &parser->journal)
        if (use->row == user || use->row == me)
            filter->me = use->row == me;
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
        if (failure->kind == JOB_FAILURE__KIND__OTHER)
            status = 1;
    }
    return status;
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
    settle_user(&parser, &options.filter);

    ChangeJobs request = CHANGE_JOBS__INIT;
    request.action = options.signal ? CHANGE_JOBS__ACTION__SIGNAL : CHANGE_JOBS__ACTION__CANCEL;
    request.filter = &filter;
    request.batch = options.batch;
    request.full = options.full;
    if (!chooses_any(&options.filter)) {
        say("error: No job identification provided");
        return 1;
    }
    if (options.signal && !parse_signal(options.signal, &request.signal)) {
        error_set(&err, "Unknown job signal: %s", options.signal);
        return say_error(NULL, &err);
    }
    if (!filter_build(&parser.arena, &options.filter, &filter, &err))
        return say_error(NULL, &err);
    if (options.clusters && !client_check_cluster(&client, options.clusters, &err))
        return say_error(NULL, &err);

    client_outlast_own_job();
    const Message *answer = client_call(&client, MESSAGE(CHANGE_JOBS, change_jobs, &request), MESSAGE__BODY_DONE, &err);
    if (!answer)
        return say_error(NULL, &err);
    return report(&options, answer->done);
}
