#include "lib/steps/options.h"

#include "lib/base/hostlist.h"
#include "lib/base/map.h"
#include "lib/model/gres.h"
#include "lib/model/request.h"
#include "lib/model/tenancy.h"
#include "lib/model/threads.h"
#include "lib/steps/gpu_part.h"

static uint32_t read_gpus(struct step_layout *layout, const char *text, const char *implied)
{
    SCOPED(gres_list, list);
    uint64_t count = 0;
    if (strcaseeq(text, "none") || !gres_parse(&layout->arena, text, implied, &list))
        list.count = 0;
    layout->no_gpus |= strcaseeq(text, "none");
    VEC_EACH (gres, &list) {
        if (!strcaseeq(gres->name, "gpu"))
            continue;
        layout->no_gpus |= !gres->count;
        layout->gpu_type = count ? "" : text_or(gres->type, layout->gpu_type);
        count += MIN(gres->count, MAX_TASKS);
    }
    return (uint32_t)MIN(count, MAX_TASKS);
}

/* Of those that the job has on one of its nodes. Some may be too small, or have left the config. */
static uint32_t count_usable_gpus(const struct step_layout *layout, size_t node_index)
{
    const struct step_source *source = &layout->nodes[node_index].source;
    uint32_t count = 0;
    EACH_BIT (gpu, step_gpus_of_type(source, &layout->wants, ""))
        if (node_gpu_bit(source->node, source->node_alloc->gpus[gpu]))
            count++;
    return count;
}

/* An exclusive job has more GPUs than its --gpus. They are dealt out to its nodes in turn. */
static void deal_job_gpus(struct step_layout *layout, uint64_t left)
{
    for (uint32_t level = 1; left && level <= NODE_MAX_GPUS; level++) {
        for (size_t i = 0; left && i < layout->job->n_node_allocs; i++) {
            if (count_usable_gpus(layout, i) >= level) {
                layout->nodes[i].inherited_gpus++;
                left--;
            }
        }
    }
}

/* The step takes the GPUs that the job asked for, and holds them. */
static void inherit_gpus(struct step_layout *layout, const JobSpec *job_spec)
{
    SCOPED(gres_list, asked);
    uint64_t per_node = gres_count_gpus(job_spec->gpus_per_node, "gpu");
    uint64_t in_all = gres_count_gpus(job_spec->gpus, "gpu");
    if (per_node) {
        gres_parse(&layout->wants.arena, job_spec->gpus_per_node, "gpu", &asked);
    } else if (gres_count_gpus(job_spec->gpus_per_socket, "gpu")) {
        per_node = NODE_MAX_GPUS;
    } else if ((per_node = gres_count_gpus(job_spec->gres, NULL))) {
        gres_parse(&layout->wants.arena, job_spec->gres, NULL, &asked);
    } else if (in_all) {
        gres_parse(&layout->wants.arena, job_spec->gpus, "gpu", &asked);
    } else {
        return;
    }
    layout->inherits_gpus = true;
    for (size_t i = 0; i < layout->job->n_node_allocs; i++)
        layout->nodes[i].inherited_gpus = (uint32_t)MIN(per_node, count_usable_gpus(layout, i));
    layout->job_gpus = per_node ? 0 : (uint32_t)MIN(in_all, MAX_TASKS);
    deal_job_gpus(layout, layout->job_gpus);
    VEC_EACH (gres, &asked)
        if (strcaseeq(gres->name, "gpu"))
            VEC_PUSH(&layout->wants.inherited, *gres);
}

