#include "lib/options/job_options.h"

#include <errno.h>
#include <inttypes.h>

#include "lib/base/hostlist.h"
#include "lib/base/map.h"
#include "lib/base/textfile.h"
#include "lib/model/gpu_parts.h"
#include "lib/model/gres.h"
#include "lib/model/request.h"
#include "lib/options/container_options.h"
#include "lib/options/job_sizes.h"

enum { LARGEST_NODE_FILE = 16 << 20 };

static void clear(struct job_options *options, const struct command_syntax *syntax)
{
    *options = (struct job_options){.spec = JOB_SPEC__INIT, .container = CONTAINER__INIT};
    if (syntax->command == SBATCH)
        options->spec.kind = JOB_KIND__BATCH;
    else if (syntax->command == SRUN)
        options->spec.kind = JOB_KIND__SRUN;
    else
        options->spec.kind = JOB_KIND__SALLOC;
}

void job_options_begin(struct parser *parser, const struct command_syntax *syntax, struct job_options *options)
{
    *parser = (struct parser){.syntax = syntax, .record = options};
    clear(options, syntax);
}

static bool given_now(const struct parser *parser, const char *name)
{
    return parser_given(parser, name) == parser->source;
}

/* Sorts the entries of --gres into those for GPUs, as --gpus-per-node would have them, and the others. */
static void split_gres(struct arena *arena, const char *gres, struct buf *gpus, struct buf *others)
{
    SCOPED(words, entries);
    text_split(arena, gres, ",", &entries);
    VEC_EACH (entry, &entries) {
        SCOPED(gres_list, list);
        if (gres_parse(arena, *entry, NULL, &list) && list.count == 1 && strcaseeq(list.items->name, "gpu")) {
            buf_separate(gpus, ",");
            buf_printf(gpus, "%s%s%" PRIu64, list.items->type, *list.items->type ? ":" : "", list.items->count);
        } else {
            buf_separate(others, ",");
            buf_puts(others, *entry);
        }
    }
}

/* --gres=gpu and --gpus-per-node say the same thing. A later source replaces an earlier one; in one, they must agree.
 */
static bool reconcile_gpus_per_node(struct parser *parser, JobSpec *spec)
{
    SCOPED(buf, gpus);
    SCOPED(buf, others);
    split_gres(&parser->arena, spec->gres, &gpus, &others);
    if (!gpus.size || !*spec->gpus_per_node)
        return true;
    enum option_source of_gres = parser_given(parser, "gres");
    enum option_source of_per_node = parser_given(parser, "gpus-per-node");
    if (of_gres > of_per_node) {
        spec->gpus_per_node = "";
        return true;
    }
    if (of_gres < of_per_node) {
        spec->gres = arena_strdup(&parser->arena, buf_text(&others));
        return true;
    }
    bool both_typed = strchr(gpus.data, ':') && strchr(spec->gpus_per_node, ':');
    if (gres_count_gpus(gpus.data, "gpu") != gres_count_gpus(spec->gpus_per_node, "gpu") ||
        (both_typed && !strcaseeq(gpus.data, spec->gpus_per_node)))
        return parser_complain(parser, COMPLAINT_FATAL, 1, "--gpus-per-node and --gres=gpu are mutually exclusive.");
    if (strchr(gpus.data, ':'))
        spec->gpus_per_node = arena_strdup(&parser->arena, gpus.data);
    return true;
}

static bool refuse_memory_options(struct parser *parser)
{
    parser_complain(parser, COMPLAINT_FATAL, 1, "--mem, --mem-per-cpu, and --mem-per-gpu are mutually exclusive.");
    if (given_now(parser, "mem-per-gpu"))
        error_hint(&parser->err, MEM_PER_GPU_ADVICE);
    return false;
}

