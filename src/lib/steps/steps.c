#include "lib/steps/steps.h"

#include <inttypes.h>

#include "lib/model/record.h"
#include "lib/model/request.h"
#include "lib/model/threads.h"
#include "lib/model/topology.h"
#include "lib/steps/cpus.h"
#include "lib/steps/gpu_part.h"
#include "lib/steps/options.h"

/* With the threads that it must leave idle. */
static uint64_t cpus_of_task(const struct step_layout *layout, const struct node *node)
{
    uint64_t cpus = threads_held(node, layout->threads_per_core, layout->cpus_per_task);
    return layout->tasks_per_core == 1 ? divide_up(cpus, node->cpus_per_core) * node->cpus_per_core : cpus;
}

static uint64_t cpus_for_gpus(const struct step_layout *layout, const struct layout_node *on)
{
    return threads_held(on->source.node, layout->threads_per_core, (uint64_t)on->gpus * layout->spec->cpus_per_gpu);
}

/* Where jobs get whole cores, so do steps. */
static uint64_t cpus_of_exact_step(const struct step_layout *layout, const struct layout_node *on)
{
    const struct node *node = on->source.node;
    uint64_t cpus = MAX(on->tasks * cpus_of_task(layout, node), cpus_for_gpus(layout, on));
    if (on->tasks == node->cpus / node->cpus_per_core) /* a task for each of the node's cores has that core */
        cpus = MAX(cpus, node->cpus);
    if (layout->request->cluster->settings.cpu_unit == UNIT_THREAD)
        return cpus;
    return divide_up(cpus, node->cpus_per_core) * node->cpus_per_core;
}

static void subtract_step(struct layout_node *node, const Step *step, const StepAlloc *used)
{
    for (size_t i = 0; step->holds_gpus && !used->n_slices && i < used->n_gpus; i++)
        node->source.held_gpus |= BIT(used->gpus[i]);
    if (step->holds_cpus || step->holds_gpus) {
        node->free_mem_mb -= MIN(node->free_mem_mb, used->mem_mb);
        step_source_subtract(&node->source, used);
    }
    if (!step->holds_cpus)
        return;
    node->free_cpus -= MIN(node->free_cpus, used->cpus);
    for (size_t i = 0; i < used->n_cpu_list; i++)
        bits_add(node->source.busy_cpus, used->cpu_list[i]);
}

static void find_free_gpus(const struct step_layout *layout, struct step_source *source)
{
    source->free_gpus = step_gpus_of_type(source, &layout->wants, layout->gpu_type) & ~source->held_gpus;
    if (layout->wants.is_part)
        source->free_gpus = step_part_find_room(source, &layout->wants);
    else
        source->free_gpus &= ~step_sliced_gpus(source);
}

/* Also forgets any earlier try. */
static void find_free(struct step_layout *layout, Step *const *running, size_t count)
{
    for (size_t i = 0; i < layout->job->n_node_allocs; i++) {
        struct layout_node *node = &layout->nodes[i];
        node->free_cpus = (uint32_t)node->source.node_alloc->n_cpus;
        node->free_mem_mb = node->source.node_alloc->mem_mb;
        node->tasks = node->gpus = 0;
        node->chosen = false;
        node->source = (struct step_source){
            .cluster = node->source.cluster,
            .node = node->source.node,
            .node_alloc = node->source.node_alloc,
        };
    }
    for (size_t i = 0; i < count; i++) {
        for (size_t j = 0; j < running[i]->n_node_allocs; j++) {
            const StepAlloc *used = running[i]->node_allocs[j];
            if (used->node_index < layout->job->n_node_allocs) /* else the job has given that node back */
                subtract_step(&layout->nodes[used->node_index], running[i], used);
        }
    }
    for (size_t i = 0; i < layout->job->n_node_allocs; i++)
        find_free_gpus(layout, &layout->nodes[i].source);
}

static bool can_take_any(const struct step_layout *layout, const struct layout_node *node)
{
    uint32_t gpus = count_bits(node->source.free_gpus);
    if (node->excluded || !node->free_cpus || node->free_mem_mb < layout->node_mem_mb)
        return false;
    /* Without --exact, a step takes all the CPUs that the job has on the node. */
    if (!layout->request->exact && node->free_cpus < node->source.node_alloc->n_cpus)
        return false;
    if (layout->step_gpus >= MAX(layout->fewest, 1) && !gpus)
        return false;
    return gpus >= layout->node_gpus && gpus >= node->inherited_gpus;
}

