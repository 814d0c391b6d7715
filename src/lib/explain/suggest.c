#include "lib/explain/suggest.h"

#include <inttypes.h>

#include "lib/explain/words.h"
#include "lib/model/gres.h"
#include "lib/sched/whatif.h"

enum { MAX_SUGGESTIONS = 6, LEAST_MB = 64, ROUND_FROM_MB = 10 << 10, LONGEST_MIN = 365 * 24 * 60 };

/* In the order in which they are given back when several must be lowered. */
enum knob_kind {
    KNOB_NODES,
    KNOB_GPUS,
    KNOB_TASKS,
    KNOB_TASKS_PER_NODE,
    KNOB_GPU_MEMORY,
    KNOB_GPU_FRACTION, /* in hundredths */
    KNOB_LINKS,
    KNOB_BINDING,
    KNOB_MEMORY,
    KNOB_CPUS,
    KNOB_LEAST_CPUS,
    KNOB_TIME,
    KNOBS
};

/* A number in the request that may be lowered. Insisting on something is 1. */
struct knob {
    uint64_t least, asked, value;
};

struct bench {
    const struct inquiry *inquiry;
    const struct shape *shape;
    struct whatif *whatif; /* NULL until it is needed */
    struct arena arena;
    struct knob knobs[KNOBS];
    const char *gpu_type, *partition; /* instead of the job's own; or NULL */
    bool anywhere;                    /* without its list of nodes and its features */
    bool oversubscribes;
    Explanation *explanation;
    bool met_limit; /* the last request that failed did so by a fixed limit */
};

/* The option in which the job gave its count of GPUs. */
static const struct gpu_option {
    const char *name, *implied;
    size_t offset;
} gpu_options[] = {
    {"gpus", "gpu", offsetof(JobSpec, gpus)},
    {"gpus-per-node", "gpu", offsetof(JobSpec, gpus_per_node)},
    {"gpus-per-task", "gpu", offsetof(JobSpec, gpus_per_task)},
    {"gpus-per-socket", "gpu", offsetof(JobSpec, gpus_per_socket)},
    {"gres", NULL, offsetof(JobSpec, gres)},
};

static char **text_of(const JobSpec *spec, const struct gpu_option *option)
{
    return (char **)((char *)spec + option->offset);
}

/* NULL unless there is one that names one kind of GPU. */
static const struct gpu_option *find_gpus(const JobSpec *spec, struct arena *arena, struct gres_list *list,
                                          size_t *index)
{
    for (const struct gpu_option *option = gpu_options; option < gpu_options + COUNT(gpu_options); option++) {
        size_t found = 0;
        list->count = 0;
        gres_parse(arena, *text_of(spec, option), option->implied, list);
        VEC_EACH (gres, list) {
            if (gres->count && (strcaseeq(gres->name, "gpu") || sharing_named(gres->name))) {
                *index = (size_t)(gres - list->items);
                found++;
            }
        }
        if (found)
            return found == 1 ? option : NULL;
    }
    return NULL;
}

/* False if the job asks for none. */
static bool read_fraction(const JobSpec *spec, struct arena *arena, const char **type, uint32_t *billionths)
{
    return gpu_fraction_is_named(spec->gpus) &&
           gpu_fraction_parse(arena, spec->gpus, type, billionths, &(struct error){0});
}

static void change_fraction(struct bench *bench, JobSpec *spec, struct words *options)
{
    const struct knob *knob = &bench->knobs[KNOB_GPU_FRACTION];
    const char *type;
    uint32_t billionths;
    if (!read_fraction(spec, &bench->arena, &type, &billionths))
        return;
    const char *count = knob->value < knob->asked ? arena_printf(&bench->arena, "0.%02u", (unsigned)knob->value)
                                                  : spec->gpus + strlen(type) + (*type != '\0');
    type = bench->gpu_type ? bench->gpu_type : type;
    spec->gpus = arena_printf(&bench->arena, "%s%s%s", type, *type ? ":" : "", count);
    VEC_PUSH(options, arena_printf(&bench->arena, "--gpus=%s", spec->gpus));
}

