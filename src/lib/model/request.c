#include "lib/model/request.h"

#include "lib/model/gres.h"
#include "lib/model/request_gpu_cpus.h"
#include "lib/model/request_gres.h"
#include "lib/model/tenancy.h"

#define LARGEST_MEMORY_MB (UINT64_C(1) << 40)

static const char *list_licenses(const struct cluster *cluster, struct arena *arena)
{
    SCOPED(buf, list);
    VEC_EACH (license, &cluster->licenses) {
        buf_printf(&list, "%s%s:", list.size ? "," : "", license->name);
        buf_number(&list, license->count);
    }
    return arena_strdup(arena, text_or(buf_text(&list), "no licenses"));
}

bool request_add_licenses(const struct cluster *cluster, const char *text, struct request *request, struct error *err)
{
    static const char *const refusal = "Invalid license specification";
    SCOPED(arena, arena);
    SCOPED(gres_list, list);
    if (!gres_parse(&arena, text, NULL, &list) || list.count > MAX_LICENSE_KINDS)
        return FAIL_HINTED(err, refusal, "write up to %d entries of name[:count]", MAX_LICENSE_KINDS);
    VEC_EACH (entry, &list) {
        int index = cluster_find_license(cluster, entry->name);
        struct license_want *want = request->licenses;
        while (want->count && want->index != (uint64_t)index)
            want++;
        *want = (struct license_want){(uint64_t)index, want->count + entry->count};
        if (index < 0 || *entry->type || want->count > cluster->licenses.items[index].count)
            return FAIL_HINTED(err, refusal, "this cluster has %s", list_licenses(cluster, &arena));
    }
    return true;
}

static void default_memory(struct request *request, const struct job_defaults *defaults, bool per_gpu)
{
    uint64_t per_cpu = defaults->mem_per_cpu;
    if (request->mem_basis != MEMORY_BASIS__UNSET)
        return;
    if (per_gpu && defaults->mem_per_gpu != MEMORY_NOT_SET && defaults->mem_per_gpu) {
        request->mem_basis = MEMORY_BASIS__PER_GPU;
        request->mem_mb = defaults->mem_per_gpu;
    } else if (!per_gpu && per_cpu != MEMORY_NOT_SET && per_cpu) {
        request->mem_basis = MEMORY_BASIS__PER_CPU;
        request->mem_mb = per_cpu;
    } else if (!per_gpu && defaults->mem_per_node != MEMORY_NOT_SET) {
        request->mem_basis = MEMORY_BASIS__PER_NODE;
        request->mem_mb = defaults->mem_per_node;
    }
}

/* 0 if neither the partition nor the site sets a limit. */
static uint64_t memory_limit(uint64_t of_partition, uint64_t of_site)
{
    if (of_partition != MEMORY_NOT_SET)
        return of_partition;
    if (of_site != MEMORY_NOT_SET)
        return of_site;
    return 0;
}

static void add_memory(const struct settings *settings, const struct job_defaults *local, const JobSpec *spec,
                       struct request *request)
{
    const struct job_defaults *site = &settings->defaults;
    bool gpus = request_wants_gpus(request);
    if (spec->mem_basis != MEMORY_BASIS__PER_GPU || gpus) {
        request->mem_mb = spec->mem_mb;
        request->mem_basis = spec->mem_basis;
    }
    if (request->mem_basis != MEMORY_BASIS__UNSET && !request->mem_mb)
        request->mem_basis = MEMORY_BASIS__PER_NODE;
    bool is_for_each = request->mem_basis == MEMORY_BASIS__PER_CPU || request->mem_basis == MEMORY_BASIS__PER_GPU;
    request->needs_all_memory = request->exclusive && is_for_each && settings->track_memory;
    default_memory(request, local, gpus);
    default_memory(request, site, gpus);
    default_memory(request, local, false);
    default_memory(request, site, false);

