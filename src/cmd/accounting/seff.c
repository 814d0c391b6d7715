#include "cmd/common/commands.h"
#include "cmd/common/filters.h"
#include "cmd/common/measure.h"
#include "lib/format/jobs/efficiency.h"

static const struct option_row rows[] = {{"debug", 'd', NULL, OPTION_IGNORED}};

static const struct command_syntax syntax = {
    .name = "seff",
    .operands = "JOB",
    .purpose = "Show how well a job used its CPUs, memory and GPUs.",
    .rows = rows,
    .count = COUNT(rows),
    .prefixes = "",
    .usage_status = 1,
};

/* A plain id means that one job, even where an array has the id too. */
static const JobInfo *choose(const struct job_listing *listing, const JobRef *ref)
{
    VEC_EACH (info, &listing->jobs)
        if (ref->n_tasks || ref->component_case || (*info)->job->id == ref->id)
            return *info;
    return NULL;
}

static int show(const char *job)
{
    SCOPED(client, client);
    SCOPED(job_listing, listing);
    SCOPED(buf, text);
    struct error err;
    Usage usage;
    JobFilter filter;
    ListHistory request = LIST_HISTORY__INIT;
    request.filter = &filter;
    request.steps = true;
    if (!filter_build(&client.arena, &(struct filter_options){job}, &filter, &err) ||
        !client_list(&client, MESSAGE(LIST_HISTORY, list_history, &request), &listing, &err))
        return say_error(NULL, &err);
    const JobInfo *info = filter.n_jobs ? choose(&listing, filter.jobs[0]) : NULL;
    if (!info) {
        say_bare("Job not found.");
        return 2;
    }
    if (job_is_active(info->job) && !job_measure_from_history(&client, info, MEASURE_PATIENT_MS, &err))
        return say_error("cannot measure a running job", &err);
    usage_of_job(&usage, info);
    format_efficiency(&text,
                      &(struct job_row){.view = &listing.view, .job = info->job, .spec = info->spec, .usage = &usage});
    print(&text);
    return 0;
}

int seff_main(const char *const *words, size_t count)
{
    SCOPED(parser, parser);
    parser = (struct parser){&syntax};
    if (!parser_read(&parser, FROM_COMMAND_LINE, words, count))
        return say_complaint(&parser);
    if (parser.operands.count == 1 && !strchr(parser.operands.items[0], ','))
        return show(parser.operands.items[0]);
    say("error: give one job id");
    return syntax.usage_status;
}