static void change_gpus(struct bench *bench, JobSpec *spec, struct words *options)
{
    SCOPED(gres_list, list);
    SCOPED(buf, text);
    size_t index;
    const struct gpu_option *option = find_gpus(spec, &bench->arena, &list, &index);
    if (!option)
        return;
    list.items[index].count = bench->knobs[KNOB_GPUS].value;
    if (bench->gpu_type)
        list.items[index].type = bench->gpu_type;
    VEC_EACH (gres, &list)
        buf_printf(&text, "%s%s%s%s%s%" PRIu64, text.size ? "," : "", option->implied ? "" : gres->name,
                   option->implied ? "" : ":", gres->type, *gres->type ? ":" : "", gres->count);
    *text_of(spec, option) = arena_strdup(&bench->arena, buf_text(&text));
    VEC_PUSH(options, arena_printf(&bench->arena, "--%s=%s", option->name, *text_of(spec, option)));
}

static const char *size_option(struct arena *arena, const char *name, uint64_t mb)
{
    return arena_printf(arena, "--%s=%" PRIu64 "%c", name, mb % 1024 ? mb : mb / 1024, mb % 1024 ? 'M' : 'G');
}

static const char *set_count(struct arena *arena, uint32_t *field, const char *name, uint64_t value)
{
    *field = (uint32_t)value;
    return arena_printf(arena, "--%s=%u", name, *field);
}

/* The commands refuse two ways of saying the same thing, so each change keeps to the way that the job used. */
static const char *turn(struct arena *arena, enum knob_kind kind, uint64_t value, JobSpec *spec)
{
    static const char *const memory[] = {"mem", "mem", "mem-per-cpu", "mem-per-gpu"};
    SCOPED(buf, time);
    switch (kind) {
    case KNOB_NODES:
        spec->max_nodes = (uint32_t)value;
        return set_count(arena, &spec->min_nodes, "nodes", value);
    case KNOB_TASKS:
        return set_count(arena, &spec->ntasks, "ntasks", value);
    case KNOB_TASKS_PER_NODE:
        return set_count(arena, &spec->ntasks_per_node, "ntasks-per-node", value);
    case KNOB_CPUS:
        return spec->cpus_per_gpu ? set_count(arena, &spec->cpus_per_gpu, "cpus-per-gpu", value)
                                  : set_count(arena, &spec->cpus_per_task, "cpus-per-task", value);
    case KNOB_LEAST_CPUS:
        return set_count(arena, &spec->min_cpus, "mincpus", value);
    case KNOB_GPU_MEMORY:
        return size_option(arena, "gpu-mem", spec->gpu_mem_mb = value);
    case KNOB_MEMORY:
        if (!spec->mem_basis)
            spec->mem_basis = MEMORY_BASIS__PER_NODE;
        return size_option(arena, memory[spec->mem_basis], spec->mem_mb = value);
    case KNOB_LINKS:
        spec->gpu_links = "prefer";
        return "--gpu-links=prefer";
    case KNOB_BINDING:
        spec->gres_flags = GRES_DISABLE_BINDING;
        return "--gres-flags=disable-binding";
    default:
        format_minutes(&time, spec->time_limit_min = (uint32_t)value, SPAN_FULL);
        return arena_printf(arena, "--time=%s", time.data);
    }
}

