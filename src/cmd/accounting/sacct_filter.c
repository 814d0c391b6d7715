#include "cmd/accounting/sacct_filter.h"

#include "lib/format/jobs/accounting_fields.h"
#include "lib/model/features.h"
#include "lib/model/filter.h"

static bool read_span(const char *text, const char *option, struct span *span, struct error *err)
{
    SCOPED(arena, arena);
    *span = (struct span){0, UINT64_MAX};
    if (!text)
        return true;
    const char *dash = strchrnul(text, '-');
    if (parse_count(arena_copy(&arena, text, (size_t)(dash - text)), &span->least) &&
        parse_count(*dash ? dash + 1 : text, &span->most)) {
        span->most = span->most ? span->most : UINT64_MAX;
        return true;
    }
    return FAIL(err, "Invalid --%s specification: %s", option, text);
}

bool sacct_filter_build(const struct sacct_filter_options *options, struct sacct_filter *sacct_filter,
                        struct error *err)
{
    uint32_t least = 0;
    uint32_t most = UNLIMITED;
    const char *longest = options->longest && options->shortest ? options->longest : options->shortest;
    if ((options->shortest && !parse_minutes(options->shortest, &least)) || (longest && !parse_minutes(longest, &most)))
        return FAIL(err, "Invalid time limit specification");
    if (options->flags &&
        !list_has_ignoring_case("SchedMain,SchedBackfill,SchedSubmit,StartReceived", options->flags) &&
        !strchr(options->flags, ','))
        return FAIL(err, "Invalid job flag %s", options->flags);
    *sacct_filter = (struct sacct_filter){.options = options, .minutes = {least, most}};
    if (!read_span(options->cpus, "ncpus", &sacct_filter->cpus, err))
        return false;
    return read_span(options->nodes, "nnodes", &sacct_filter->nodes, err);
}

static bool is_within(struct span span, uint64_t number)
{
    return number >= span.least && number <= span.most;
}

static bool asks_for_all(const char *features, const char *constraint)
{
    SCOPED(arena, arena);
    SCOPED(words, wanted);
    SCOPED(constraint, asked);
    struct error unused;
    text_split(&arena, features, ",", &wanted);
    size_t found = 0;
    if (wanted.count && constraint_parse(constraint, &asked, &unused))
        VEC_EACH (name, &asked.names)
            found += list_has(features, *name);
    return found >= wanted.count;
}

static bool has_any_flag(const Job *job, const JobSpec *spec, const char *flags)
{
    if (!job->start_time)
        return false;
    return list_has_ignoring_case(flags, job_start_flag(job, spec)) || list_has_ignoring_case(flags, "StartReceived");
}

bool sacct_filter_passes(const struct sacct_filter *sacct_filter, const Job *job, const JobSpec *spec)
{
    const struct sacct_filter_options *options = sacct_filter->options;
    struct totals totals = job->n_node_allocs ? job_totals(job) : (struct totals){0};
    SCOPED(buf, association);
    buf_number(&association, job->association);
    if (options->associations && !list_has(options->associations, association.data))
        return false;
    if (options->flags && !has_any_flag(job, spec, options->flags))
        return false;
    if (!is_within(sacct_filter->cpus, totals.cpus) || !is_within(sacct_filter->nodes, totals.nodes))
        return false;
    if (!is_within(sacct_filter->minutes, job->time_limit_min))
        return false;
    if (options->reasons && !list_has_ignoring_case(options->reasons, job_recorded_reason(job)))
        return false;
    return asks_for_all(text_or(options->constraints, ""), spec->constraint);
}

bool sacct_step_passes(const ListHistory *request, const Step *step)
{
    if ((step->end_time && step->end_time < request->since) || (request->until && step->start_time > request->until))
        return false;
    return filter_has_node_of_step(request->filter, step);
}