bool job_options_reconcile(struct parser *parser)
{
    JobSpec *spec = &((struct job_options *)parser->record)->spec;
    bool tres = given_now(parser, "tres-per-task");
    bool per_task = spec->cpus_per_task && (tres || given_now(parser, "cpus-per-task"));
    bool per_gpu = given_now(parser, "cpus-per-gpu");
    bool gpus_per_task = *spec->gpus_per_task && (tres || given_now(parser, "gpus-per-task"));
    bool tasks_per_gpu = given_now(parser, "ntasks-per-gpu");
    if (given_now(parser, "mem") + given_now(parser, "mem-per-cpu") + given_now(parser, "mem-per-gpu") > 1)
        return refuse_memory_options(parser);
    if (per_task && per_gpu)
        return parser_complain(parser, COMPLAINT_FATAL, 1,
                               "--cpus-per-task, --tres-per-task=cpu:#, and --cpus-per-gpu are mutually exclusive");
    if (gpus_per_task && tasks_per_gpu)
        return parser_complain(parser, COMPLAINT_FATAL, 1,
                               "--gpus-per-task is mutually exclusive with --ntasks-per-gpu and SLURM_NTASKS_PER_GPU");
    if (given_now(parser, "core-spec") && given_now(parser, "thread-spec"))
        return parser_complain(parser, COMPLAINT_FATAL, 1,
                               "-S/--core-spec and --thread-spec options are mutually exclusive");
    bool exclusive = given_now(parser, "exclusive");
    bool shared = given_now(parser, "oversubscribe");
    if (exclusive && shared)
        return parser_complain(parser, COMPLAINT_ERROR, 1,
                               "--exclusive and --oversubscribe options are mutually exclusive");
    /* What this source gave replaces its rival from an earlier one. */
    if (shared)
        spec->exclusive = false;
    if (exclusive)
        spec->oversubscribe = false;
    if (per_gpu)
        spec->cpus_per_task = 0;
    if (per_task)
        spec->cpus_per_gpu = 0;
    if (gpus_per_task)
        spec->ntasks_per_gpu = 0;
    if (tasks_per_gpu)
        spec->gpus_per_task = "";
    return reconcile_gpus_per_node(parser, spec);
}

bool job_options_read_invocation(struct parser *parser, const char *const *words, size_t count)
{
    if (!parser_read_environment(parser, NULL) || !job_options_reconcile(parser))
        return false;
    return parser_read(parser, FROM_COMMAND_LINE, words, count) && job_options_reconcile(parser);
}

void job_options_inherit(struct parser *parser)
{
    JobSpec *spec = &((struct job_options *)parser->record)->spec;
    bool tasks = given_now(parser, "ntasks");
    bool per_node = given_now(parser, "ntasks-per-node");
    bool nodes = given_now(parser, "nodes");
    bool picks = given_now(parser, "nodelist") || given_now(parser, "exclude") || given_now(parser, "relative") ||
                 given_now(parser, "constraint") || given_now(parser, "nodefile") ||
                 gpu_fraction_is_named(spec->gpus); /* which is on one node */
    uint32_t job_nodes = 0;
    ((struct job_options *)parser->record)->inherits = true;
    parse_u32(text_or(getenv("SLURM_JOB_NUM_NODES"), ""), &job_nodes);
    bool chooses_other_nodes = nodes ? spec->min_nodes != job_nodes : picks;
    bool fewer_nodes = job_nodes > 1 && chooses_other_nodes;
    /* Tasks that are counted by the job's nodes keep those nodes, even if the step has too few GPUs for each. */
    bool is_tied_to_gpus = given_now(parser, "gpus-per-task") || given_now(parser, "ntasks-per-gpu");
    bool gpus_pick_nodes = given_now(parser, "gpus") && (is_tied_to_gpus || (!spec->ntasks && !spec->ntasks_per_node));
    if (!nodes && (tasks || picks || gpus_pick_nodes))
        spec->min_nodes = spec->max_nodes = 0;
    if (!tasks && (per_node || fewer_nodes || given_now(parser, "ntasks-per-gpu")))
        spec->ntasks = 0;
    if (!per_node && (tasks || (job_nodes == 1 && spec->ntasks > spec->ntasks_per_node)))
        spec->ntasks_per_node = 0;
    if (spec->distribution == DISTRIBUTION__ARBITRARY && !given_now(parser, "distribution") && !picks &&
        !getenv("SLURM_HOSTFILE"))
        spec->distribution = DISTRIBUTION__BLOCK;
}

