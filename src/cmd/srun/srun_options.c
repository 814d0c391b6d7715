#include "cmd/srun/srun_options.h"

#include <unistd.h>

#include "cmd/submit/cli_filter.h"
#include "lib/base/ranges.h"
#include "lib/launch/het_variables.h"

static bool is_inside_job(void)
{
    return *text_or(getenv("SLURM_JOB_ID"), text_or(getenv("SLURM_JOBID"), ""));
}

static bool check_enclosing_job(struct parser *parser)
{
    const struct job_options *options = parser->record;
    uint32_t job_id, nodes;
    if (!parse_u32(text_or(getenv("SLURM_JOB_ID"), ""), &job_id) || job_id != options->job_id)
        return true;
    if (!parse_u32(text_or(getenv("SLURM_JOB_NUM_NODES"), ""), &nodes) || options->spec.min_nodes <= nodes)
        return true;
    return parser_complain(parser, COMPLAINT_ERROR, 1, "Only allocated %u nodes asked for %u", nodes,
                           options->spec.min_nodes);
}

static bool check_relative(struct parser *parser)
{
    const struct job_options *options = parser->record;
    if (parser_given(parser, "relative") == NOT_GIVEN)
        return true;
    if (!options->job_id)
        return parser_complain(parser, COMPLAINT_FATAL, 1, "--relative option invalid for job allocation request");
    if (*options->spec.nodelist || *options->spec.exclude)
        return parser_complain(parser, COMPLAINT_ERROR, 1,
                               "-r,--relative not allowed with -w,--nodelist or -x,--exclude.");
    return true;
}

/* --jobid is for the whole step, in whichever part it is given. */
static bool read_words(struct component *component, const char *job_id)
{
    struct parser *parser = &component->parser;
    if (!parser_read(parser, FROM_COMMAND_LINE, component->words, component->word_count))
        return false;
    if (!job_id || parser_given(parser, "jobid") == FROM_COMMAND_LINE)
        return true;
    return parser_apply(parser, &(struct option_use){parser_find_row(parser, "jobid"), job_id, FROM_COMMAND_LINE});
}

static bool read_options(struct components *components, size_t index, const char *job_id)
{
    struct component *component = components->items[index];
    struct parser *parser = &component->parser;
    struct job_options *options = parser->record;
    bool inside = is_inside_job();
    if (!components_start(components, index) || !parser_read_environment(parser, inside ? STEP_VARIABLES : NULL) ||
        !job_options_reconcile(parser))
        return false;
    uint32_t enclosing = options->job_id;
    if (!read_words(component, job_id))
        return false;
    if (inside && options->job_id != enclosing) { /* the variables are about another job */
        parser_done(parser);
        job_options_begin(parser, &srun_syntax, options);
        if (!components_start(components, index) || !read_words(component, job_id))
            return false;
    }
    if (inside)
        job_options_inherit(parser);
    if (!job_options_reconcile(parser) || !filter_options(parser))
        return false;
    if (site_hooks()->exclusive_allocation)
        options->is_only_job_exclusive = true;
    if (options->interactive)
        options->spec.ntasks = options->spec.min_nodes = options->spec.max_nodes = 1;
    return check_relative(parser) && job_options_finish(parser) && check_enclosing_job(parser);
}

/* The options are read from the process's environment, so the group's own stands in for that meanwhile. */
static bool read_in_group(struct components *components, size_t index, const char *job_id)
{
    if (!getenv("SLURM_HET_SIZE") || !is_inside_job())
        return read_options(components, index, job_id);
    SCOPED(env, env);
    char **own = environ;
    for (char **variable = own; *variable; variable++)
        VEC_PUSH(&env.entries, *variable);
    het_variables_select(&env, components->items[index]->group);
    environ = env_array(&env);
    bool ok = read_options(components, index, job_id);
    environ = own;
    return ok;
}