static JobSpec changed_spec(struct bench *bench, struct words *options)
{
    JobSpec spec = *bench->inquiry->spec;
    if (spec.begin_time > bench->inquiry->now)
        VEC_PUSH(options, "--begin=now");
    if (bench->partition) {
        spec.partition = (char *)bench->partition;
        VEC_PUSH(options, arena_printf(&bench->arena, "--partition=%s", bench->partition));
    }
    if (bench->anywhere && *spec.nodelist)
        VEC_PUSH(options, "--nodelist=");
    if (bench->anywhere && *spec.constraint)
        VEC_PUSH(options, "--constraint=");
    if (bench->anywhere)
        spec.nodelist = spec.constraint = "";
    if (bench->oversubscribes) {
        spec.oversubscribe = true;
        VEC_PUSH(options, "--oversubscribe");
    }
    for (enum knob_kind kind = 0; kind < KNOBS; kind++) {
        const struct knob *knob = &bench->knobs[kind];
        if (kind == KNOB_GPUS && (knob->value < knob->asked || bench->gpu_type))
            change_gpus(bench, &spec, options);
        else if (kind == KNOB_GPU_FRACTION && (knob->value < knob->asked || bench->gpu_type))
            change_fraction(bench, &spec, options);
        else if (knob->value < knob->asked)
            VEC_PUSH(options, turn(&bench->arena, kind, knob->value, &spec));
    }
    return spec;
}

/* The commands would refuse these, or change them. */
static bool is_submittable(const JobSpec *spec)
{
    uint64_t gpus = gres_count_gpus(spec->gpus, "gpu");
    return (!spec->ntasks || spec->min_nodes <= spec->ntasks) && (!gpus || gpus >= spec->min_nodes) &&
           (!spec->time_limit_min || spec->time_min_min <= spec->time_limit_min);
}

static bool would_start(struct bench *bench)
{
    const struct inquiry *inquiry = bench->inquiry;
    SCOPED(words, options);
    SCOPED(words, names);
    struct sched *sched = inquiry->sched;
    struct error unused;
    JobSpec spec = changed_spec(bench, &options);
    bool starts = false;
    text_split(&bench->arena, is_submittable(&spec) ? spec.partition : "", ",", &names);
    VEC_EACH (name, &names) {
        const struct partition *partition = cluster_find_partition(shape_demand(bench->shape)->cluster, *name);
        struct shape *shape = partition && !starts ? sched_get_shape(sched, partition, &spec, &unused) : NULL;
        if (!shape)
            continue;
        if (!bench->whatif)
            bench->whatif = inquiry_without_job(inquiry);
        starts = whatif_would_start(bench->whatif, shape, inquiry->priority, inquiry->now);
        if (!starts)
            bench->met_limit = shape_bar(shape) != REASON__None;
        sched_put_shape(sched, shape);
    }
    return starts;
}

static uint64_t gpus_asked(struct bench *bench)
{
    SCOPED(gres_list, list);
    size_t index;
    return find_gpus(bench->inquiry->spec, &bench->arena, &list, &index) ? list.items[index].count : 0;
}

static void set_knobs(struct bench *bench)
{
    const JobSpec *spec = bench->inquiry->spec;
    const struct request *request = shape_request(bench->shape);
    const struct footprint *smallest = shape_smallest(bench->shape);
    bool fixed_layout = request->arbitrary || *spec->nodelist;
    uint64_t by_default =
        request->cpus_per_gpu && !spec->cpus_per_gpu ? divide_up(smallest->first_cpus, smallest->first_tasks) : 0;
    uint64_t memory = smallest->first_mem_mb;
    if (spec->mem_basis && spec->mem_mb)
        memory = spec->mem_mb;
    else if (spec->mem_basis > MEMORY_BASIS__PER_NODE)
        memory = 0;
    struct knob *knobs = bench->knobs;
    knobs[KNOB_NODES] = (struct knob){.least = 1, .asked = fixed_layout ? 0 : spec->min_nodes};
    knobs[KNOB_GPUS] = (struct knob){.least = 1, .asked = gpus_asked(bench)};
    knobs[KNOB_TASKS] = (struct knob){.least = 1, .asked = fixed_layout ? 0 : spec->ntasks};
    knobs[KNOB_TASKS_PER_NODE] = (struct knob){.least = 1, .asked = spec->ntasks ? 0 : spec->ntasks_per_node};
    knobs[KNOB_GPU_MEMORY] = (struct knob){.least = 1024, .asked = spec->gpu_mem_mb};
    knobs[KNOB_GPU_FRACTION] =
        (struct knob){.least = 1, .asked = divide_up(request->slices.billionths, WHOLE_GPU / 100)};
    knobs[KNOB_LINKS] = (struct knob){.least = 0, .asked = request->links.mode == LINKS_REQUIRE};
    knobs[KNOB_BINDING] = (struct knob){.least = 0, .asked = request->enforce_binding};
    knobs[KNOB_MEMORY] = (struct knob){.least = LEAST_MB, .asked = memory};
    knobs[KNOB_CPUS] = (struct knob){
        .least = 1, .asked = spec->cpus_per_gpu ? spec->cpus_per_gpu : MAX(spec->cpus_per_task, by_default)};
    knobs[KNOB_LEAST_CPUS] = (struct knob){.least = 1, .asked = spec->min_cpus};
    knobs[KNOB_TIME] = (struct knob){.least = MAX(spec->time_min_min, 1),
                                     .asked = MIN(MAX(request->time_limit_min, spec->time_limit_min), LONGEST_MIN)};
    for (struct knob *knob = knobs; knob < knobs + KNOBS; knob++) {
        knob->least = MIN(knob->least, knob->asked);
        knob->value = knob->asked;
    }
}

