/* sstat: what running steps have used so far, as their supervisors measure it. */
#include "cmd/common/commands.h"
#include "cmd/common/filters.h"
#include "cmd/common/measure.h"
#include "cmd/common/report.h"
#include "lib/format/jobs/accounting_fields.h"

#define DEFAULT_FIELDS                                                                                                 \
    "JobID,MaxVMSize,MaxVMSizeNode,MaxVMSizeTask,AveVMSize,MaxRSS,MaxRSSNode,MaxRSSTask,AveRSS,MaxPages,MaxPagesNode," \
    "MaxPagesTask,AvePages,MinCPU,MinCPUNode,MinCPUTask,AveCPU,NTasks,AveCPUFreq,ReqCPUFreqMin,ReqCPUFreqMax,"         \
    "ReqCPUFreqGov,ConsumedEnergy,MaxDiskRead,MaxDiskReadNode,MaxDiskReadTask,AveDiskRead,MaxDiskWrite,"               \
    "MaxDiskWriteNode,MaxDiskWriteTask,AveDiskWrite,TRESUsageInAve,TRESUsageInMax,TRESUsageInMaxNode,"                 \
    "TRESUsageInMaxTask,TRESUsageInMin,TRESUsageInMinNode,TRESUsageInMinTask,TRESUsageInTot,TRESUsageOutAve,"          \
    "TRESUsageOutMax,TRESUsageOutMaxNode,TRESUsageOutMaxTask,TRESUsageOutMin,TRESUsageOutMinNode,"                     \
    "TRESUsageOutMinTask,TRESUsageOutTot"

struct sstat_options {
    struct filter_options filter;
    struct report_options report;
    const char *format;
    bool all_steps, no_convert, list_fields;
};

#define FLAG(member) NULL, OPTION_FLAG, offsetof(struct sstat_options, member), NULL
#define LIST(value, member) value, OPTION_LIST, offsetof(struct sstat_options, member), NULL

static const struct option_row rows[] = {
    {"allsteps", 'a', FLAG(all_steps), "every running step of a job, and its script"},
    {"format,fields", 'o', LIST("FIELDS", format), "such as JobID,MaxRSS,TRESUsageInTot%60"},
    {"helpformat", 'e', FLAG(list_fields), "list the fields"},
    {"jobs", 'j', LIST("IDS", filter.jobs), "jobs or steps; a job stands for its lowest step, or else its script"},
    {"noconvert", 0, FLAG(no_convert), "show sizes in the units they are kept in"},
    {"noheader", 'n', FLAG(report.no_header), "leave out the titles"},
    {"parsable", 'p', FLAG(report.parsable), "end each field with |"},
    {"parsable2", 'P', FLAG(report.parsable2), "put | between fields"},
    {"pidformat", 'i', NULL, OPTION_UNSUPPORTED},
    {"verbose", 'v', NULL, OPTION_IGNORED},
};

static const struct command_syntax syntax = {
    .name = "sstat",
    .operands = "[IDS]",
    .purpose = "Show what running steps have used so far.",
    .rows = rows,
    .count = COUNT(rows),
    .prefixes = "SSTAT",
    .usage_status = 1,
};

static bool names_a_step(const JobFilter *filter, const Job *job)
{
    return !filter_wants_step(filter, job, NULL);
}

static int by_step(const void *a, const void *b)
{
    return COMPARE(((const struct job_row *)a)->step->id, ((const struct job_row *)b)->step->id);
}

/* The script has the highest id, and is listed first. */
static void add_steps(struct job_rows *list, const struct job_view *view, const JobInfo *info, const JobFilter *filter,
                      bool all, struct arena *arena)
{
    SCOPED(job_rows, own);
    filter_add_step_rows(&own, view, info, filter, BATCH_STEP_FIRST, arena);
    if (!all && !names_a_step(filter, info->job)) {
        VEC_SORT(&own, by_step);
        own.count = MIN(own.count, 1);
    }
    VEC_EACH (each, &own)
        VEC_PUSH(list, *each);
}

static int show(const struct sstat_options *options)
{
    SCOPED(client, client);
    SCOPED(columns, columns);
    SCOPED(job_listing, listing);
    SCOPED(job_rows, list);
    struct error err;
    JobFilter filter;
    ListJobs request = LIST_JOBS__INIT;
    request.filter = &filter;
    request.steps = true;
    if (!filter_build(&client.arena, &options->filter, &filter, &err) ||
        !report_columns(&options->report, &accounting_fields, text_or(options->format, DEFAULT_FIELDS), &columns,
                        &err) ||
        !client_list(&client, MESSAGE(LIST_JOBS, list_jobs, &request), &listing, &err))
        return say_error(NULL, &err);
    int status = 0;
    listing.view.raw_sizes = options->no_convert;
    VEC_EACH (info, &listing.jobs) {
        if (!job_is_active((*info)->job))
            continue;
        if (job_measure(&client, *info, &err))
            add_steps(&list, &listing.view, *info, &filter, options->all_steps, &client.arena);
        else
            status = say_error(NULL, &err);
        (*info)->job->het_id = 0; /* as in squeue, a step that runs goes by its component's own id */
    }
    report_print(&options->report, &columns, &list);
    if (!list.count && !status)
        say("error: no steps running for job %s", options->filter.jobs);
    return status;
}

int sstat_main(const char *const *words, size_t count)
{
    struct sstat_options options = {0};
    SCOPED(parser, parser);
    parser = (struct parser){&syntax, &options};
    if (!parser_read(&parser, FROM_COMMAND_LINE, words, count))
        return say_complaint(&parser);
    if (options.list_fields)
        return report_list_fields(&accounting_fields, 19);
    filter_add_operands(&parser.arena, &options.filter, &parser.operands);
    if (options.filter.jobs)
        return show(&options);
    say("error: You didn't give me any jobs to stat.");
    return 1;
}
