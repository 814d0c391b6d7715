#include "lib/steps/steps.h"

#include <inttypes.h>

#include "lib/model/request.h"
#include "lib/model/topology.h"
#include "lib/steps/layout.h"

/* With the threads that it must leave idle. */
static uint64_t cpus_held(const struct layout *layout, const struct slot *slot, uint64_t used)
{
    uint32_t threads = layout->threads_per_core, per_core = slot->source.node->cpus_per_core;
    return threads && threads < per_core ? divide_up(used, threads) * per_core : used;
}

static void find_free(struct layout *layout, Step *const *running, size_t count)
{
    for (size_t i = 0; i < layout->job->n_node_allocs; i++) {
        struct slot *slot = &layout->slots[i];
        slot->free_cpus = (uint32_t)slot->source.node_alloc->n_cpus;
        slot->free_mem_mb = slot->source.node_alloc->mem_mb;
        slot->tasks = slot->gpus = 0;
        slot->chosen = false;
        slot->source = (struct step_source){slot->source.cluster, slot->source.node, slot->source.node_alloc,
                                            step_gpus_of_type(&slot->source, &layout->wants, layout->gpu_type)};
    }
    for (size_t i = 0; i < count; i++) {
        for (size_t j = 0; j < running[i]->n_node_allocs; j++) {
            const StepAlloc *used = running[i]->node_allocs[j];
            struct slot *slot = &layout->slots[used->node_index];
            slot->free_cpus -= running[i]->holds_cpus ? MIN(slot->free_cpus, used->cpus) : 0;
            slot->free_mem_mb -= running[i]->holds_cpus ? MIN(slot->free_mem_mb, used->mem_mb) : 0;
            for (size_t cpu = 0; running[i]->holds_cpus && cpu < used->n_cpu_list; cpu++)
                bits_add(slot->source.busy_cpus, used->cpu_list[cpu]);
            for (size_t gpu = 0; running[i]->holds_gpus && gpu < used->n_gpus; gpu++)
                slot->source.free_gpus &= ~BIT(used->gpus[gpu]);
            if (running[i]->holds_cpus)
                step_source_subtract(&slot->source, used);
        }
    }
}

static uint32_t tasks_that_fit(const struct layout *layout, const struct slot *slot)
{
    uint32_t gpus = count_bits(slot->source.free_gpus);
    if (slot->excluded || gpus < MAX(layout->node_gpus, layout->step_gpus > 0) || !slot->free_cpus ||
        (!layout->request->exact && slot->free_cpus < slot->source.node_alloc->n_cpus))
        return 0;
    if (gpus < slot->inherited_gpus)
        return 0;
    uint64_t most =
        layout->overcommit ? NODE_MAX_CPUS : slot->free_cpus / cpus_held(layout, slot, layout->cpus_per_task);
    gpus = layout->node_gpus ? layout->node_gpus : gpus;
    if (layout->task_gpus)
        most = MIN(most, gpus / layout->task_gpus);
    else if (layout->tasks_per_gpu)
        most = MIN(most, (uint64_t)gpus * layout->tasks_per_gpu);
    if (layout->node_mem_mb > slot->free_mem_mb)
        return 0;
    if (layout->cpu_mem_mb)
        most = MIN(most, slot->free_mem_mb / layout->cpu_mem_mb / layout->cpus_per_task);
    if (layout->tasks_per_node)
        most = !layout->tasks && most < layout->tasks_per_node ? 0 : MIN(most, layout->tasks_per_node);
    return (uint32_t)most;
}

/* The best slot not yet chosen: one that was listed, then, if `roomiest`, the one with most room, then the first. */
static struct slot *next_slot(const struct layout *layout, bool roomiest)
{
    struct slot *best = NULL;
    for (size_t i = 0; i < layout->job->n_node_allocs; i++) {
        struct slot *slot = &layout->slots[i];
        if (slot->chosen || !slot->max_tasks)
            continue;
        bool roomier =
            best && (layout->step_gpus ? count_bits(slot->source.free_gpus) > count_bits(best->source.free_gpus)
                                       : slot->max_tasks > best->max_tasks);
        if (!best || (slot->listed && !best->listed) || (roomiest && roomier && !slot->listed == !best->listed))
            best = slot;
    }
    return best;
}