    /* A job over MaxMemPerCPU pays for its memory in CPUs. */
    uint64_t per_cpu = memory_limit(local->max_mem_per_cpu, site->max_mem_per_cpu);
    if (per_cpu && request->mem_basis == MEMORY_BASIS__PER_CPU && request->mem_mb > per_cpu) {
        uint64_t factor = divide_up(request->mem_mb, per_cpu);
        request->cpus_per_task = (uint32_t)MIN(request->cpus_per_task * MIN(factor, MAX_TASKS), MAX_TASKS);
        request->cpus_per_gpu = (uint32_t)MIN(request->cpus_per_gpu * MIN(factor, MAX_TASKS), MAX_TASKS);
        request->min_cpus = (uint32_t)MIN(request->min_cpus * MIN(factor, MAX_TASKS), MAX_TASKS);
        request->mem_mb = divide_up(request->mem_mb, factor);
    } else if (per_cpu && request->mem_basis == MEMORY_BASIS__PER_NODE) {
        request->min_cpus = (uint32_t)MAX(request->min_cpus, MIN(divide_up(request->mem_mb, per_cpu), MAX_TASKS));
    } else if (per_cpu && request->mem_basis == MEMORY_BASIS__PER_GPU) {
        request->cpus_per_gpu =
            (uint32_t)MAX(request->cpus_per_gpu, MIN(divide_up(request->mem_mb, per_cpu), MAX_TASKS));
    }
    request->max_mem_per_cpu = MIN(per_cpu, LARGEST_MEMORY_MB);
    request->max_mem_mb = memory_limit(local->max_mem_per_node, site->max_mem_per_node);
}

static uint32_t time_limit(const JobSpec *spec, const struct partition *partition)
{
    uint32_t limit = spec->time_limit_min;
    if (!limit && partition->default_time_min)
        return MIN(partition->default_time_min, partition->max_time_min);
    if (!limit)
        return partition->max_time_min;
    /* --time-min lets the limit shrink to what the partition allows. */
    if (spec->time_min_min && spec->time_min_min <= partition->max_time_min)
        return MIN(limit, partition->max_time_min);
    return limit;
}

static void copy_counts(const JobSpec *spec, struct request *request)
{
    request->min_nodes = spec->min_nodes;
    request->max_nodes = spec->max_nodes;
    request->tasks = spec->ntasks;
    request->tasks_per_node = spec->ntasks_per_node;
    request->tasks_per_socket = spec->ntasks_per_socket;
    request->tasks_per_core = spec->ntasks_per_core;
    request->task_group = 1;
    request->cpus_per_task = MAX(spec->cpus_per_task, 1);
    request->cpus_per_gpu = spec->cpus_per_gpu;
    request->min_cpus = spec->min_cpus;
    request->sockets = spec->sockets_per_node;
    request->cores_per_socket = spec->cores_per_socket;
    request->threads_per_core = spec->threads_per_core;
    request->plane_size = spec->distribution == DISTRIBUTION__PLANE ? spec->plane_size : 0;
    request->tmp_mb = spec->tmp_mb;
    request->overcommit = spec->overcommit;
    request->contiguous = spec->contiguous;
    request->arbitrary = spec->distribution == DISTRIBUTION__ARBITRARY;
    bool lists_counts = node_counts_of(spec, &request->node_counts);
    bool has_range = spec->max_nodes > spec->min_nodes;
    bool spreads = spec->spread && (spec->ntasks || *spec->gpus || has_range); /* else nothing would bound it */
    request->wants_many_nodes = spreads || lists_counts || (has_range && !spec->use_min_nodes);
}

/* The commands check these too; this guards against any other caller. */
static bool is_sane(const JobSpec *spec)
{
    const uint32_t counts[] = {spec->min_nodes,         spec->ntasks,         spec->ntasks_per_node,
                               spec->ntasks_per_socket, spec->ntasks_per_gpu, spec->cpus_per_task,
                               spec->cpus_per_gpu,      spec->min_cpus,       spec->plane_size};
    for (size_t i = 0; i < COUNT(counts); i++)
        if (counts[i] > MAX_TASKS)
            return false;
    return spec->mem_mb <= LARGEST_MEMORY_MB && (unsigned)spec->mem_basis <= MEMORY_BASIS__PER_GPU &&
           (!spec->max_nodes || spec->max_nodes >= spec->min_nodes);
}

/* Whole cores, so that one job on each GPU fits any node. */
static uint32_t least_cpus_per_gpu(const struct cluster *cluster, const struct partition *partition)
{
    uint32_t least = NODE_MAX_CPUS;
    for (size_t i = 0; i < partition->node_count; i++) {
        const struct node *node = &cluster->nodes.items[partition->nodes[i]];
        if (node->gpu_count)
            least = MIN(least, node_usable_cpus(node) / node->cpus_per_core / node->gpu_count * node->cpus_per_core);
    }
    return least;
}

