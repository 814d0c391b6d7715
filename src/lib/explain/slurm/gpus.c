#include "lib/explain/slurm/gpus.h"

#include "lib/base/bits.h"
#include "lib/base/hostlist.h"
#include "lib/model/cluster.h"

struct gpu_host {
    const char *name;
    const struct slurm_record *record; /* NULL if only a job or sinfo names it */
    GpuInfo *gpus[NODE_MAX_GPUS];
};

struct census {
    struct arena *arena;
    VEC(struct gpu_host *) hosts;
    struct map by_name;
    bool guessed, partial;
};

static struct gpu_host *host_named(struct census *census, const char *name)
{
    struct gpu_host *host = map_get_text(&census->by_name, name);
    if (host)
        return host;
    host = ARENA_NEW(census->arena, struct gpu_host, 1);
    host->name = name;
    map_put_text(&census->by_name, name, host);
    VEC_PUSH(&census->hosts, host);
    return host;
}

static GpuInfo *gpu_at(struct census *census, struct gpu_host *host, uint64_t index, const char *type)
{
    GpuInfo **gpu = &host->gpus[index];
    if (!*gpu) {
        gpu_info__init(*gpu = ARENA_NEW(census->arena, GpuInfo, 1));
        (*gpu)->node = (char *)host->name;
        (*gpu)->index = (uint32_t)index;
    }
    (*gpu)->type = (char *)text_or(type, (*gpu)->type);
    return *gpu;
}

static void add_configured(struct census *census, const struct slurm_record *node)
{
    SCOPED(slurm_gpu_list, list);
    struct gpu_host *host = host_named(census, slurm_text(node, "NodeName"));
    uint32_t next = 0;
    host->record = node;
    slurm_read_gpus(slurm_text(node, "Gres"), census->arena, &list);
    VEC_EACH (gpus, &list)
        for (uint32_t i = 0; i < gpus->count && next < NODE_MAX_GPUS; i++)
            gpu_at(census, host, next++, gpus->type);
}

static void mark_used(struct census *census, struct gpu_host *host, const char *gres, GpuHolder *holder)
{
    SCOPED(slurm_gpu_list, list);
    slurm_read_gpus(gres, census->arena, &list);
    VEC_EACH (gpus, &list) {
        EACH_BIT (index, gpus->indexes) {
            GpuInfo *gpu = gpu_at(census, host, index, gpus->type);
            GpuHolder **holders = ARENA_NEW(census->arena, GpuHolder *, gpu->n_holders + 1);
            for (size_t i = 0; i < gpu->n_holders; i++)
                holders[i] = gpu->holders[i];
            holders[gpu->n_holders] = holder;
            gpu->holders = holders;
            gpu->n_holders += holder != NULL;
            gpu->state = GPU_INFO__STATE__allocated;
        }
    }
}

/* Each "Nodes=" is followed by what the job has on those. */
static void add_job(struct census *census, const struct slurm_record *job)
{
    SCOPED(words, names);
    struct error unused;
    GpuHolder *holder = ARENA_NEW(census->arena, GpuHolder, 1);
    gpu_holder__init(holder);
    holder->job_id = (uint32_t)slurm_number(job, "JobId");
    holder->job = (char *)slurm_job_label(job, census->arena);
    holder->name = (char *)slurm_text(job, "JobName");
    holder->user = (char *)slurm_job_user(job, census->arena);
    holder->end_time = streq(slurm_text(job, "TimeLimit"), "UNLIMITED") ? 0 : slurm_time(job, "EndTime");
    VEC_EACH (pair, job) {
        if (streq(pair->key, "Nodes")) {
            names.count = 0;
            hostlist_expand(census->arena, pair->value, &names, &unused);
        }
        for (size_t i = 0; list_has("GRES,GRES_IDX", pair->key) && i < names.count; i++)
            mark_used(census, host_named(census, names.items[i]), pair->value, holder);
    }
}

/* Where only a count is known, the first free ones stand for those in use. */
static void settle(struct census *census, struct gpu_host *host)
{
    const char *outage = slurm_node_outage(host->record, census->arena);
    uint64_t used = slurm_tres(slurm_text(host->record, "AllocTRES"), "gres/gpu");
    for (size_t i = 0; i < NODE_MAX_GPUS; i++)
        used -= used && host->gpus[i] && host->gpus[i]->state;
    for (GpuInfo **gpu = host->gpus; gpu < host->gpus + NODE_MAX_GPUS; gpu++) {
        if (*gpu && !(*gpu)->state && used) {
            (*gpu)->state = GPU_INFO__STATE__allocated;
            census->guessed = true;
            used--;
        }
        census->partial |= *gpu && !host->record;
        if (!*gpu || !*outage)
            continue;
        (*gpu)->reason = arena_printf(census->arena, "its node is %s", outage);
        if (!strstr(outage, "DRAIN"))
            (*gpu)->state = GPU_INFO__STATE__down;
        else
            (*gpu)->state = (*gpu)->state ? GPU_INFO__STATE__draining : GPU_INFO__STATE__drained;
    }
}

static int by_name(const void *a, const void *b)
{
    return text_compare_natural((*(struct gpu_host *const *)a)->name, (*(struct gpu_host *const *)b)->name);
}

void slurm_list_gpus(const struct slurm_view *view, struct arena *arena, GpuList *list)
{
    struct census census = {.arena = arena};
    bool unnamed = false;
    VEC_EACH (node, &view->nodes) {
        add_configured(&census, node);
        mark_used(&census, host_named(&census, slurm_text(node, "NodeName")), slurm_text(node, "GresUsed"), NULL);
    }
    VEC_EACH (pair, &view->gres_used)
        mark_used(&census, host_named(&census, pair->key), pair->value, NULL);
    VEC_EACH (job, &view->jobs)
        if (slurm_job_holds(job))
            add_job(&census, job);
    VEC_SORT(&census.hosts, by_name);
    list->gpus = ARENA_NEW(arena, GpuInfo *, census.hosts.count * NODE_MAX_GPUS);
    VEC_EACH (host, &census.hosts) {
        settle(&census, *host);
        for (GpuInfo **gpu = (*host)->gpus; gpu < (*host)->gpus + NODE_MAX_GPUS; gpu++) {
            list->gpus[list->n_gpus] = *gpu;
            list->n_gpus += *gpu != NULL;
            unnamed |= *gpu && (*gpu)->state == GPU_INFO__STATE__allocated && !(*gpu)->n_holders;
        }
    }
    list->notes = arena_printf(
        arena, "Slurm does not tell a GPU's memory, use, clock, links or UUID.\n%s%s%s",
        unnamed ? "Some GPUs' jobs are hidden (PrivateData), or not in the output of `scontrol -d show job`.\n" : "",
        census.guessed ? "On some nodes only the count of GPUs in use is known, and not which they are.\n" : "",
        census.partial ? "Some nodes are not in the output of `scontrol show node`, so their free GPUs are not known.\n"
                       : "");
    VEC_FREE(&census.hosts);
    map_done(&census.by_name);
}
