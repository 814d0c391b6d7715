#include "lib/explain/origins.h"
#include "lib/model/tenancy.h"

/* The partition's value, or else the site's. */
static const struct origin *find(const struct cluster *cluster, const struct partition *partition, const char *key)
{
    const struct origin *own = partition ? origin_find(partition->origins, key) : NULL;
    return own ? own : origin_find(cluster->settings.origins, key);
}

static void format_origin(struct buf *out, const struct origin *origin)
{
    buf_printf(out, "%s=%s ", origin->key, origin->text);
    if (origin->at.line)
        buf_printf(out, "at %s:%u", origin->at.file, origin->at.line);
    else
        buf_printf(out, "set with %s", origin->at.file);
}

static void tell(Explanation *explanation, const char *what, const struct origin *origin)
{
    SCOPED(buf, text);
    if (!origin)
        return;
    format_origin(&text, origin);
    explain_detail(explanation, "%s %s", what, text.data);
}

bool format_memory_default(struct buf *out, const struct cluster *cluster, const struct partition *partition,
                           const JobSpec *spec, MemoryBasis basis)
{
    static const char *const keys[] = {NULL, "DefMemPerNode", "DefMemPerCPU", "DefMemPerGPU"};
    const struct origin *origin =
        !spec->mem_basis && basis && (size_t)basis < COUNT(keys) ? find(cluster, partition, keys[basis]) : NULL;
    if (origin)
        format_origin(out, origin);
    return origin;
}

static void tell_amounts(const struct demand *demand, const JobSpec *spec, unsigned resources, Explanation *explanation)
{
    SCOPED(buf, text);
    const struct request *request = &demand->request;
    const struct cluster *cluster = demand->cluster;
    bool memory = resources & BIT(RESOURCE_MEMORY), cpus = resources & BIT(RESOURCE_CPUS);
    if (memory && format_memory_default(&text, cluster, demand->partition, spec, request->mem_basis))
        explain_detail(explanation, "its memory comes from %s", text.data);
    else if (memory && !request->mem_basis)
        explain_detail(
            explanation,
            "it named no amount of memory and the site has no default, so it needs the share that matches its CPUs");
    if ((cpus || (memory && request->mem_basis == MEMORY_BASIS__PER_CPU)) && request_wants_gpus(request) &&
        !spec->cpus_per_task && !spec->cpus_per_gpu)
        tell(explanation, "its count of CPUs comes from", find(cluster, demand->partition, "DefCpuPerGPU"));
    if (cpus && request->max_mem_per_cpu &&
        (request->cpus_per_task > MAX(spec->cpus_per_task, 1) ||
         request->min_cpus > MAX(spec->min_cpus, request->cpus_per_task)))
        tell(explanation, "it needs more CPUs than it asked for, to pay for its memory under",
             find(cluster, demand->partition, "MaxMemPerCPU"));
}

static void tell_sharing(const struct demand *demand, const JobSpec *spec, unsigned resources, Explanation *explanation)
{
    const struct partition *partition = demand->partition;
    const struct origin *oversubscribe = origin_find(partition->origins, "OverSubscribe");
    const struct origin *whole = origin_find(partition->origins, "Exclusive");
    if (!whole || !strcaseeq(whole->text, "NODE"))
        whole = oversubscribe;
    if (partition->cpu_unit == UNIT_NODE)
        whole = find(demand->cluster, NULL, "SelectType");

    if (resources && demand->request.exclusive && !spec_wants_whole_nodes(spec))
        tell(explanation, "it needs whole nodes because of", whole);
    if (!demand->request.tenancy.jobs_per_cpu)
        return;
    if (resources & BIT(RESOURCE_CPUS))
        tell(explanation, "a CPU counts as free until it has as many jobs that share as are allowed by", oversubscribe);
    if (resources & ~BIT(RESOURCE_CPUS))
        tell(explanation, "only CPUs are shared under", oversubscribe);
}

static bool has_blocker(const Explanation *explanation, const char *resource)
{
    for (size_t i = 0; i < explanation->n_blockers; i++)
        if (streq(explanation->blockers[i]->resource, resource))
            return true;
    return false;
}

void explain_origins(const struct shape *shape, const JobSpec *spec, unsigned resources, Explanation *explanation)
{
    const struct demand *demand = shape_demand(shape);
    const struct partition *partition = demand->partition;
    tell_amounts(demand, spec, resources, explanation);
    tell_sharing(demand, spec, resources, explanation);
    if (has_blocker(explanation, "gpu_links") && !*spec->gpu_links)
        tell(explanation, "it insists on links because of", find(demand->cluster, partition, "GpuLinksDef"));
    if (has_blocker(explanation, "near_cores") && !(spec->gres_flags & GRES_ENFORCE_BINDING))
        tell(explanation, "it insists on near cores because of", find(demand->cluster, NULL, "SelectTypeParameters"));
    if (has_blocker(explanation, "priority") && !spec->time_limit_min)
        tell(explanation, "its time limit comes from",
             origin_find(partition->origins, partition->default_time_min ? "DefaultTime" : "MaxTime"));
    if (shape_bar(shape) == REASON__PartitionTimeLimit)
        tell(explanation, "that limit is", origin_find(partition->origins, "MaxTime"));
    if (shape_bar(shape) == REASON__PartitionConfig && partition->max_cpus_per_socket)
        tell(explanation, "that limit is", origin_find(partition->origins, "MaxCPUsPerNode"));
    if (shape_bar(shape) == REASON__PartitionNodeLimit)
        tell(explanation, "that limit is",
             origin_find(partition->origins,
                         shape_smallest(shape)->nodes > partition->max_nodes ? "MaxNodes" : "MinNodes"));
}