/* A step that says nothing of GPUs asks for them as its job did. */
static void read_gpu_options(struct step_layout *layout, const JobSpec *job_spec)
{
    const JobSpec *spec = layout->spec;
    if (!layout->request->whole_job) {
        layout->node_gpus = read_gpus(layout, spec->gres, NULL);
        layout->node_gpus = MAX(layout->node_gpus, read_gpus(layout, spec->gpus_per_node, "gpu"));
        layout->step_gpus = read_gpus(layout, spec->gpus, "gpu");
    }
    layout->wants.is_part &= !layout->no_gpus;
    if (layout->wants.is_part)
        layout->node_gpus = 1;
    bool silent =
        !layout->node_gpus && !layout->step_gpus && !layout->no_gpus && !*spec->gpus_per_task && !spec->ntasks_per_gpu;
    bool inherits = silent && !layout->request->all_gpus;
    const JobSpec *asker = inherits ? job_spec : spec;
    layout->task_gpus = read_gpus(layout, asker->gpus_per_task, "gpu");
    layout->tasks_per_gpu = asker->ntasks_per_gpu;

    struct step_wants *wants = &layout->wants;
    gres_parse(&wants->arena, asker->gpus_per_task, "gpu", &wants->per_task);
    wants->gpu_mem_mb = spec->gpu_mem_mb;
    if (inherits && !layout->task_gpus && !layout->tasks_per_gpu)
        inherit_gpus(layout, job_spec);
    if (layout->request->whole_job)
        return;
    gres_parse(&wants->arena, spec->gres_per_task, NULL, &wants->per_task);
    gres_parse(&wants->arena, strcaseeq(spec->gres, "none") ? "" : spec->gres, NULL, &wants->per_node);
    gres_parse(&wants->arena, text_or(spec->gpus_per_node, strchr(spec->gpus, ',') ? spec->gpus : ""), "gpu",
               &wants->per_node);
    wants->require_links = strcaseeq(spec->gpu_links, "require");
}

static bool mark_nodes(struct step_layout *layout, struct error *err)
{
    SCOPED(words, listed);
    SCOPED(words, excluded);
    SCOPED(map, by_name);
    if (!hostlist_expand(&layout->arena, layout->spec->nodelist, &listed, err) ||
        !hostlist_expand(&layout->arena, layout->spec->exclude, &excluded, err))
        return false;
    for (size_t i = 0; i < layout->job->n_node_allocs; i++)
        map_put_text(&by_name, layout->job->node_allocs[i]->node, &layout->nodes[i]);
    VEC_EACH (name, &excluded) {
        struct layout_node *node = map_get_text(&by_name, *name);
        if (node)
            node->excluded = true;
    }
    VEC_EACH (name, &listed) {
        struct layout_node *node = map_get_text(&by_name, *name);
        if (!node && layout->request->whole_job)
            continue;
        if (!node)
            return REFUSE(err, ERR_NODE_CONFIG_UNAVAILABLE, "%s is not one of the job's nodes", *name);
        node->listed++;
        VEC_PUSH(&layout->listed, node->index);
    }
    return true;
}

static void read_cpu_options(struct step_layout *layout, const JobSpec *job_spec)
{
    const JobSpec *spec = layout->spec;
    const struct step_request *request = layout->request;
    layout->cpus_per_task = MAX(spec->cpus_per_task, 1);
    if (request->whole_job && spec->cpus_per_task)
        layout->cpus_per_task = job_cpus_per_task(layout->job, job_spec);
    layout->threads_per_core =
        spec->threads_per_core || spec->multithread ? spec->threads_per_core : job_spec->threads_per_core;
    layout->tasks_per_core = spec->ntasks_per_core ? spec->ntasks_per_core : job_spec->ntasks_per_core;
}

/* Of a list of node counts, a step takes the greatest that its job has. */
static void keep_to_node_counts(struct step_layout *layout)
{
    struct node_counts counts;
    if (!node_counts_of(layout->spec, &counts))
        return;
    while (!node_counts_allow(&counts, layout->most) && layout->most > layout->fewest)
        layout->most--;
    layout->fewest = layout->most;
}

static void read_counts(struct step_layout *layout, const JobSpec *job_spec)
{
    const JobSpec *spec = layout->spec;
    uint32_t listed = 0, open = 0;
    for (size_t i = 0; i < layout->job->n_node_allocs; i++) {
        listed += layout->nodes[i].listed > 0;
        open += !layout->nodes[i].excluded;
    }
    layout->overcommit = spec->overcommit || job_spec->overcommit || layout->request->whole_job;
    bool counts_memory = layout->request->cluster->settings.track_memory && !layout->request->whole_job;
    layout->node_mem_mb = counts_memory && spec->mem_basis == MEMORY_BASIS__PER_NODE ? spec->mem_mb : 0;
    layout->cpu_mem_mb = counts_memory && spec->mem_basis == MEMORY_BASIS__PER_CPU ? spec->mem_mb : 0;
    layout->gpu_mem_mb = counts_memory && spec->mem_basis == MEMORY_BASIS__PER_GPU ? spec->mem_mb : 0;
    layout->tasks_per_node = spec->ntasks_per_node;
    layout->tasks = spec->ntasks;
    if (!layout->tasks && layout->step_gpus && (layout->task_gpus || layout->tasks_per_gpu))
        layout->tasks = layout->task_gpus
                            ? MAX(1, layout->step_gpus / layout->task_gpus)
                            : (uint32_t)MIN((uint64_t)layout->step_gpus * layout->tasks_per_gpu, MAX_TASKS);

    /* With no count given, a step spreads over all the nodes it may use, as far as it has tasks and GPUs. */
    uint32_t spread = listed ? listed : open;
    if (layout->tasks)
        spread = MIN(spread, layout->tasks);
    if (layout->step_gpus)
        spread = MIN(spread, layout->step_gpus);
    if (layout->wants.billionths)
        spread = MIN(spread, 1);
    if (spec->min_nodes) {
        layout->fewest = spec->min_nodes;
        layout->most = MAX(spec->min_nodes, MIN(spec->max_nodes, spread));
        keep_to_node_counts(layout);
    } else {
        layout->fewest = listed || !layout->tasks ? spread : 1;
        layout->most = spread;
    }
    for (size_t i = 0; listed && listed >= layout->most && i < layout->job->n_node_allocs; i++)
        if (!layout->nodes[i].listed)
            layout->nodes[i].excluded = true;
}

