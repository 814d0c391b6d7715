/* What a step asks for, with what it leaves unsaid taken from its job. */
#include "base/hostlist.h"
#include "base/map.h"
#include "model/gres.h"
#include "model/request.h"
#include "sched/step_layout.h"

static uint32_t read_gpus(struct layout *layout, const char *text, const char *implied)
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
        count += MIN(gres->count, MOST_TASKS);
    }
    return (uint32_t)MIN(count, MOST_TASKS);
}

/* A step that says nothing of GPUs sees all the job's, and ties them to tasks as the job does. */
static void read_gpu_options(struct layout *layout, const JobSpec *job_spec)
{
    const JobSpec *spec = layout->spec;
    if (!layout->request->whole_job) {
        layout->node_gpus = read_gpus(layout, spec->gres, NULL);
        layout->node_gpus = MAX(layout->node_gpus, read_gpus(layout, spec->gpus_per_node, "gpu"));
        layout->step_gpus = read_gpus(layout, spec->gpus, "gpu");
    }
    bool silent =
        !layout->node_gpus && !layout->step_gpus && !layout->no_gpus && !*spec->gpus_per_task && !spec->ntasks_per_gpu;
    layout->task_gpus = read_gpus(layout, (silent ? job_spec : spec)->gpus_per_task, "gpu");
    layout->tasks_per_gpu = (silent ? job_spec : spec)->ntasks_per_gpu;

    struct step_wants *wants = &layout->wants;
    gres_parse(&wants->arena, (silent ? job_spec : spec)->gpus_per_task, "gpu", &wants->per_task);
    if (layout->request->whole_job)
        return;
    gres_parse(&wants->arena, spec->gres_per_task, NULL, &wants->per_task);
    gres_parse(&wants->arena, strcaseeq(spec->gres, "none") ? "" : spec->gres, NULL, &wants->per_node);
    gres_parse(&wants->arena, text_or(spec->gpus_per_node, strchr(spec->gpus, ',') ? spec->gpus : ""), "gpu",
               &wants->per_node);
    wants->gpu_mem_mb = spec->gpu_mem_mb;
    wants->require_links = strcaseeq(spec->gpu_links, "require");
}

static bool mark_nodes(struct layout *layout, struct error *err)
{
    SCOPED(words, listed);
    SCOPED(words, excluded);
    SCOPED(map, slots);
    if (!hostlist_expand(&layout->arena, layout->spec->nodelist, &listed, err) ||
        !hostlist_expand(&layout->arena, layout->spec->exclude, &excluded, err))
        return false;
    for (size_t i = 0; i < layout->job->n_shares; i++)
        map_put_text(&slots, layout->job->shares[i]->node, &layout->slots[i]);
    VEC_EACH (name, &excluded) {
        struct slot *slot = map_get_text(&slots, *name);
        if (slot)
            slot->excluded = true;
    }
    VEC_EACH (name, &listed) {
        struct slot *slot = map_get_text(&slots, *name);
        if (!slot && layout->request->whole_job)
            continue;
        if (!slot)
            return REFUSE(err, NO_SUCH_NODES, "%s is not one of the job's nodes", *name);
        slot->listed++;
        VEC_PUSH(&layout->listed, slot->index);
    }
    return true;
}

static void read_counts(struct layout *layout, const JobSpec *job_spec)
{
    const JobSpec *spec = layout->spec;
    uint32_t listed = 0, open = 0;
    for (size_t i = 0; i < layout->job->n_shares; i++) {
        listed += layout->slots[i].listed > 0;
        open += !layout->slots[i].excluded;
    }
    layout->cpus_per_task = MAX(spec->cpus_per_task, 1);
    layout->threads_per_core =
        spec->threads_per_core || spec->multithread ? spec->threads_per_core : job_spec->threads_per_core;
    layout->overcommit = spec->overcommit || job_spec->overcommit || layout->request->whole_job;
    bool counts_memory = layout->request->cluster->settings.track_memory && !layout->request->whole_job;
    layout->node_mem_mb = counts_memory && spec->mem_basis == MEMORY_BASIS__PER_NODE ? spec->mem_mb : 0;
    layout->cpu_mem_mb = counts_memory && spec->mem_basis == MEMORY_BASIS__PER_CPU ? spec->mem_mb : 0;
    layout->tasks_per_node = spec->ntasks_per_node;
    layout->tasks = spec->ntasks;
    if (!layout->tasks && layout->step_gpus && (layout->task_gpus || layout->tasks_per_gpu))
        layout->tasks = layout->task_gpus
                            ? MAX(1, layout->step_gpus / layout->task_gpus)
                            : (uint32_t)MIN((uint64_t)layout->step_gpus * layout->tasks_per_gpu, MOST_TASKS);

    /* With no count given, a step spreads over all the nodes it may use, as far as it has tasks and GPUs. */
    uint32_t spread = listed ? listed : open;
    spread = layout->tasks ? MIN(spread, layout->tasks) : spread;
    spread = layout->step_gpus ? MIN(spread, layout->step_gpus) : spread;
    layout->most = spec->min_nodes ? MAX(spec->min_nodes, MIN(spec->max_nodes, spread)) : spread;
    layout->fewest = spec->min_nodes ? spec->min_nodes : listed || !layout->tasks ? spread : 1;
    for (size_t i = 0; listed >= layout->most && i < layout->job->n_shares; i++)
        layout->slots[i].excluded |= listed && !layout->slots[i].listed;
}

bool layout_read_options(struct layout *layout, const JobSpec *job_spec, struct error *err)
{
    if (!mark_nodes(layout, err))
        return false;
    read_gpu_options(layout, job_spec);
    read_counts(layout, job_spec);
    return true;
}
