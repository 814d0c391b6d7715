#include "lib/steps/components.h"

/* A part that finds no nodes goes first in the next try, since an earlier one may have taken the only ones for it. */
enum { MAX_TRIES = 8 };

struct division {
    const Job *job;
    const JobSpec *job_spec;
    const struct step_request *requests;
    size_t count;
    Step **parts;
    size_t *order;       /* in which they choose */
    bool *unfit, *taken; /* for each node of the job */
};

static void drop_parts(const struct division *division)
{
    for (size_t i = 0; i < division->count; i++) {
        record_free(division->parts[i]);
        division->parts[i] = NULL;
    }
}

static bool lay_out_part(const struct division *division, size_t index, Step *const *running, size_t running_count,
                         struct error *err)
{
    struct step_request request = division->requests[index];
    size_t nodes = division->job->n_node_allocs, taken = 0;
    for (size_t i = 0; i < nodes; i++) {
        division->unfit[i] = division->taken[i] || (request.unfit && request.unfit[i]);
        taken += division->taken[i];
    }
    uint32_t wanted = MAX(request.spec->min_nodes, 1);
    if (taken && taken + wanted > nodes) {
        error_set(err,
                  "Allocation failure of %u nodes: job size of %zu, already allocated %zu nodes to previous components",
                  wanted, nodes, taken);
        error_hint(err, "each part of the step needs nodes to itself; give each its own -N or -n");
        return false;
    }
    request.unfit = division->unfit;
    request.few_nodes = true;
    Step *part = division->parts[index] = record_new(&step__descriptor);
    if (step_lay_out(division->job, division->job_spec, running, running_count, &request, part, err) != STEP_FITS)
        return false;
    for (size_t i = 0; i < part->n_node_allocs; i++)
        division->taken[part->node_allocs[i]->node_index] = true;
    return true;
}

/* The error is that of the first try, which takes the parts as the user gave them. */
static bool try_orders(const struct division *division, Step *const *running, size_t running_count, struct error *err)
{
    struct error unused;
    size_t *order = division->order;
    for (size_t i = 0; i < division->count; i++)
        order[i] = i;
    for (size_t try = 0; try < MIN(division->count, MAX_TRIES); try++) {
        size_t at = 0;
        memset(division->taken, 0, division->job->n_node_allocs * sizeof(bool));
        while (at < division->count && lay_out_part(division, order[at], running, running_count, try ? &unused : err))
            at++;
        if (at == division->count)
            return true;
        drop_parts(division);
        if (at == 0)
            break;
        size_t failed = order[at];
        memmove(order + 1, order, at * sizeof(*order));
        order[0] = failed;
    }
    return false;
}

enum step_verdict step_lay_out_apart(const Job *job, const JobSpec *job_spec, Step *const *running,
                                     size_t running_count, const struct step_request *requests, size_t count,
                                     Step **parts, struct error *err)
{
    SCOPED(arena, arena);
    struct division division = {
        .job = job,
        .job_spec = job_spec,
        .requests = requests,
        .count = count,
        .parts = memset(parts, 0, count * sizeof(Step *)),
        .order = ARENA_NEW(&arena, size_t, count),
        .unfit = ARENA_NEW(&arena, bool, job->n_node_allocs),
        .taken = ARENA_NEW(&arena, bool, job->n_node_allocs),
    };
    if (try_orders(&division, running, running_count, err))
        return STEP_FITS;
    if (!running_count || !try_orders(&division, NULL, 0, err))
        return STEP_NEVER_FITS;
    drop_parts(&division);
    return STEP_MUST_WAIT;
}

static void set_options(StepComponent *component, Step options)
{
    SCOPED(buf, packed);
    options.n_node_allocs = 0;
    options.submit_line = "";
    record_pack(&packed, &options);
    record_set_bytes(&component->options, (ProtobufCBinaryData){packed.size, (uint8_t *)packed.data});
}

static Step *read_options(struct arena *arena, const StepComponent *component)
{
    return record_unpack(&step__descriptor, arena, component->options.data, component->options.len);
}

static StepComponent *describe_part(const Step *part)
{
    StepComponent *component = record_new(&step_component__descriptor);
    component->nodes = (uint32_t)part->n_node_allocs;
    set_options(component, *part);
    return component;
}

Step *step_join(Step **parts, size_t count)
{
    Step *step = parts[0];
    StepComponent *first = describe_part(step);
    RECORD_APPEND(step, components, first);
    for (Step **part = parts + 1; part < parts + count; part++) {
        RECORD_APPEND(step, components, describe_part(*part));
        for (size_t i = 0; i < (*part)->n_node_allocs; i++) {
            StepAlloc *node = (*part)->node_allocs[i];
            for (size_t j = 0; j < node->n_ranks; j++)
                node->ranks[j] += step->tasks;
            RECORD_APPEND(step, node_allocs, node);
        }
        step->tasks += (*part)->tasks;
        step->holds_cpus |= (*part)->holds_cpus;
        step->holds_gpus |= (*part)->holds_gpus;
        (*part)->n_node_allocs = 0;
        record_free(*part);
    }
    return step;
}

void step_change_time_limit(Step *step, uint32_t minutes)
{
    SCOPED(arena, arena);
    step->time_limit_min = minutes;
    for (size_t i = 0; i < step->n_components; i++) {
        Step *options = read_options(&arena, step->components[i]);
        if (!options)
            continue;
        options->time_limit_min = minutes;
        set_options(step->components[i], *options);
    }
}

const Step *step_seen_from(struct arena *arena, const Step *step, size_t step_node)
{
    for (size_t i = 0, end = 0; i < step->n_components; i++) {
        end += step->components[i]->nodes;
        if (step_node >= end)
            continue;
        Step *view = read_options(arena, step->components[i]);
        if (!view)
            break;
        view->submit_line = step->submit_line;
        view->time_limit_min = step->time_limit_min;
        view->job_variables = step->job_variables;
        view->n_job_variables = step->n_job_variables;
        view->tasks = step->tasks;
        view->node_allocs = step->node_allocs;
        view->n_node_allocs = step->n_node_allocs;
        view->components = step->components;
        view->n_components = step->n_components;
        view->holds_cpus = step->holds_cpus;
        view->holds_gpus = step->holds_gpus;
        return view;
    }
    return step;
}