static bool replay_source(struct parser *parser, const struct option_journal *journal, enum option_source source,
                          bool inherits)
{
    VEC_EACH (use, journal)
        if (use->source == source && !parser_apply(parser, use))
            return false;
    parser->source = source;
    if (inherits && source == FROM_COMMAND_LINE)
        job_options_inherit(parser);
    return job_options_reconcile(parser);
}

bool job_options_replay(struct parser *parser)
{
    struct job_options *options = parser->record;
    bool inherits = options->inherits;
    struct option_journal journal = parser->journal;
    parser->journal = (struct option_journal){0};
    memset(parser->given, 0, sizeof(parser->given));
    clear(options, parser->syntax);

    bool ok = true;
    for (enum option_source source = FROM_SITE_DEFAULTS; ok && source <= FROM_SITE_FILTER; source++)
        ok = replay_source(parser, &journal, source, inherits);
    VEC_FREE(&journal);
    return ok;
}

/* The length of one name, in which a separator between brackets does not count. */
static size_t measure_name(const char *text)
{
    bool in_brackets = false;
    size_t size = 0;
    for (; text[size] && (in_brackets || !strchr(",* \t", text[size])); size++) {
        if (text[size] == '[')
            in_brackets = true;
        else if (text[size] == ']')
            in_brackets = false;
    }
    return size;
}

/* Adds a list of names in which "name*3" repeats one. */
static void add_repeated(struct buf *names, const char *list)
{
    const char *at = list + strspn(list, ", \t");
    while (*at && names->size < LARGEST_NODE_FILE) {
        const char *name = at;
        size_t size = measure_name(name);
        at += size;
        uint64_t times = 1;
        if (scan_byte(&at, '*'))
            scan_number(&at, HOSTLIST_MAX_NAMES, &times);
        for (uint64_t i = 0; size && i < times; i++) {
            buf_separate(names, ",");
            buf_add(names, name, size);
        }
        at += strspn(at, ", \t");
    }
}

/* `*list` is the path of a file of names if `is_file`. */
static bool read_node_list(struct parser *parser, bool is_file, char **list)
{
    SCOPED(buf, text);
    SCOPED(buf, names);
    SCOPED(words, lines);
    const char *path = *list;
    if (is_file && !textfile_read(path, LARGEST_NODE_FILE, &text))
        return parser_complain(parser, COMPLAINT_ERROR, 1, "Unable to read node file %s: %s", path, strerror(errno));
    text_split(&parser->arena, is_file ? buf_text(&text) : *list, "\n", &lines);
    VEC_EACH (line, &lines)
        add_repeated(&names, arena_copy(&parser->arena, *line, strcspn(*line, "#")));
    *list = arena_strdup(&parser->arena, buf_text(&names));
    if (names.size || !is_file)
        return true;
    return parser_complain(parser, COMPLAINT_ERROR, 1, "The node file %s names no nodes", path);
}

static bool read_node_files(struct parser *parser, struct job_options *options)
{
    JobSpec *spec = &options->spec;
    if (options->node_file)
        spec->nodelist = (char *)options->node_file;
    return read_node_list(parser, options->node_file || strchr(spec->nodelist, '/'), &spec->nodelist) &&
           read_node_list(parser, strchr(spec->exclude, '/'), &spec->exclude);
}