static uint32_t tasks_that_fit(const struct step_layout *layout, const struct layout_node *node)
{
    if (!can_take_any(layout, node))
        return 0;
    uint32_t gpus = layout->node_gpus ? layout->node_gpus : count_bits(node->source.free_gpus);
    uint64_t most = layout->overcommit ? NODE_MAX_CPUS : node->free_cpus / cpus_of_task(layout, node->source.node);
    if (layout->task_gpus)
        most = MIN(most, gpus / layout->task_gpus);
    else if (layout->tasks_per_gpu)
        most = MIN(most, (uint64_t)gpus * layout->tasks_per_gpu);
    if (layout->cpu_mem_mb)
        most = MIN(most, node->free_mem_mb / layout->cpu_mem_mb / layout->cpus_per_task);
    if (!layout->tasks_per_node)
        return (uint32_t)most;
    /* --ntasks-per-node is exact without --ntasks, and a ceiling with it. */
    if (!layout->tasks && most < layout->tasks_per_node)
        return 0;
    return (uint32_t)MIN(most, layout->tasks_per_node);
}

static bool is_roomier(const struct step_layout *layout, const struct layout_node *node,
                       const struct layout_node *other)
{
    if (layout->wants.spreads && step_part_most_room(&node->source) != step_part_most_room(&other->source))
        return step_part_most_room(&node->source) > step_part_most_room(&other->source);
    if (layout->step_gpus)
        return count_bits(node->source.free_gpus) > count_bits(other->source.free_gpus);
    return node->max_tasks > other->max_tasks;
}

/* The best node not yet chosen: one that was listed, then, if `roomiest`, the one with most room, then the first. */
static struct layout_node *next_node(const struct step_layout *layout, bool roomiest)
{
    struct layout_node *best = NULL;
    for (size_t i = 0; i < layout->job->n_node_allocs; i++) {
        struct layout_node *node = &layout->nodes[i];
        if (node->chosen || !node->max_tasks || (best && best->listed && !node->listed))
            continue;
        if (!best || (node->listed && !best->listed) || (roomiest && is_roomier(layout, node, best)))
            best = node;
    }
    return best;
}

static bool choose_nodes(struct step_layout *layout, bool roomiest)
{
    uint64_t nodes = 0, tasks = 0, gpus = 0;
    for (size_t i = 0; i < layout->job->n_node_allocs; i++) {
        layout->nodes[i].max_tasks = tasks_that_fit(layout, &layout->nodes[i]);
        layout->nodes[i].chosen = false;
        if (layout->nodes[i].listed && !layout->nodes[i].max_tasks && layout->listed.count <= layout->most)
            return false;
    }
    for (struct layout_node *node; nodes < layout->most && (node = next_node(layout, roomiest)); nodes++) {
        bool has_enough = nodes >= MAX(layout->fewest, 1) && tasks >= layout->tasks && gpus >= layout->step_gpus;
        if (has_enough && layout->request->few_nodes && layout->tasks)
            break;
        node->chosen = true;
        tasks += node->max_tasks;
        gpus += count_bits(node->source.free_gpus);
    }
    return nodes && nodes >= layout->fewest && tasks >= layout->tasks && gpus >= layout->step_gpus;
}

/* Deals tasks out to the chosen nodes, `turn` at a time. Returns how many are left. */
static uint32_t deal_in_turns(struct step_layout *layout, uint32_t left, uint32_t turn, bool keeps_to_job_plan)
{
    for (uint64_t level = turn; left && level < (uint64_t)NODE_MAX_CPUS + turn; level += turn) {
        for (size_t i = 0; i < layout->job->n_node_allocs; i++) {
            struct layout_node *node = &layout->nodes[i];
            uint64_t most = MIN(level, node->max_tasks);
            if (keeps_to_job_plan)
                most = MIN(most, node->source.node_alloc->tasks);
            if (!node->chosen || most <= node->tasks)
                continue;
            uint32_t more = (uint32_t)MIN(most - node->tasks, left);
            node->tasks += more;
            left -= more;
        }
    }
    return left;
}

/* Tasks go first where the job planned them, and then wherever there is room. */
static void deal_tasks(struct step_layout *layout)
{
    uint32_t left = layout->tasks;
    for (size_t i = 0; i < layout->job->n_node_allocs; i++) {
        struct layout_node *node = &layout->nodes[i];
        if (!node->chosen)
            continue;
        if (layout->tasks)
            node->tasks = 1;
        else if (layout->tasks_per_node || layout->tasks_per_gpu)
            node->tasks = node->max_tasks;
        else
            node->tasks = MIN(node->default_tasks, node->max_tasks);
        left -= MIN(left, node->tasks);
    }
    uint32_t turn = 1;
    if (layout->spec->pack)
        turn = MAX_TASKS;
    else if (layout->spec->distribution == DISTRIBUTION__PLANE)
        turn = MAX(layout->spec->plane_size, 1);
    if (turn == 1 && layout->tasks == job_given(layout->job).tasks)
        left = deal_in_turns(layout, left, turn, true);
    deal_in_turns(layout, left, turn, false);
}