/* A time that only just fits would no longer fit by the time that it is typed. */
static uint64_t tidy(const struct bench *bench, enum knob_kind kind, uint64_t value)
{
    if (kind == KNOB_TIME && !bench->met_limit)
        return value > 60 ? (value - 2) / 5 * 5 : value - 1;
    return (kind == KNOB_MEMORY && value >= ROUND_FROM_MB) || kind == KNOB_GPU_MEMORY ? value / 1024 * 1024 : value;
}

/* Raises a knob from a value at which the job starts, as far as it still does. */
static void raise_knob(struct bench *bench, enum knob_kind kind)
{
    struct knob *knob = &bench->knobs[kind];
    uint64_t good = knob->value, limit = knob->asked;
    for (knob->value = limit; good < limit; knob->value = limit - (limit - good) / 2) {
        if (would_start(bench))
            good = knob->value;
        else
            limit = knob->value - 1;
    }
    knob->value = good == knob->asked ? good : MAX(tidy(bench, kind, good), knob->least);
    if (knob->value != good && !would_start(bench))
        knob->value = good;
}

/* While it waits in one of its partitions, it moves the plans of others, and those may close another partition to it.
 */
static bool starts_in_earnest(struct bench *bench, const JobSpec *spec)
{
    const struct inquiry *inquiry = bench->inquiry;
    SCOPED(words, names);
    struct sched *sched = inquiry->sched;
    struct error unused;
    size_t count = 0;
    text_split(&bench->arena, spec->partition, ",", &names);
    if (names.count < 2)
        return true;
    struct shape **shapes = ARENA_NEW(&bench->arena, struct shape *, names.count);
    VEC_EACH (name, &names) {
        const struct partition *partition = cluster_find_partition(shape_demand(bench->shape)->cluster, *name);
        shapes[count] = partition ? sched_get_shape(sched, partition, spec, &unused) : NULL;
        count += shapes[count] != NULL;
    }
    whatif_free(bench->whatif); /* there can be only one at a time */
    bench->whatif = NULL;
    struct whatif *whatif = inquiry_without_job(inquiry);
    whatif_run(whatif, inquiry->now);
    whatif_watch(whatif, &(struct sched_job){.eligible_since = inquiry->now, .ages_since = inquiry->now}, shapes, count,
                 NULL, inquiry->priority, UINT32_MAX);
    bool starts = whatif_run(whatif, inquiry->now);
    whatif_free(whatif);
    while (count)
        sched_put_shape(sched, shapes[--count]);
    return starts;
}