static bool has_whole_nodes(const struct step_layout *layout, const JobSpec *job_spec)
{
    const struct cluster *cluster = layout->request->cluster;
    const struct partition *partition = cluster_find_partition(cluster, layout->job->partition);
    if (spec_wants_whole_nodes(job_spec))
        return true;
    if (cluster->settings.cpu_unit == UNIT_NODE)
        return true;
    return partition && partition->is_exclusive;
}

/* DefCpuPerGPU counts as the job's own word, unless it is only a share of whatever cores there are. */
static uint32_t job_cpus_per_gpu(const struct step_layout *layout, const JobSpec *job_spec)
{
    const struct cluster *cluster = layout->request->cluster;
    const struct partition *partition = cluster_find_partition(cluster, layout->job->partition);
    if (job_spec->cpus_per_gpu || job_spec->cpus_per_task)
        return job_spec->cpus_per_gpu;
    uint32_t usual = cluster->settings.defaults.cpus_per_gpu;
    if (partition && partition->defaults.cpus_per_gpu)
        usual = partition->defaults.cpus_per_gpu;
    return usual == SHARE_OF_CORES ? 0 : usual;
}

/* With --cpus-per-task and no count of tasks, they fill the cores that the job asked for. Those that only pay for --mem
 * start no more tasks, and a job of one CPU starts one. */
static void count_default_tasks(struct step_layout *layout, const JobSpec *job_spec)
{
    const JobSpec *spec = layout->spec;
    bool is_counted = spec->ntasks || spec->ntasks_per_node || job_spec->ntasks || job_spec->ntasks_per_node;
    bool is_tied_to_gpus = layout->task_gpus || layout->tasks_per_gpu;
    for (size_t i = 0; i < layout->job->n_node_allocs; i++)
        layout->nodes[i].default_tasks = 1;
    if (!spec->cpus_per_task || is_counted || is_tied_to_gpus)
        return;
    bool whole_nodes = has_whole_nodes(layout, job_spec);
    uint64_t per_gpu = job_cpus_per_gpu(layout, job_spec);
    uint64_t per_node = MAX(job_cpus_per_task(layout->job, job_spec), job_spec->min_cpus);
    for (size_t i = 0; i < layout->job->n_node_allocs; i++) {
        struct layout_node *node = &layout->nodes[i];
        const NodeAlloc *node_alloc = node->source.node_alloc;
        uint64_t cpus = threads_usable(node->source.node, layout->threads_per_core, node_alloc->n_cpus);
        uint64_t asked = MAX(per_node, per_gpu * node_alloc->n_gpus);
        uint32_t per_core = threads_used_per_core(node->source.node, layout->threads_per_core);
        if (!whole_nodes)
            cpus = MIN(cpus, asked > 1 ? divide_up(asked, per_core) * per_core : asked);
        node->default_tasks = (uint32_t)MAX(cpus / layout->cpus_per_task, 1);
    }
}

bool layout_read_options(struct step_layout *layout, const JobSpec *job_spec, struct error *err)
{
    if (!mark_nodes(layout, err) || !step_part_read(layout, job_spec, err))
        return false;
    read_gpu_options(layout, job_spec);
    read_cpu_options(layout, job_spec);
    read_counts(layout, job_spec);
    count_default_tasks(layout, job_spec);
    return true;
}
