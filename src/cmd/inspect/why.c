/* berth why. */
#include <unistd.h>

#include "cmd/common/commands.h"
#include "cmd/common/job_lookup.h"
#include "cmd/common/measure.h"
#include "cmd/inspect/beside_slurm.h"
#include "lib/base/dates.h"
#include "lib/explain/explain.h"
#include "lib/format/explanation.h"

enum { MEASURE_WAIT_MS = 3000 };

struct why_options {
    bool json, slurm;
    const char *from;
};

static const struct option_row rows[] = {
    {"from", 0, "FOLDER", OPTION_TEXT, offsetof(struct why_options, from), NULL,
     "as --slurm, from saved output of scontrol"},
    {"json", 0, NULL, OPTION_FLAG, offsetof(struct why_options, json), NULL, "write JSON"},
    {"slurm", 0, NULL, OPTION_FLAG, offsetof(struct why_options, slurm), NULL, "ask a cluster that Slurm runs"},
};

static const struct command_syntax syntax = {
    .name = "berth why",
    .operands = "[JOB]",
    .purpose = "Say why a job waits, runs where it does, or ended. By default it is your latest.",
    .rows = rows,
    .count = COUNT(rows),
    .prefixes = "",
    .usage_status = 2,
};

/* Only the job's nodes know, and they tell only its owner and root. */
static void add_own_gpu_use(struct client *client, Explanation *explanation)
{
    struct error err;
    JobRef ref = JOB_REF__INIT;
    ref.id = explanation->job_id;
    ref.whole_het = CHOICE__NO;
    const JobInfo *info = explanation->shares_gpus ? job_lookup_find(client, &ref, &err) : NULL;
    if (!info || info->job->id != ref.id || !job_is_active(info->job) || (geteuid() && geteuid() != info->spec->uid))
        return;
    if (job_measure_from_history(client, info, MEASURE_WAIT_MS, &err))
        explain_own_gpu_use(info->job, explanation);
    else
        RECORD_APPEND(explanation, unknowns,
                      xstrdup(arena_printf(&client->arena, "what it uses of its GPU: %s", err.text)));
}

int why_main(const char *const *words, size_t count)
{
    struct why_options options = {0};
    struct error err;
    const JobRef *ref;
    SCOPED(parser, parser);
    SCOPED(client, client);
    SCOPED(slurm_view, view);
    SCOPED(buf, text);
    parser = (struct parser){&syntax, &options};
    if (!parser_read(&parser, FROM_COMMAND_LINE, words, count) || !parser_limit_operands(&parser, 1))
        return say_complaint(&parser);
    if (!job_lookup_read_ref(&parser.arena, parser.operands.count ? parser.operands.items[0] : NULL, &ref, &err))
        return say_error(NULL, &err);
    Explanation *explanation;
    if (!options.slurm && !options.from)
        explanation = job_lookup_explain(&client, ref, false, &err);
    else if (slurm_fetch(options.from, &view, &err))
        explanation = slurm_explain(&view, ref, geteuid(), clock_wall_ms() / 1000, &err);
    else
        explanation = NULL;
    if (!explanation)
        return say_error(NULL, &err);
    add_own_gpu_use(&client, explanation);
    if (options.json)
        format_explanation_json(&text, explanation);
    else
        format_explanation(&text, explanation, output_has_colour());
    record_free(explanation);
    print(&text);
    return 0;
}