static void deal_gpus(struct step_layout *layout)
{
    uint32_t left = layout->step_gpus ? layout->step_gpus : layout->job_gpus;
    struct layout_node *end = layout->nodes + layout->job->n_node_allocs;
    for (struct layout_node *node = layout->nodes; node < end; node++) {
        if (!node->chosen || layout->no_gpus)
            continue;
        if (layout->node_gpus)
            node->gpus = layout->node_gpus;
        else if (layout->task_gpus)
            node->gpus = node->tasks * layout->task_gpus;
        else if (layout->tasks_per_gpu)
            node->gpus = (uint32_t)divide_up(node->tasks, layout->tasks_per_gpu);
        else if (layout->inherits_gpus)
            node->gpus = node->inherited_gpus;
        else if (!layout->step_gpus)
            node->gpus = (uint32_t)node->source.node_alloc->n_gpus;
        left -= MIN(left, node->gpus);
    }
    for (uint32_t level = 1; left && level <= NODE_MAX_GPUS; level++) {
        for (struct layout_node *node = layout->nodes; left && node < end; node++) {
            if (node->chosen && node->gpus < MIN(level, count_bits(node->source.free_gpus))) {
                node->gpus++;
                left--;
            }
        }
    }
}

/* The step is the job's own layout. */
static void take_job_tasks(struct step_layout *layout)
{
    for (size_t i = 0; i < layout->job->n_node_allocs; i++) {
        struct layout_node *node = &layout->nodes[i];
        uint32_t planned = node->source.node_alloc->tasks;
        node->tasks = planned == 1 ? node->default_tasks : planned;
        node->chosen = node->tasks > 0;
    }
}

/* With an arbitrary distribution, a node gets a task for each time that it is listed. */
static bool take_listed_tasks(struct step_layout *layout)
{
    for (size_t i = 0; i < layout->job->n_node_allocs; i++) {
        struct layout_node *node = &layout->nodes[i];
        node->tasks = node->listed;
        node->chosen = node->tasks > 0;
        if (node->tasks > tasks_that_fit(layout, node))
            return false;
    }
    return layout->listed.count > 0;
}

static bool place_tasks(struct step_layout *layout)
{
    if (layout->request->whole_job) {
        take_job_tasks(layout);
        return true;
    }
    if (layout->spec->distribution == DISTRIBUTION__ARBITRARY)
        return take_listed_tasks(layout);
    bool spreads = layout->wants.spreads;
    if (!choose_nodes(layout, spreads) && !choose_nodes(layout, !spreads))
        return false;
    deal_tasks(layout);
    return true;
}

static bool picks_gpus(const struct step_layout *layout)
{
    return layout->node_gpus || layout->step_gpus || layout->task_gpus || layout->tasks_per_gpu ||
           layout->inherits_gpus;
}

static bool pick_gres(const struct step_layout *layout, struct layout_node *node)
{
    struct step_source source = node->source;
    record_free(node->part);
    node->part = record_new(&step_alloc__descriptor);
    if (layout->wants.is_part)
        return step_part_pick(&source, &layout->wants, node->part) &&
               step_pick_others(&source, &layout->wants, node->tasks, node->part);
    if (!picks_gpus(layout))
        source.free_gpus = step_gpus_of_type(&source, &layout->wants, "");
    uint32_t count = picks_gpus(layout) ? node->gpus : MIN(node->gpus, count_bits(source.free_gpus));
    return (!node->gpus || step_pick_gpus(&source, &layout->wants, count, node->tasks, node->part)) &&
           step_pick_others(&source, &layout->wants, node->tasks, node->part);
}

/* By --cpus-per-gpu and --mem-per-gpu. */
static bool has_room_for_gpus(const struct step_layout *layout, const struct layout_node *node)
{
    return (layout->overcommit || cpus_for_gpus(layout, node) <= node->free_cpus) &&
           (!node->gpus || layout->gpu_mem_mb <= node->free_mem_mb / node->gpus);
}

static bool try_layout(struct step_layout *layout, Step *const *running, size_t count)
{
    find_free(layout, running, count);
    if (!place_tasks(layout))
        return false;
    deal_gpus(layout);
    for (struct layout_node *node = layout->nodes; node < layout->nodes + layout->job->n_node_allocs; node++)
        if (node->chosen && (!has_room_for_gpus(layout, node) || !pick_gres(layout, node)))
            return false;
    return true;
}