/* The first look at a part, which finds the groups that it is for. A part that cannot be read is refused later. */
static void add_groups(struct components *components, struct component *part, uint32_t place, const char **job_id)
{
    SCOPED(numbers, groups);
    parser_read(&part->parser, FROM_COMMAND_LINE, part->words, part->word_count);
    if (!part->options.het_groups || !ranges_parse(part->options.het_groups, MAX_COMPONENTS - 1, &groups)) {
        groups.count = 0;
        VEC_PUSH(&groups, place);
    }
    if (!*job_id)
        *job_id = parser_text_of(&part->parser, parser_find_row(&part->parser, "jobid"));
    VEC_EACH (group, &groups) {
        components_add(components, &srun_syntax);
        struct component *component = components_last(components);
        component->words = part->words;
        component->word_count = part->word_count;
        component->group = *group;
    }
}

static bool check_group(const struct components *components, size_t index)
{
    SCOPED(numbers, groups);
    struct component *component = components->items[index];
    struct parser *parser = &component->parser;
    const struct job_options *options = &component->options;
    if (options->het_groups && !ranges_parse(options->het_groups, MAX_COMPONENTS - 1, &groups))
        return parser_complain(parser, COMPLAINT_ERROR, 1, "Invalid --het-group value: %s", options->het_groups);
    if (options->het_groups && !options->job_id)
        return parser_complain(parser, COMPLAINT_ERROR, 1,
                               "--het-group expected to be used within an HetJob allocation");
    if (options->multi_prog && components->count > 1)
        return parser_complain(parser, COMPLAINT_FATAL, 1,
                               "--multi-prog option not supported with multiple het groups");
    if (options->multi_prog && options->bcast)
        return parser_complain(parser, COMPLAINT_ERROR, 1, "--bcast cannot be used with --multi-prog");
    if (options->job_id != components->items[0]->options.job_id)
        return parser_complain(parser, COMPLAINT_ERROR, 1, "The components of a step must all be in one job");
    for (size_t i = 0; i < index; i++)
        if (components->items[i]->group == component->group)
            return parser_complain(parser, COMPLAINT_FATAL, 1, "Duplicate het groups in single srun not supported");
    return true;
}

/* A part that has no command runs that of the next. */
static bool share_commands(struct components *components)
{
    struct component *last = components_last(components);
    const struct words *next = &last->parser.operands;
    bool lists_mpi = last->options.mpi && strcaseeq(last->options.mpi, "list");
    if (!next->count && !last->options.test_only && !lists_mpi)
        return parser_complain(&last->parser, COMPLAINT_FATAL, 1, "No command given to execute.");
    for (size_t i = components->count - 1; i--;) {
        struct words *own = &components->items[i]->parser.operands;
        if (!own->count)
            VEC_EACH (word, next)
                VEC_PUSH(own, *word);
        next = own;
    }
    return true;
}

/* These are about srun itself, which takes such options from the last part. They count in any. */
static void gather_signal_options(const struct components *components)
{
    struct job_options *last = &components_last(components)->options;
    VEC_EACH (component, components) {
        last->ignored_signals |= (*component)->options.ignored_signals;
        last->pass_interrupt |= (*component)->options.pass_interrupt;
        last->quit_on_interrupt |= (*component)->options.quit_on_interrupt;
    }
}

static int compare_groups(const void *a, const void *b)
{
    return COMPARE((*(struct component *const *)a)->group, (*(struct component *const *)b)->group);
}

const struct parser *srun_options_read(struct components *components, const char *const *words, size_t count)
{
    SCOPED(components, parts);
    const char *job_id = NULL;
    components_split(&parts, &srun_syntax, words, count);
    for (size_t i = 0; i < parts.count; i++)
        add_groups(components, parts.items[i], (uint32_t)i, &job_id);
    for (size_t i = 0; i < components->count; i++)
        if (!read_in_group(components, i, job_id) || !check_group(components, i))
            return &components->items[i]->parser;
    if (!share_commands(components))
        return &components_last(components)->parser;
    VEC_SORT(components, compare_groups);
    gather_signal_options(components);
    return NULL;
}