static bool choose_slots(struct layout *layout, bool roomiest)
{
    uint64_t nodes = 0, tasks = 0, gpus = 0;
    for (size_t i = 0; i < layout->job->n_node_allocs; i++) {
        layout->slots[i].max_tasks = tasks_that_fit(layout, &layout->slots[i]);
        layout->slots[i].chosen = false;
        if (layout->slots[i].listed && !layout->slots[i].max_tasks && layout->listed.count <= layout->most)
            return false;
    }
    for (struct slot *slot; nodes < layout->most && (slot = next_slot(layout, roomiest)); nodes++) {
        slot->chosen = true;
        tasks += slot->max_tasks;
        gpus += count_bits(slot->source.free_gpus);
    }
    return nodes && nodes >= layout->fewest && tasks >= layout->tasks && gpus >= layout->step_gpus;
}

/* Tasks go first where the job planned them, and then wherever there is room. */
static void deal_tasks(struct layout *layout)
{
    uint32_t left = layout->tasks,
             turn = layout->spec->distribution == DISTRIBUTION__PLANE ? MAX(layout->spec->plane_size, 1) : 1;
    struct slot *end = layout->slots + layout->job->n_node_allocs;
    for (struct slot *slot = layout->slots; slot < end; slot++) {
        if (!slot->chosen)
            continue;
        if (layout->tasks)
            slot->tasks = 1;
        else if (layout->tasks_per_node || layout->tasks_per_gpu)
            slot->tasks = slot->max_tasks;
        else
            slot->tasks = MIN(slot->default_tasks, slot->max_tasks);
        left -= MIN(left, slot->tasks);
    }
    turn = layout->spec->pack ? MAX_TASKS : turn;
    for (int planned = layout->tasks == job_given(layout->job).tasks && turn == 1; planned >= 0; planned--) {
        for (uint64_t level = turn; left && level < (uint64_t)NODE_MAX_CPUS + turn; level += turn) {
            for (struct slot *slot = layout->slots; slot < end; slot++) {
                uint64_t most =
                    MIN(level, planned ? MIN(slot->source.node_alloc->tasks, slot->max_tasks) : slot->max_tasks);
                uint32_t more = slot->chosen && most > slot->tasks ? (uint32_t)MIN(most - slot->tasks, left) : 0;
                slot->tasks += more;
                left -= more;
            }
        }
    }
}

static void deal_gpus(struct layout *layout)
{
    uint32_t left = layout->step_gpus;
    struct slot *end = layout->slots + layout->job->n_node_allocs;
    for (struct slot *slot = layout->slots; slot < end; slot++) {
        if (!slot->chosen || layout->no_gpus)
            continue;
        if (layout->node_gpus)
            slot->gpus = layout->node_gpus;
        else if (layout->task_gpus)
            slot->gpus = slot->tasks * layout->task_gpus;
        else if (layout->tasks_per_gpu)
            slot->gpus = (uint32_t)divide_up(slot->tasks, layout->tasks_per_gpu);
        else if (layout->inherits_gpus)
            slot->gpus = slot->inherited_gpus;
        else if (!layout->step_gpus)
            slot->gpus = (uint32_t)slot->source.node_alloc->n_gpus;
        left -= MIN(left, slot->gpus);
    }
    for (uint32_t level = 1; left && level <= NODE_MAX_GPUS; level++) {
        for (struct slot *slot = layout->slots; left && slot < end; slot++) {
            if (slot->chosen && slot->gpus < MIN(level, count_bits(slot->source.free_gpus))) {
                slot->gpus++;
                left--;
            }
        }
    }
}