static StepAlloc *finish_step_alloc(const struct step_layout *layout, struct layout_node *node, const Step *step)
{
    StepAlloc *node_alloc = node->part;
    node->part = NULL;
    node_alloc->node_index = node->index;
    node_alloc->mem_mb = layout->node_mem_mb + layout->cpu_mem_mb * node->tasks * layout->cpus_per_task +
                         layout->gpu_mem_mb * node->gpus;
    node_alloc->cpus =
        layout->request->exact ? (uint32_t)MIN(cpus_of_exact_step(layout, node), node->free_cpus) : node->free_cpus;
    node_alloc->ranks = xcalloc(node->tasks, sizeof(uint32_t));
    record_set_text(&node_alloc->node, node->source.node_alloc->node);
    if (node_alloc->cpus < node->source.node_alloc->n_cpus)
        step_pick_cpus(&node->source, step, layout->spec->gpu_bind, node->tasks, node_alloc);
    return node_alloc;
}

static void number_ranks(const struct step_layout *layout, Step *step)
{
    const JobSpec *spec = layout->spec;
    bool is_listed = spec->distribution == DISTRIBUTION__ARBITRARY && layout->listed.count == step->tasks;
    uint32_t turn = step->tasks;
    if (is_listed || spec->distribution == DISTRIBUTION__CYCLIC)
        turn = 1;
    else if (spec->distribution == DISTRIBUTION__PLANE)
        turn = MAX(spec->plane_size, 1);
    for (uint32_t rank = 0; rank < step->tasks;) {
        for (size_t i = 0; i < step->n_node_allocs && rank < step->tasks; i++) {
            StepAlloc *part = step->node_allocs[i];
            if (is_listed && layout->listed.items[rank] != part->node_index)
                continue;
            for (uint32_t dealt = 0; dealt < turn && part->n_ranks < layout->nodes[part->node_index].tasks; dealt++)
                part->ranks[part->n_ranks++] = rank++;
        }
    }
}

static void note_task_options(const struct step_layout *layout, const JobSpec *job_spec, Step *step)
{
    const JobSpec *spec = layout->spec, *dealing = spec->socket_turns || spec->core_turns ? spec : job_spec;
    SCOPED(arena, arena);
    SCOPED(gres_list, per_task);
    step->cpus_per_task = spec->cpus_per_task ? layout->cpus_per_task : 0;
    step->cpus_per_gpu = spec->cpus_per_gpu;
    step->threads_per_core = layout->threads_per_core;
    step->tasks_per_core = layout->tasks_per_core;
    step->tasks_per_socket = spec->ntasks_per_socket ? spec->ntasks_per_socket : job_spec->ntasks_per_socket;
    step->socket_turns = dealing->socket_turns;
    step->core_turns = dealing->core_turns;
    if (!step->socket_turns && layout->request->cluster->settings.fill_sockets)
        step->socket_turns = TURNS__BLOCK_TURNS;
    gres_parse(&arena, text_or(spec->gres_per_task, job_spec->gres_per_task), NULL, &per_task);
    VEC_EACH (gres, &per_task)
        if (sharing_named(gres->name))
            step->slices_per_task = (uint32_t)MIN(gres->count, UINT32_MAX);
}

/* A step that only counts its GPUs ties them to its tasks as its job did, if the counts agree on each node. */
static void tie_gpus_as_job_did(const struct step_layout *layout, const JobSpec *job_spec, Step *step)
{
    uint64_t per_task = gres_count_gpus(job_spec->gpus_per_task, "gpu"), per_gpu = job_spec->ntasks_per_gpu;
    if (step->gpus_per_task || step->tasks_per_gpu || !picks_gpus(layout) || (!per_task && !per_gpu))
        return;
    for (const struct layout_node *node = layout->nodes; node < layout->nodes + layout->job->n_node_allocs; node++)
        if (node->chosen && node->tasks * MAX(per_task, 1) != node->gpus * MAX(per_gpu, 1))
            return;
    step->gpus_per_task = (uint32_t)per_task;
    step->tasks_per_gpu = (uint32_t)per_gpu;
}

