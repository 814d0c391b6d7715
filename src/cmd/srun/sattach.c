#include <unistd.h>

#include "cmd/common/commands.h"
#include "cmd/common/job_lookup.h"
#include "cmd/srun/srun_step.h"
#include "cmd/submit/submission.h"
#include "lib/base/hostlist.h"

struct sattach {
    struct job_options as_srun;
    bool layout;
};

#define OPTION(type, member) type, offsetof(struct sattach, member), NULL

// clang-format off
static const struct option_row rows[] = {
    {"error-filter", 0, "TASK", OPTION(OPTION_TEXT, as_srun.spec.error), "show only this task's errors"},
    {"input-filter", 0, "TASK", OPTION(OPTION_TEXT, as_srun.spec.input), "send your input only to this task"},
    {"label", 'l', NULL, OPTION(OPTION_FLAG, as_srun.label), "put the task's number before each line"},
    {"layout", 0, NULL, OPTION(OPTION_FLAG, layout), "only say which tasks are where"},
    {"output-filter", 0, "TASK", OPTION(OPTION_TEXT, as_srun.spec.output), "show only this task's output"},
    {"pty", 0, NULL, OPTION(OPTION_FLAG, as_srun.pty), "for a step that was started with --pty"},
    {"quiet", 'Q', NULL, OPTION_IGNORED}, {"verbose", 'v', NULL, OPTION_IGNORED},
};
// clang-format on

static const struct command_syntax syntax = {
    .name = "sattach",
    .operands = "JOB.STEP",
    .purpose = "Join a running step's input and output. To leave it does not end it.",
    .rows = rows,
    .count = COUNT(rows),
    .prefixes = "",
    .usage_status = 1,
};

static void print_layout(const Step *step)
{
    SCOPED(words, names);
    SCOPED(buf, text);
    step_node_names(step, &names);
    buf_printf(&text, "Job step layout:\n\t%u tasks, %zu nodes (", step->tasks, step->n_node_allocs);
    hostlist_fold(&text, names.items, names.count, FOLD_FOR_PROGRAMS);
    buf_puts(&text, ")\n\n");
    for (size_t i = 0; i < step->n_node_allocs; i++) {
        buf_printf(&text, "\tNode %zu (%s), %zu task(s):", i, step->node_allocs[i]->node,
                   step->node_allocs[i]->n_ranks);
        for (size_t j = 0; j < step->node_allocs[i]->n_ranks; j++)
            buf_printf(&text, " %u", step->node_allocs[i]->ranks[j]);
        buf_puts(&text, "\n");
    }
    print(&text);
}

/* As srun's own options, anything else would be taken for a file. */
static bool check_filter(const char *text, const Step *step, struct error *err)
{
    uint32_t rank;
    if (!*text || (parse_u32(text, &rank) && rank < step->tasks))
        return true;
    return FAIL(err, "the step has no task %s", text);
}

static bool attach(struct client *client, struct sattach *options, const char *text, struct step_result *result,
                   struct error *err)
{
    JobSpec *filters = &options->as_srun.spec;
    const JobRef *ref;
    if (!job_lookup_read_ref(&client->arena, text, &ref, err) || !ref->part_case)
        return FAIL_HINTED(err, "Failed to parse stepid from command line",
                           "write JOB.STEP, as `squeue -s` lists them");
    if (ref->step == STEP_BATCH)
        return FAIL(err, "Cannot be used with extern or batch steps");
    const JobInfo *info = job_lookup_find_own_running(client, ref, err);
    Step *step = info ? (Step *)job_lookup_running_step(info, ref->step) : NULL;
    if (info && !step)
        return FAIL_HINTED(err, "Could not get job step info: Invalid job id specified",
                           "`squeue -s` lists the steps that are running");
    if (!step || !check_filter(filters->output, step, err) || !check_filter(filters->error, step, err) ||
        !check_filter(filters->input, step, err))
        return false;
    if (options->layout) {
        print_layout(step);
        return true;
    }
    Allocation allocation = ALLOCATION__INIT;
    allocation.job = info->job;
    allocation.spec = info->spec;
    allocation.site = &(Site)SITE__INIT;
    struct step_part part = {.options = &options->as_srun, .allocation = &allocation, .step = step};
    filters->error = (char *)text_or(filters->error, "all");
    if (!isatty(STDIN_FILENO))
        options->as_srun.pty = false;
    channel_done(&client->channel);
    return step_run(client->state, &(struct step_parts){.items = &part, .count = 1, .tasks = step->tasks}, result, err);
}

int sattach_main(const char *const *words, size_t count)
{
    SCOPED(parser, parser);
    SCOPED(client, client);
    struct sattach options = {{JOB_SPEC__INIT}};
    struct step_result result = {0};
    struct error err;
    parser = (struct parser){&syntax, &options};
    if (!parser_read(&parser, FROM_COMMAND_LINE, words, count) ||
        (parser.operands.count != 1 && !parser_complain(&parser, COMPLAINT_ERROR, 1, "name one step, as JOB.STEP")))
        return say_complaint(&parser);
    if (!attach(&client, &options, parser.operands.items[0], &result, &err)) {
        say_error(NULL, &err);
        return exit_code_for_error(false);
    }
    return status_as_exit_code(result.status);
}