/* SLURM_HOSTFILE names the node of each task, whatever --distribution says, unless the options name nodes. */
static bool read_host_file(struct parser *parser, struct job_options *options)
{
    SCOPED(words, names);
    SCOPED(map, distinct);
    SCOPED(buf, list);
    JobSpec *spec = &options->spec;
    char *text = getenv("SLURM_HOSTFILE");
    if (!text || !*text || *spec->nodelist || options->interactive)
        return true;
    if (!read_node_list(parser, true, &text))
        return false;
    if (!hostlist_expand(&parser->arena, text, &names, &parser->err))
        return parser_complain(parser, COMPLAINT_ERROR, 1, "Failure getting NodeNames from hostfile");
    if (spec->ntasks > names.count && parser_given(parser, "ntasks") != FROM_ENVIRONMENT)
        return parser_complain(parser, COMPLAINT_ERROR, 1, "Too few NodeNames in Slurm Hostfile");
    if (spec->ntasks)
        names.count = MIN(names.count, spec->ntasks);
    VEC_EACH (name, &names)
        map_put_text(&distinct, *name, options);
    if (parser_given(parser, "nodes") == FROM_ENVIRONMENT)
        spec->min_nodes = spec->max_nodes = 0;
    if (spec->min_nodes && (distinct.count < spec->min_nodes || distinct.count > spec->max_nodes))
        return parser_complain(parser, COMPLAINT_ERROR, 1, "--nodes is incompatible with --distribution=arbitrary");
    text_join(&list, names.items, names.count, ",");
    spec->nodelist = arena_strdup(&parser->arena, buf_text(&list));
    spec->distribution = DISTRIBUTION__ARBITRARY;
    return true;
}

/* The step is for a launcher's daemons, which hand out the job's resources themselves. */
static void drop_resources(const struct parser *parser, JobSpec *spec)
{
    if (parser_given(parser, "ntasks") == FROM_ENVIRONMENT)
        spec->ntasks = 0;
    spec->ntasks_per_node = spec->ntasks_per_socket = spec->ntasks_per_core = spec->ntasks_per_gpu = 0;
    spec->cpus_per_task = spec->cpus_per_gpu = 0;
    spec->mem_basis = MEMORY_BASIS__UNSET;
    spec->mem_mb = spec->gpu_mem_mb = 0;
    spec->gres = spec->gres_per_task = spec->gpus = spec->gpus_per_node = spec->gpus_per_task = "";
}

/* Of more nodes than tasks, as many are used as there are tasks. */
static void count_listed_nodes(struct parser *parser, JobSpec *spec)
{
    SCOPED(words, names);
    if (spec->ntasks && !spec->min_nodes && hostlist_expand(&parser->arena, spec->nodelist, &names, &parser->err) &&
        names.count > spec->ntasks)
        spec->min_nodes = spec->max_nodes = spec->ntasks;
}

/* The list has an entry for each task. */
static bool count_arbitrary_tasks(struct parser *parser, JobSpec *spec)
{
    SCOPED(words, names);
    if (!hostlist_expand(&parser->arena, spec->nodelist, &names, &parser->err) || !names.count)
        return parser_complain(parser, COMPLAINT_ERROR, 1,
                               "--distribution=arbitrary needs a list of nodes, in --nodelist or SLURM_HOSTFILE");
    if (!spec->ntasks || parser_given(parser, "ntasks") == FROM_ENVIRONMENT)
        spec->ntasks = (uint32_t)names.count;
    return true;
}

/* A hint gives way to the options that say the same things outright, unless they come only from the environment. */
static void apply_hint(struct parser *parser, struct job_options *options)
{
    if (!options->hint)
        return;
    enum option_source rival = parser_given(parser, "threads-per-core");
    rival = MAX(rival, parser_given(parser, "extra-node-info"));
    rival = MAX(rival, parser_given(parser, "ntasks-per-core"));
    bool hint_is_inherited = parser_given(parser, "hint") == FROM_ENVIRONMENT;
    if (rival != NOT_GIVEN && hint_is_inherited)
        return;
    if (rival != NOT_GIVEN && rival != FROM_ENVIRONMENT) {
        options->warning = "--hint is ignored, since --ntasks-per-core, --threads-per-core or -B is given";
        return;
    }

    JobSpec *spec = &options->spec;
    spec->hint = (char *)options->hint;
    spec->multithread = list_has_ignoring_case(options->hint, "multithread");
    spec->threads_per_core = spec->multithread ? 0 : 1;
    if (list_has_ignoring_case(options->hint, "memory_bound") && !spec->socket_turns)
        spec->socket_turns = TURNS__CYCLIC_TURNS;
}