static void fill_step(struct step_layout *layout, const JobSpec *job_spec, Step *step)
{
    note_task_options(layout, job_spec, step);
    /* A step asks for a part of a GPU in order to run beside others, which it could not if it held every CPU. */
    step->holds_cpus = !layout->request->overlap && (layout->request->exact || !layout->wants.is_part);
    step->holds_gpus = !layout->request->overlap && picks_gpus(layout);
    step->gpus_per_task = layout->task_gpus;
    step->tasks_per_gpu = layout->tasks_per_gpu;
    tie_gpus_as_job_did(layout, job_spec, step);
    for (size_t i = 0; i < layout->job->n_node_allocs; i++) {
        if (layout->nodes[i].chosen) {
            RECORD_APPEND(step, node_allocs, finish_step_alloc(layout, &layout->nodes[i], step));
            step->tasks += layout->nodes[i].tasks;
        }
    }
    number_ranks(layout, step);
}

/* In the latest try. */
static bool lacks_cpus_for_gpus(const struct step_layout *layout)
{
    for (const struct layout_node *node = layout->nodes; node < layout->nodes + layout->job->n_node_allocs; node++)
        if (node->chosen && !has_room_for_gpus(layout, node))
            return true;
    return false;
}

static void describe_job(const struct step_layout *layout, struct buf *out)
{
    struct totals job = job_given(layout->job);
    buf_printf(out, "the job has %u node(s), %u CPU(s), ", job.nodes, job.cpus);
    format_gpu_count(out, totals_gpus(job));
    buf_printf(out, " GPU(s) and %" PRIu64 "M of memory", job.mem_mb);
}

/* Lifts one kind of demand at a time, to find which is to blame. The layout is spoilt. */
static void explain(struct step_layout *layout, struct error *err)
{
    SCOPED(buf, hint);
    enum error_code code = ERR_TOO_MANY_CPUS;
    bool is_part = layout->wants.is_part;
    layout->node_mem_mb = layout->cpu_mem_mb = layout->gpu_mem_mb = 0;
    bool for_memory = try_layout(layout, NULL, 0);
    bool for_cpus = lacks_cpus_for_gpus(layout);
    size_t open = 0;
    for (size_t i = 0; i < layout->job->n_node_allocs; i++)
        open += !layout->nodes[i].excluded;
    layout->node_gpus = layout->step_gpus = layout->task_gpus = layout->tasks_per_gpu = 0;
    step_wants_done(&layout->wants);
    layout->wants = (struct step_wants){0};
    if (layout->fewest > layout->job->n_node_allocs)
        code = ERR_INVALID_NODE_COUNT;
    else if (for_memory)
        code = ERR_INVALID_MEMORY;
    else if (open < MAX(layout->fewest, 1))
        code = ERR_NODE_CONFIG_UNAVAILABLE;
    else if (!for_cpus && try_layout(layout, NULL, 0))
        code = ERR_INVALID_GRES;
    if (is_part && code == ERR_INVALID_GRES)
        step_part_describe_job(layout, &hint);
    else
        describe_job(layout, &hint);
    error_set_code(err, code);
    error_hint(err, "%s", hint.data);
}

static enum step_verdict decide(struct step_layout *layout, const JobSpec *job_spec, Step *const *running, size_t count,
                                struct error *err)
{
    if (!layout_read_options(layout, job_spec, err))
        return STEP_NEVER_FITS;
    if (try_layout(layout, running, layout->request->overlap ? 0 : count))
        return STEP_FITS;
    if (try_layout(layout, NULL, 0))
        return STEP_MUST_WAIT;
    explain(layout, err);
    return STEP_NEVER_FITS;
}

enum step_verdict step_lay_out(const Job *job, const JobSpec *job_spec, Step *const *running, size_t running_count,
                               const struct step_request *request, Step *step, struct error *err)
{
    struct step_layout layout = {.job = job, .spec = request->spec, .request = request, .gpu_type = ""};
    layout.nodes = ARENA_NEW(&layout.arena, struct layout_node, job->n_node_allocs);
    for (uint32_t i = 0; i < job->n_node_allocs; i++) {
        int index = cluster_find_node(request->cluster, job->node_allocs[i]->node);
        layout.nodes[i] = (struct layout_node){.source = {.cluster = request->cluster,
                                                          .node = &request->cluster->nodes.items[MAX(index, 0)],
                                                          .node_alloc = job->node_allocs[i]},
                                               .index = i,
                                               .excluded = index < 0 || i < request->first_node ||
                                                           (request->unfit && request->unfit[i])};
    }

    enum step_verdict verdict = decide(&layout, job_spec, running, running_count, err);
    if (verdict == STEP_FITS)
        fill_step(&layout, job_spec, step);
    for (size_t i = 0; i < job->n_node_allocs; i++)
        record_free(layout.nodes[i].part);
    step_wants_done(&layout.wants);
    numbers_done(&layout.listed);
    arena_done(&layout.arena);
    return verdict;
}