/* On one node, --ntasks wins over --ntasks-per-node if the job has the CPUs for those tasks anyway. As in Slurm, an
 * exclusive job with GPUs counts only those that it asked for. */
static void lift_task_ceiling(struct request *request)
{
    if (request->max_nodes != 1 || !request->tasks_per_node || request->tasks <= request->tasks_per_node)
        return;
    uint64_t cpus = MAX(request->min_cpus, request_gpus_on_node(request, 0) * request->cpus_per_gpu);
    bool has_whole_node = request->exclusive && !request_wants_gpus(request);
    if (has_whole_node || cpus >= (uint64_t)request->tasks * request->cpus_per_task)
        request->tasks_per_node = request->tasks;
}

static bool add_switches(const struct cluster *cluster, const JobSpec *spec, struct request *request, struct error *err)
{
    const struct network_rules *rules = &cluster->settings.network;
    request->by_switches = cluster->leaf_count && (!rules->on_request || spec->switches || spec->segment);
    if (!request->by_switches)
        return true;
    request->segment = spec->segment;
    request->spread_segments = spec->spread_segments && spec->segment && rules->blocks;
    request->consolidate_segments = spec->consolidate_segments && spec->segment && rules->blocks;
    request->switch_wait_s = spec->switches ? MIN(spec->switch_wait_s, rules->switch_wait_s) : 0;
    request->max_switches = request->switch_wait_s ? spec->switches : 0;
    bool is_split = spec->segment && request->min_nodes == request->max_nodes && request->min_nodes > spec->segment;
    if (is_split && request->min_nodes % spec->segment != 0)
        return REFUSE(err, ERR_INVALID_NODE_COUNT, "%u nodes cannot be split into segments of %u", request->min_nodes,
                      spec->segment);
    if (!cluster->settings.imex || !rules->blocks || !spec->channel_per_segment)
        return true;
    request->nodes_per_channel = spec->segment;
    uint32_t channels = request_channels_on(request, request->min_nodes);
    if (channels >= cluster->settings.imex_channel_count)
        return REFUSE(err, ERR_INVALID_NODE_COUNT, "%u segments need an IMEX channel each, and the cluster has %u",
                      channels, cluster->settings.imex_channel_count - 1);
    return true;
}

uint32_t request_patience_s(const struct request *request)
{
    return MAX(request->links.patience_s, request->switch_wait_s);
}

bool request_build(const struct cluster *cluster, const struct partition *partition, const JobSpec *spec,
                   struct request *request, struct error *err)
{
    const struct settings *site = &cluster->settings;
    if (!is_sane(spec))
        return FAIL_HINTED(err, "Invalid job specification", "a count is above %d, or the node range is backwards",
                           MAX_TASKS);

    memset(request, 0, sizeof(*request));
    copy_counts(spec, request);
    request->time_limit_min = time_limit(spec, partition);
    request->least_minutes = spec->time_min_min;
    request_add_tenancy(partition, spec, request);
    request->pack = spec->pack || (site->pack_nodes && !spec->no_pack);
    request->take_turns = spec->socket_turns >= TURNS__CYCLIC_TURNS;
    request->least_loaded = site->least_loaded || partition->least_loaded;
    if (site->one_task_per_core && !request->tasks_per_core)
        request->tasks_per_core = 1;

    if (!spec->cpus_per_task && !spec->cpus_per_gpu)
        request->cpus_per_gpu =
            partition->defaults.cpus_per_gpu ? partition->defaults.cpus_per_gpu : site->defaults.cpus_per_gpu;
    bool shares_cores = request->cpus_per_gpu == SHARE_OF_CORES;
    if (shares_cores)
        request->cpus_per_gpu = least_cpus_per_gpu(cluster, partition);
    if (!request_add_gres(cluster, partition, spec, request, err) ||
        !request_add_licenses(cluster, spec->licenses, request, err))
        return false;
    if (!shares_cores)
        request_keep_tasks_to_gpus(cluster, partition, request);
    add_memory(site, &partition->defaults, spec, request);
    if (spec->ntasks_per_node && !*spec->gpus_per_task && !spec->ntasks_per_gpu)
        lift_task_ceiling(request);
    if (!request->min_nodes)
        request->min_nodes = request->tasks ? 1 : MAX(1, partition->min_nodes);
    return add_switches(cluster, spec, request, err);
}