static bool fix_tasks(struct layout *layout)
{
    for (size_t i = 0; i < layout->job->n_node_allocs; i++) {
        struct slot *slot = &layout->slots[i];
        slot->tasks = layout->request->whole_job ? slot->source.node_alloc->tasks : slot->listed;
        if (layout->request->whole_job && slot->tasks == 1)
            slot->tasks = slot->default_tasks;
        slot->chosen = slot->tasks;
        if (!layout->request->whole_job && slot->tasks > tasks_that_fit(layout, slot))
            return false;
    }
    return layout->request->whole_job || layout->listed.count;
}

static bool picks_gpus(const struct layout *layout)
{
    return layout->node_gpus || layout->step_gpus || layout->task_gpus || layout->tasks_per_gpu ||
           layout->inherits_gpus;
}

static bool pick_gres(const struct layout *layout, struct slot *slot)
{
    struct step_source source = slot->source;
    record_free(slot->part);
    slot->part = record_new(&step_alloc__descriptor);
    if (!picks_gpus(layout))
        source.free_gpus = step_gpus_of_type(&source, &layout->wants, "");
    uint32_t count = picks_gpus(layout) ? slot->gpus : MIN(slot->gpus, count_bits(source.free_gpus));
    return (!slot->gpus || step_pick_gpus(&source, &layout->wants, count, slot->tasks, slot->part)) &&
           step_pick_others(&source, &layout->wants, slot->tasks, slot->part);
}

static bool try_layout(struct layout *layout, Step *const *running, size_t count)
{
    bool fixed = layout->request->whole_job || layout->spec->distribution == DISTRIBUTION__ARBITRARY;
    find_free(layout, running, count);
    if (fixed ? !fix_tasks(layout) : !choose_slots(layout, false) && !choose_slots(layout, true))
        return false;
    if (!fixed)
        deal_tasks(layout);
    deal_gpus(layout);
    for (struct slot *slot = layout->slots; slot < layout->slots + layout->job->n_node_allocs; slot++)
        if (slot->chosen && !pick_gres(layout, slot))
            return false;
    return true;
}

static StepAlloc *finish_step_alloc(const struct layout *layout, struct slot *slot, const Step *step)
{
    StepAlloc *node_alloc = slot->part;
    uint64_t cpus = MAX(slot->tasks * cpus_held(layout, slot, layout->cpus_per_task),
                        cpus_held(layout, slot, (uint64_t)slot->gpus * layout->spec->cpus_per_gpu));
    slot->part = NULL;
    node_alloc->node_index = slot->index;
    node_alloc->mem_mb = layout->node_mem_mb + layout->cpu_mem_mb * slot->tasks * layout->cpus_per_task;
    node_alloc->cpus = layout->request->exact ? (uint32_t)MIN(cpus, slot->free_cpus) : slot->free_cpus;
    node_alloc->ranks = xcalloc(slot->tasks, sizeof(uint32_t));
    record_set_text(&node_alloc->node, slot->source.node_alloc->node);
    if (node_alloc->cpus < slot->source.node_alloc->n_cpus)
        step_pick_cpus(&slot->source, step, layout->spec->gpu_bind, slot->tasks, node_alloc);
    return node_alloc;
}

static void number_ranks(const struct layout *layout, Step *step)
{
    const JobSpec *spec = layout->spec;
    uint32_t turn = spec->distribution == DISTRIBUTION__CYCLIC  ? 1
                    : spec->distribution == DISTRIBUTION__PLANE ? MAX(spec->plane_size, 1)
                                                                : step->tasks;
    for (uint32_t rank = 0; rank < step->tasks;) {
        bool listed = spec->distribution == DISTRIBUTION__ARBITRARY && layout->listed.count == step->tasks;
        for (size_t i = 0; i < step->n_node_allocs && rank < step->tasks; i++) {
            StepAlloc *node_alloc = step->node_allocs[i];
            if (listed && layout->listed.items[rank] != node_alloc->node_index)
                continue;
            for (uint32_t dealt = 0;
                 dealt < (listed ? 1 : turn) && node_alloc->n_ranks < layout->slots[node_alloc->node_index].tasks;
                 dealt++)
                node_alloc->ranks[node_alloc->n_ranks++] = rank++;
        }
    }
}

