#include "lib/model/tenancy.h"

bool spec_wants_whole_nodes(const JobSpec *spec)
{
    return (spec->exclusive && !spec->exclusive_to_owner) || spec->specialized_case || spec->reboot;
}

/* A cap that no node could reach is left out, so that it costs nothing. */
static uint32_t cap_of(uint32_t configured)
{
    return configured < NODE_MAX_CPUS ? configured : 0;
}

static void add_caps(struct tenancy *tenancy, const struct partition *partition, bool has_whole_nodes)
{
    tenancy->max_node_cpus = cap_of(partition->max_cpus_per_node);
    tenancy->max_socket_cpus = has_whole_nodes ? 0 : cap_of(partition->max_cpus_per_socket);
}

void request_add_tenancy(const struct partition *partition, const JobSpec *spec, struct request *request)
{
    bool offers = partition->oversubscription == OVERSUBSCRIBE_YES;
    bool agrees = spec->oversubscribe && !spec_wants_whole_nodes(spec);
    bool forces = partition->oversubscription == OVERSUBSCRIBE_FORCE && !spec->reboot; /* which no other job outlasts */
    bool shares = forces || (offers && agrees);
    request->cpu_unit = partition->cpu_unit;
    request->tracks_memory = partition->track_memory;
    request->exclusive = spec_wants_whole_nodes(spec) || partition->cpu_unit == UNIT_NODE || partition->is_exclusive;
    request->tenancy.jobs_per_cpu = shares && partition->jobs_per_cpu > 1 ? partition->jobs_per_cpu : 0;
    request->tenancy.keeps_out_users = (spec->exclusive && spec->exclusive_to_owner) || partition->is_exclusive_to_user;
    add_caps(&request->tenancy, partition, request->exclusive);

    request->specializes = spec->specialized_case;
    if (spec->specialized_case == JOB_SPEC__SPECIALIZED_CORE_SPEC)
        request->spec_cores = MIN(spec->core_spec, NODE_MAX_CPUS);
    if (spec->specialized_case == JOB_SPEC__SPECIALIZED_THREAD_SPEC)
        request->spec_threads = MIN(spec->thread_spec, NODE_MAX_CPUS);
}

uint32_t request_cpus_of_whole_node(const struct request *request, const struct node *node)
{
    if (!request->specializes)
        return node_usable_cpus(node);
    return node->cpus - MIN(node->cpus, request->spec_cores * node->cpus_per_core + request->spec_threads);
}

void job_set_tenancy(Job *record, const struct partition *partition, const struct request *request)
{
    record->cpu_sharing = partition->oversubscription ? CPU_SHARING__SHARING_OFFERED : CPU_SHARING__OWN_CPUS;
    if (request->tenancy.jobs_per_cpu)
        record->cpu_sharing = CPU_SHARING__SHARED_CPUS;
    record->has_whole_nodes = request->exclusive;
    record->keeps_out_users = request->tenancy.keeps_out_users;
    record->gpu_company = request->tenancy.gpu_company;
}

struct tenancy job_tenancy(const Job *record, const struct partition *partition)
{
    enum { LEAST_SHARED = 2 };
    struct tenancy tenancy = {.keeps_out_users = record->keeps_out_users,
                              .gpu_company = MIN((unsigned)record->gpu_company, GPU_COMPANY__OWN_USER)};
    if (!record->gpu_company && record->n_node_allocs && *record->node_allocs[0]->sharing) /* an earlier release's */
        tenancy.gpu_company = GPU_COMPANY__ANY_USER;
    if (record->cpu_sharing == CPU_SHARING__SHARED_CPUS)
        tenancy.jobs_per_cpu = MAX(LEAST_SHARED, partition ? partition->jobs_per_cpu : 0);
    if (partition)
        add_caps(&tenancy, partition, record->has_whole_nodes);
    return tenancy;
}

static bool has_shared_cpus(const Job *record)
{
    return record->n_node_allocs && record->cpu_sharing == CPU_SHARING__SHARED_CPUS;
}

const char *job_oversubscribe_name(const Job *record, const JobSpec *spec)
{
    if (has_shared_cpus(record) || (spec->oversubscribe && !spec_wants_whole_nodes(spec)))
        return "YES";
    return record->cpu_sharing == CPU_SHARING__OWN_CPUS || spec_wants_whole_nodes(spec) ? "NO" : "OK";
}

const char *job_exclusive_name(const Job *record, const JobSpec *spec)
{
    if ((record->has_whole_nodes || spec_wants_whole_nodes(spec)) && !has_shared_cpus(record))
        return "NODE";
    return record->keeps_out_users || (spec->exclusive && spec->exclusive_to_owner) ? "USER" : "NO";
}

bool node_alloc_owns_gpus(const NodeAlloc *node_alloc)
{
    for (size_t i = 0; i < node_alloc->n_gpus; i++)
        if (node_alloc->gpus[i]->unconsumed)
            return false;
    return node_alloc->n_gpus && !*node_alloc->sharing;
}