/* Adds what is set, and puts everything back. */
static void suggest(struct bench *bench, bool starts)
{
    SCOPED(words, options);
    JobSpec spec = changed_spec(bench, &options);
    if (starts && options.count && bench->explanation->n_suggestions < MAX_SUGGESTIONS &&
        starts_in_earnest(bench, &spec)) {
        Suggestion *suggestion = record_new(&suggestion__descriptor);
        VEC_EACH (option, &options)
            RECORD_APPEND(suggestion, options, xstrdup(*option));
        RECORD_APPEND(bench->explanation, suggestions, suggestion);
    }
    for (struct knob *knob = bench->knobs; knob < bench->knobs + KNOBS; knob++)
        knob->value = knob->asked;
    bench->gpu_type = bench->partition = NULL;
    bench->anywhere = bench->oversubscribes = false;
}

/* Fewer tasks or GPUs than nodes cannot be asked for. */
static void try_one_knob(struct bench *bench, enum knob_kind kind)
{
    struct knob *knob = &bench->knobs[kind];
    const JobSpec *spec = bench->inquiry->spec;
    bool by_nodes = kind == KNOB_TASKS || (kind == KNOB_GPUS && *spec->gpus);
    knob->value = MIN(MAX(knob->least, by_nodes ? spec->min_nodes : 0), knob->asked);
    bool starts = knob->value < knob->asked && would_start(bench);
    if (starts)
        raise_knob(bench, kind);
    suggest(bench, starts);
}

static void try_all_knobs(struct bench *bench)
{
    for (struct knob *knob = bench->knobs; knob < bench->knobs + KNOBS; knob++)
        knob->value = knob->least;
    bool starts = would_start(bench);
    for (enum knob_kind kind = 0; starts && kind < KNOBS; kind++)
        raise_knob(bench, kind);
    suggest(bench, starts);
}

static void try_elsewhere(struct bench *bench)
{
    const struct inquiry *inquiry = bench->inquiry;
    const struct cluster *cluster = shape_demand(bench->shape)->cluster;
    const struct request *request = shape_request(bench->shape);
    bool typed = request->node_gpus[0].type || request->job_gpus.type || request->group_gpus.type ||
                 (request->slices.billionths && request->slices.type);
    for (size_t type = 1; typed && type < cluster->gpu_types.count; type++) {
        bool is_offered = false;
        VEC_EACH (node, &cluster->nodes)
            for (size_t gpu = 0; gpu < node->gpu_count; gpu++)
                is_offered |= node->gpus[gpu].type == type;
        bench->gpu_type = cluster->gpu_types.items[type];
        suggest(bench, is_offered && would_start(bench));
    }
    VEC_EACH (partition, &cluster->partitions) {
        bench->partition = partition->name;
        suggest(bench, !partition->hidden && !list_has(inquiry->spec->partition, partition->name) &&
                           inquiry->may_use(inquiry->context, inquiry->spec, partition) && would_start(bench));
    }
    bench->anywhere = !request->arbitrary && (*inquiry->spec->nodelist || *inquiry->spec->constraint);
    suggest(bench, bench->anywhere && would_start(bench));
}

static void try_sharing(struct bench *bench)
{
    const JobSpec *spec = bench->inquiry->spec;
    bench->oversubscribes = shape_partition(bench->shape)->oversubscription == OVERSUBSCRIBE_YES &&
                            !spec->oversubscribe && !spec->exclusive;
    suggest(bench, bench->oversubscribes && would_start(bench));
}

void explain_changes(const struct inquiry *inquiry, Explanation *explanation)
{
    struct bench bench = {.inquiry = inquiry, .shape = inquiry->shapes[0], .explanation = explanation};
    set_knobs(&bench);
    if (would_start(&bench)) {
        suggest(&bench, true);
    } else {
        for (enum knob_kind kind = KNOBS; kind--;)
            try_one_knob(&bench, kind);
        if (!explanation->n_suggestions)
            try_all_knobs(&bench);
        try_sharing(&bench);
        try_elsewhere(&bench);
        if (!explanation->n_suggestions)
            explain_detail(explanation, "no smaller request was found that would start now");
    }
    whatif_free(bench.whatif);
    arena_done(&bench.arena);
}
