#include "cmd/submit/verbose.h"

#include "cmd/common/commands.h"
#include "lib/base/hostlist.h"
#include "lib/base/ranges.h"

void verbose_options(const struct parser *parser)
{
    static const char rule[] = "-------------------- --------------------";
    const struct job_options *options = parser->record;
    const struct command_syntax *syntax = parser->syntax;
    if (!options->verbosity)
        return;
    say("defined options");
    say("%s", rule);
    for (const struct option_row *row = syntax->rows; row < syntax->rows + syntax->count; row++) {
        const char *value = parser_text_of(parser, row);
        if (value && streq(row->names, "verbose"))
            say("%-20s: %u", row->names, options->verbosity);
        else if (value)
            say("%-20.*s: %s", option_name_size(row), row->names, text_or(value, "set"));
    }
    say("%s", rule);
    say("end of defined options");
}

void verbose_submitted(const struct job_options *options, uint32_t job_id)
{
    if (options->verbosity)
        say("JobId=%u returned by the controller", job_id);
}

static void format_nodes(struct buf *out, const Job *job)
{
    SCOPED(words, names);
    job_node_names(job, &names);
    hostlist_fold(out, names.items, names.count, FOLD_FOR_PROGRAMS);
}

void say_nodes_are_ready(const Job *job)
{
    SCOPED(buf, nodes);
    format_nodes(&nodes, job);
    say("Nodes %s are ready for job", buf_text(&nodes));
}

void verbose_launch(const struct job_options *options, const Job *job, const Step *step)
{
    SCOPED(buf, nodes);
    SCOPED(buf, counts);
    SCOPED(numbers, cpus);
    if (!options->verbosity)
        return;
    format_nodes(&nodes, job);
    for (size_t i = 0; i < job->n_node_allocs; i++)
        VEC_PUSH(&cpus, (uint32_t)job->node_allocs[i]->n_cpus);
    ranges_format_repeats(&counts, cpus.items, cpus.count);
    say("jobid %u: nodes(%zu):`%s', cpu counts: %s%s", job->id, job->n_node_allocs, buf_text(&nodes), buf_text(&counts),
        cpus.count == 1 ? "(x1)" : "");
    for (size_t i = 0; i < step->n_node_allocs; i++) {
        const StepAlloc *part = step->node_allocs[i];
        SCOPED(buf, id);
        SCOPED(buf, ranks);
        step_format_id(&id, step->id);
        ranges_format(&ranks, part->ranks, part->n_ranks);
        say("launching StepId=%u.%s on host %s, %zu tasks: %s%s%s", job->id, buf_text(&id), part->node, part->n_ranks,
            part->n_ranks > 1 ? "[" : "", buf_text(&ranks), part->n_ranks > 1 ? "]" : "");
    }
}