static bool check_gpu_options(struct parser *parser, const struct job_options *options)
{
    const JobSpec *spec = &options->spec;
    if (*spec->gpus_per_socket && !spec->sockets_per_node)
        return parser_complain(parser, COMPLAINT_ERROR, 1,
                               "--gpus-per-socket option requires --sockets-per-node specification");
    uint64_t per_socket = gres_count_gpus(spec->gpus_per_socket, "gpu");
    uint64_t per_node = MAX(gres_count_gpus(spec->gres, NULL), gres_count_gpus(spec->gpus_per_node, "gpu"));
    if (per_socket && per_node && per_node != per_socket * spec->sockets_per_node)
        return parser_complain(parser, COMPLAINT_ERROR, 1,
                               "Failed to validate job spec. Based on --gres=gpu/--gpus-per-node and --gpus-per-socket "
                               "required number of sockets differ from --sockets-per-node.");

    if (parser_given(parser, "gpu-mem") && !spec->gpu_mem_mb && !spec_counts_gpus(spec))
        return parser_complain(parser, COMPLAINT_ERROR, 1, "--gpu-mem must be at least 1M, or be left out");
    return true;
}

/* srun has more such words than this one, and reads them itself. */
static void read_batch_streams(JobSpec *spec)
{
    char **patterns[] = {&spec->input, &spec->output, &spec->error};
    for (size_t i = 0; spec->kind == JOB_KIND__BATCH && i < COUNT(patterns); i++)
        if (strcaseeq(*patterns[i], "none"))
            *patterns[i] = "/dev/null";
}

bool job_options_finish(struct parser *parser)
{
    struct job_options *options = parser->record;
    JobSpec *spec = &options->spec;
    if (!check_gpu_options(parser, options))
        return false;
    if (!container_options_finish(parser))
        return false;
    if (options->external_launcher && options->job_id) {
        drop_resources(parser, spec);
        options->whole = true;
    }
    uint64_t gpus = gres_count_gpus(spec->gpus, "gpu");
    if (gpus && gpus < spec->min_nodes && !options->job_id)
        return parser_complain(parser, COMPLAINT_ERROR, 1, "Failed to validate job spec, --gpus < -N");
    if (spec->ntasks && spec->min_nodes > spec->ntasks) {
        options->warning = arena_printf(&parser->arena, "can't run %u processes on %u nodes, setting nnodes to %u",
                                        spec->ntasks, spec->min_nodes, spec->ntasks);
        spec->min_nodes = spec->max_nodes = spec->ntasks;
    }
    if (!read_node_files(parser, options) || !read_host_file(parser, options))
        return false;
    read_batch_streams(spec);
    apply_hint(parser, options);
    job_sizes_imply_tasks(parser, spec);
    if (spec->distribution != DISTRIBUTION__ARBITRARY)
        count_listed_nodes(parser, spec);
    else if (!count_arbitrary_tasks(parser, spec))
        return false;
    return options->job_id || job_sizes_check_gpus_per_task(parser, spec);
}

bool job_options_step_is_exact(const struct job_options *options)
{
    const JobSpec *spec = &options->spec;
    if (options->whole || (!options->job_id && options->cpu_bind)) /* a binding may name any of the job's CPUs */
        return false;
    if (spec->cpus_per_task || spec->cpus_per_gpu)
        return true;
    if (options->job_id)
        return options->exact || spec->exclusive;
    /* A job of its own, with no count of tasks, gives them all its CPUs. */
    return job_sizes_count_tasks(spec) && (options->exact || (spec->exclusive && !options->is_only_job_exclusive));
}