static void note_task_options(const struct layout *layout, const JobSpec *job_spec, Step *step)
{
    const JobSpec *spec = layout->spec, *dealing = spec->socket_turns || spec->core_turns ? spec : job_spec;
    SCOPED(arena, arena);
    SCOPED(gres_list, per_task);
    step->cpus_per_task = spec->cpus_per_task;
    step->cpus_per_gpu = spec->cpus_per_gpu;
    step->threads_per_core = layout->threads_per_core;
    step->tasks_per_core = spec->ntasks_per_core ? spec->ntasks_per_core : job_spec->ntasks_per_core;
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

static void fill_step(struct layout *layout, const JobSpec *job_spec, Step *step)
{
    note_task_options(layout, job_spec, step);
    step->holds_cpus = !layout->request->overlap;
    step->holds_gpus = !layout->request->overlap && picks_gpus(layout);
    step->gpus_per_task = layout->task_gpus;
    step->tasks_per_gpu = layout->tasks_per_gpu;
    for (size_t i = 0; i < layout->job->n_node_allocs; i++) {
        if (layout->slots[i].chosen) {
            RECORD_APPEND(step, node_allocs, finish_step_alloc(layout, &layout->slots[i], step));
            step->tasks += layout->slots[i].tasks;
        }
    }
    number_ranks(layout, step);
}

static void explain(struct layout *layout, struct error *err)
{
    struct totals job = job_given(layout->job);
    enum error_code code = ERR_TOO_MANY_CPUS;
    layout->node_mem_mb = layout->cpu_mem_mb = 0;
    bool for_memory = try_layout(layout, NULL, 0);
    size_t open = 0;
    for (size_t i = 0; i < layout->job->n_node_allocs; i++)
        open += !layout->slots[i].excluded;
    layout->node_gpus = layout->step_gpus = layout->task_gpus = layout->tasks_per_gpu = 0;
    step_wants_done(&layout->wants);
    layout->wants = (struct step_wants){0};
    if (layout->fewest > job.nodes)
        code = ERR_INVALID_NODE_COUNT;
    else if (for_memory)
        code = ERR_INVALID_MEMORY;
    else if (open < MAX(layout->fewest, 1))
        code = ERR_NODE_CONFIG_UNAVAILABLE;
    else if (try_layout(layout, NULL, 0))
        code = ERR_INVALID_GRES;
    error_set_code(err, code);
    error_hint(err, "the job has %u node(s), %u CPU(s), %u GPU(s) and %" PRIu64 "M of memory", job.nodes, job.cpus,
               job.gpus, job.mem_mb);
}

static enum step_verdict decide(struct layout *layout, const JobSpec *job_spec, Step *const *running, size_t count,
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
    struct layout layout = {.job = job, .spec = request->spec, .request = request, .gpu_type = ""};
    layout.slots = ARENA_NEW(&layout.arena, struct slot, job->n_node_allocs);
    for (uint32_t i = 0; i < job->n_node_allocs; i++) {
        int node = cluster_find_node(request->cluster, job->node_allocs[i]->node);
        layout.slots[i] = (struct slot){
            .source = {request->cluster, &request->cluster->nodes.items[MAX(node, 0)], job->node_allocs[i]},
            .index = i,
            .excluded = node < 0 || i < request->first_share || (request->unfit && request->unfit[i])};
    }

    enum step_verdict verdict = decide(&layout, job_spec, running, running_count, err);
    if (verdict == STEP_FITS)
        fill_step(&layout, job_spec, step);
    for (size_t i = 0; i < job->n_node_allocs; i++)
        record_free(layout.slots[i].part);
    step_wants_done(&layout.wants);
    numbers_done(&layout.listed);
    arena_done(&layout.arena);
    return verdict;
}
