/* sdiag: the controller's counts and timings, in Slurm's layout. */
#include <inttypes.h>
#include <time.h>

#include "cmd/common/commands.h"
#include "lib/client/client.h"

struct sdiag_options {
    const char *clusters;
    bool reset, by_id, by_time, by_mean;
};

#define FLAG(member) NULL, OPTION_FLAG, offsetof(struct sdiag_options, member), NULL

static const struct option_row rows[] = {
    {"cluster,clusters", 'M', "NAME", OPTION_TEXT, offsetof(struct sdiag_options, clusters), NULL,
     "this cluster's own name"},
    {"reset", 'r', FLAG(reset), "start the counts again"},
    {"sort-by-id", 'i', FLAG(by_id), "list requests by their number"},
    {"sort-by-time", 't', FLAG(by_time), "list requests by their total time"},
    {"sort-by-time2", 'T', FLAG(by_mean), "list requests by their mean time"},
    {"all", 'a', NULL, OPTION_IGNORED},
    {"no-trunc", 0, NULL, OPTION_IGNORED},
    {"json", 0, "[V]", OPTION_UNSUPPORTED},
    {"yaml", 0, "[V]", OPTION_UNSUPPORTED},
};

static const struct command_syntax syntax = {
    .name = "sdiag",
    .operands = "",
    .purpose = "Show what the controller has done, and how long it took.",
    .rows = rows,
    .count = COUNT(rows),
    .prefixes = "SDIAG",
    .usage_status = 1,
};

static void add_time(struct buf *out, const char *title, int64_t when)
{
    char date[32];
    buf_printf(out, "%s%.24s (%" PRId64 ")\n", title, ctime_r(&(time_t){when}, date), when);
}

static uint64_t weight_of(const Calls *calls, const struct sdiag_options *options)
{
    if (options->by_id)
        return UINT32_MAX - calls->id;
    if (options->by_time)
        return calls->total_us;
    if (options->by_mean)
        return calls->total_us / MAX(calls->count, 1);
    return calls->count;
}

static int by_weight(const void *a, const void *b, void *options)
{
    return COMPARE(weight_of(*(Calls *const *)b, options), weight_of(*(Calls *const *)a, options));
}

static void add_calls(struct buf *out, bool by_user, Calls **list, size_t count, struct sdiag_options *options)
{
    buf_printf(out, "\nRemote Procedure Call statistics by %s\n", by_user ? "user" : "message type");
    if (count)
        qsort_r(list, count, sizeof(Calls *), by_weight, options);
    for (size_t i = 0; i < count; i++)
        buf_printf(out, "\t%-*s(%*u) count:%-6" PRIu64 " ave_time:%-6" PRIu64 " total_time:%" PRIu64 "\n",
                   by_user ? 16 : 40, list[i]->name, by_user ? 8 : 5, list[i]->id, list[i]->count,
                   list[i]->total_us / MAX(list[i]->count, 1), list[i]->total_us);
}

static void add_jobs(struct buf *out, const Statistics *counts)
{
    static const char rule[] = "*******************************************************\n";
    buf_puts(out, rule);
    add_time(out, "sdiag output at ", time(NULL));
    add_time(out, "Data since      ", counts->since);
    buf_printf(out,
               "%sServer thread count:  1\nAgent queue size:     0\nAgent count:          0\nAgent thread count:   0\n"
               "DBD Agent queue size: 0\n\n",
               rule);
    buf_printf(out,
               "Jobs submitted: %" PRIu64 "\nJobs started:   %" PRIu64 "\nJobs completed: %" PRIu64
               "\nJobs canceled:  %" PRIu64 "\nJobs failed:    %" PRIu64 "\nJobs preempted: %" PRIu64 "\n\n",
               counts->submitted, counts->started, counts->completed, counts->cancelled, counts->failed,
               counts->preempted);
    add_time(out, "Job states ts:  ", time(NULL));
    buf_printf(out, "Jobs pending:   %" PRIu64 "\nJobs running:   %" PRIu64 "\n", counts->pending, counts->running);
}

/* One pass does the work of both of Slurm's schedulers, so both sections tell of it. */
static void add_passes(struct buf *out, const Statistics *counts)
{
    SCOPED(buf, cycles);
    buf_printf(&cycles,
               "\tLast cycle:   %" PRIu64 "\n\tMax cycle:    %" PRIu64 "\n\tTotal cycles: %" PRIu64
               "\n\tMean cycle:   %" PRIu64 "\n",
               counts->last_pass_us, counts->longest_pass_us, counts->passes,
               counts->all_passes_us / MAX(counts->passes, 1));
    buf_printf(out,
               "\nMain schedule statistics (microseconds):\n%s\tCycles per minute: %" PRIu64
               "\n\tLast queue length: %" PRIu64 "\n",
               cycles.data, counts->passes * 60 / (uint64_t)MAX(60, time(NULL) - counts->since), counts->pending);
    buf_printf(out,
               "\nBackfilling stats\n\tTotal backfilled jobs (since last slurm start): %" PRIu64
               "\n\tTotal backfilled jobs (since last stats cycle start): %" PRIu64 "\n",
               counts->backfilled, counts->backfilled);
    add_time(out, "\tLast cycle when: ", counts->last_pass_time);
    buf_printf(out, "%s\tLast depth cycle: %" PRIu64 "\n\tDepth Mean: %" PRIu64 "\n", cycles.data, counts->planned,
               counts->all_planned / MAX(counts->passes, 1));
}

/* A controller of an earlier release does not tell of them. */
static void add_holds(struct buf *out, const Statistics *counts)
{
    const Hold *longest = counts->longest_hold, *on_cpu = counts->longest_hold_on_cpu;
    if (longest && on_cpu)
        buf_printf(out,
                   "\nEvent loop statistics (microseconds)\n\tLongest hold: %" PRIu64 "\n\tLongest hold cause: %s\n"
                   "\tLongest hold on CPU: %" PRIu64 "\n\tLongest hold on CPU cause: %s\n",
                   longest->us, text_or(longest->cause, "none"), on_cpu->us, text_or(on_cpu->cause, "none"));
}

int sdiag_main(const char *const *words, size_t count)
{
    struct sdiag_options options = {0};
    struct error err;
    SCOPED(parser, parser);
    SCOPED(client, client);
    SCOPED(buf, text);
    parser = (struct parser){&syntax, &options};
    if (!parser_read(&parser, FROM_COMMAND_LINE, words, count) || !parser_refuse_operands(&parser))
        return say_complaint(&parser);
    if (options.clusters && !client_check_cluster(&client, options.clusters, &err))
        return say_call_failed("slurm_get_statistics", &err);
    const Message *answer =
        client_call(&client, MESSAGE(DIAGNOSE, diagnose, options.reset), MESSAGE__BODY_STATISTICS, &err);
    if (!answer)
        return say_call_failed("slurm_get_statistics", &err);
    const Statistics *counts = answer->statistics;
    if (options.reset) {
        print_line("Reset scheduling statistics");
        return 0;
    }
    add_jobs(&text, counts);
    add_passes(&text, counts);
    add_holds(&text, counts);
    add_calls(&text, false, counts->by_kind, counts->n_by_kind, &options);
    add_calls(&text, true, counts->by_user, counts->n_by_user, &options);
    print(&text);
    return 0;
}
