#include "model/request.h"

#include <inttypes.h>

#include "model/gres.h"

struct builder {
    struct arena arena;
    const struct cluster *cluster;
    const struct partition *partition;
    const JobSpec *spec;
    struct request *request;
    struct error *err;
};

uint64_t request_gpus_on_node(const struct request *request, uint32_t tasks)
{
    uint64_t count = request->group_gpus.count * divide_up(tasks, request->task_group);
    for (size_t i = 0; i < MOST_GPU_TYPES_ASKED; i++)
        count += request->node_gpus[i].count;
    return count;
}

bool request_wants_gpus(const struct request *request)
{
    return request->job_gpus.count || request_gpus_on_node(request, 1);
}

static bool refuse_gres_name(struct builder *builder, const char *name)
{
    const char *known = builder->cluster->settings.gres_types;
    error_set(builder->err, BAD_GRES);
    error_lead(builder->err, BAD_GRES);
    if (list_has_ignoring_case("mps,shard", name))
        error_hint(builder->err, "Berth does not support %s yet; ask for whole GPUs", name);
    else
        error_hint(builder->err, "this cluster has no resource \"%s\"; it has %s", name,
                   text_or(known, "no generic resources"));
    return false;
}

static bool resolve_gpu(struct builder *builder, const struct gres *gres, struct gpu_want *want)
{
    const struct cluster *cluster = builder->cluster;
    int type = cluster_find_gpu_type(cluster, gres->type);
    if (!list_has_ignoring_case(cluster->settings.gres_types, "gpu"))
        return refuse_gres_name(builder, "gpu");
    /* A type that no node has gets an index that no GPU has. The scheduler then says what is available. */
    *want = (struct gpu_want){type < 0 ? UINT32_MAX : (uint32_t)type, (uint32_t)MIN(gres->count, MOST_TASKS)};
    return true;
}

/* A later count for the same type replaces the earlier one. */
static bool add_node_gpus(struct builder *builder, const struct gres *gres, uint32_t times)
{
    struct gpu_want want = {0}, *slots = builder->request->node_gpus;
    if (!gres->count)
        return true;
    if (!resolve_gpu(builder, gres, &want))
        return false;
    want.count = (uint32_t)MIN((uint64_t)want.count * times, MOST_TASKS);
    for (size_t i = 0; i < MOST_GPU_TYPES_ASKED; i++) {
        if (!slots[i].count || slots[i].type == want.type) {
            slots[i] = want;
            return true;
        }
    }
    return REFUSE(builder->err, BAD_GRES, "a job can ask for at most %d types of GPU", MOST_GPU_TYPES_ASKED);
}

static bool read_gres(struct builder *builder, const char *text, const char *implied, struct gres_list *list)
{
    if (strcaseeq(text, "none") || gres_parse(&builder->arena, text, implied, list))
        return true;
    error_set(builder->err, BAD_GRES);
    error_lead(builder->err, BAD_GRES);
    error_hint(builder->err, "cannot read \"%s\"; write %s[type:]count", text, implied ? "" : "name:");
    return false;
}

static bool add_per_node(struct builder *builder, const char *text, const char *implied, uint32_t times)
{
    SCOPED(gres_list, list);
    if (!read_gres(builder, text, implied, &list))
        return false;
    VEC_EACH (gres, &list) {
        if (strcaseeq(gres->name, "gpu")) {
            if (!add_node_gpus(builder, gres, times))
                return false;
            continue;
        }
        int kind = cluster_find_counted(builder->cluster, gres->name, gres->type);
        if (kind < 0)
            return refuse_gres_name(builder, gres->name);
        builder->request->counted[kind] = gres->count;
    }
    return true;
}

static bool read_one_type(struct builder *builder, const char *text, struct gpu_want *want)
{
    SCOPED(gres_list, list);
    if (!read_gres(builder, text, "gpu", &list))
        return false;
    if (list.count > 1)
        return REFUSE(builder->err, BAD_GRES,
                      "\"%s\" mixes types, which --gpus can do only on one node; use --gpus-per-node", text);
    return !list.count || !list.items[0].count || resolve_gpu(builder, &list.items[0], want);
}

/* With a count for each node, the job's total only says how many nodes. */
static bool total_to_nodes(struct builder *builder, uint32_t per_node)
{
    struct request *request = builder->request;
    uint32_t total = request->job_gpus.count, nodes = total / per_node;
    if (total % per_node || nodes < request->min_nodes || (request->max_nodes && nodes > request->max_nodes))
        return REFUSE(builder->err, BAD_GRES, "%u GPUs in all, at %u on each node, does not fit the node count", total,
                      per_node);
    request->min_nodes = request->max_nodes = nodes;
    request->node_gpus[0].type = MAX(request->node_gpus[0].type, request->job_gpus.type);
    request->job_gpus = (struct gpu_want){0};
    return true;
}

/* With GPUs tied to tasks, the job's total only says how many tasks. */
static bool total_to_tasks(struct builder *builder)
{
    struct request *request = builder->request;
    uint64_t total = request->job_gpus.count, tasks = total / request->group_gpus.count * request->task_group;
    if (total % request->group_gpus.count || tasks > MOST_TASKS || tasks < request->tasks)
        return REFUSE(builder->err, BAD_GRES, "%" PRIu64 " GPUs in all does not fit the tasks and the GPUs for each",
                      total);
    if (request->tasks && request->tasks < tasks) {
        request->group_gpus = (struct gpu_want){0}; /* the job has GPUs to spare */
        return true;
    }
    request->tasks = (uint32_t)tasks;
    request->group_gpus.type = MAX(request->group_gpus.type, request->job_gpus.type);
    request->job_gpus = (struct gpu_want){0};
    return true;
}

/* With a count for each node, GPUs tied to tasks only limit how many tasks a node takes. */
static bool group_to_node(struct builder *builder, uint32_t per_node)
{
    struct request *request = builder->request;
    uint64_t most = (uint64_t)per_node / request->group_gpus.count * request->task_group;
    if (!most || request->tasks_per_node > most)
        return REFUSE(builder->err, BAD_GRES, "%u GPUs on a node are too few for its tasks", per_node);
    if (!request->tasks_per_node && (request->tasks || builder->spec->ntasks_per_gpu))
        request->tasks_per_node = (uint32_t)MIN(most, MOST_TASKS);
    request->node_gpus[0].type = MAX(request->node_gpus[0].type, request->group_gpus.type);
    request->group_gpus = (struct gpu_want){0};
    request->task_group = 1;
    return true;
}

static bool add_gpus(struct builder *builder)
{
    const JobSpec *spec = builder->spec;
    struct request *request = builder->request;
    if (!add_per_node(builder, spec->gres, NULL, 1))
        return false;
    if (*spec->gpus_per_node || *spec->gpus_per_socket)
        memset(request->node_gpus, 0, sizeof(request->node_gpus));
    if (!add_per_node(builder, spec->gpus_per_socket, "gpu", MAX(spec->sockets_per_node, 1)) ||
        !add_per_node(builder, spec->gpus_per_node, "gpu", 1))
        return false;
    /* A total of several types can be had on one node. */
    bool on_one_node = strchr(spec->gpus, ',') && request->max_nodes <= 1 && !request_gpus_on_node(request, 0);
    if (on_one_node && !add_per_node(builder, spec->gpus, "gpu", 1))
        return false;
    request->max_nodes = on_one_node ? 1 : request->max_nodes;
    uint32_t per_node = (uint32_t)request_gpus_on_node(request, 0);

    if (!read_one_type(builder, on_one_node ? "" : spec->gpus, &request->job_gpus) ||
        !read_one_type(builder, spec->gpus_per_task, &request->group_gpus))
        return false;
    if (spec->ntasks_per_gpu) {
        request->group_gpus.count = 1;
        request->task_group = spec->ntasks_per_gpu;
    }
    if (per_node)
        return (!request->job_gpus.count || total_to_nodes(builder, per_node)) &&
               (!request->group_gpus.count || group_to_node(builder, per_node));
    return !request->job_gpus.count || !request->group_gpus.count || total_to_tasks(builder);
}

static bool add_licenses(struct builder *builder)
{
    static const char *const refusal = "Invalid license specification";
    const struct cluster *cluster = builder->cluster;
    SCOPED(gres_list, list);
    if (!gres_parse(&builder->arena, builder->spec->licenses, NULL, &list) || list.count > MOST_LICENSE_KINDS)
        return REFUSE(builder->err, refusal, "write up to %d entries of name[:count]", MOST_LICENSE_KINDS);
    VEC_EACH (entry, &list) {
        int index = cluster_find_license(cluster, entry->name);
        struct license_want *want = builder->request->licenses;
        while (want->count && want->index != (uint64_t)index)
            want++;
        *want = (struct license_want){(uint64_t)index, want->count + entry->count};
        if (index < 0 || *entry->type || want->count > cluster->licenses.items[index].count)
            return REFUSE(builder->err, refusal, "this cluster has %s",
                          text_or(cluster->settings.licenses, "no licenses"));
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
    return of_partition != MEMORY_NOT_SET ? of_partition : of_site != MEMORY_NOT_SET ? of_site : 0;
}

static bool add_memory(struct builder *builder)
{
    struct request *request = builder->request;
    const struct job_defaults *local = &builder->partition->defaults, *site = &builder->cluster->settings.defaults;
    bool gpus = request_wants_gpus(request);
    if (builder->spec->mem_basis != MEMORY_BASIS__PER_GPU || gpus) {
        request->mem_mb = builder->spec->mem_mb;
        request->mem_basis = builder->spec->mem_basis;
    }
    if (request->mem_basis != MEMORY_BASIS__UNSET && !request->mem_mb)
        request->mem_basis = MEMORY_BASIS__PER_NODE;
    default_memory(request, local, gpus);
    default_memory(request, site, gpus);
    default_memory(request, local, false);
    default_memory(request, site, false);

    /* A job over MaxMemPerCPU pays for its memory in CPUs. */
    uint64_t per_cpu = memory_limit(local->max_mem_per_cpu, site->max_mem_per_cpu);
    if (per_cpu && request->mem_basis == MEMORY_BASIS__PER_CPU && request->mem_mb > per_cpu) {
        uint64_t factor = divide_up(request->mem_mb, per_cpu);
        request->cpus_per_task = (uint32_t)MIN(request->cpus_per_task * MIN(factor, MOST_TASKS), MOST_TASKS);
        request->mem_mb = divide_up(request->mem_mb, factor);
    } else if (per_cpu && request->mem_basis == MEMORY_BASIS__PER_NODE) {
        request->min_cpus = (uint32_t)MAX(request->min_cpus, MIN(divide_up(request->mem_mb, per_cpu), MOST_TASKS));
    }
    request->max_mem_mb = memory_limit(local->max_mem_per_node, site->max_mem_per_node);
    return true;
}

static uint32_t time_limit(const JobSpec *spec, const struct partition *partition)
{
    uint32_t limit = spec->time_limit_min;
    if (!limit)
        return partition->default_time_min ? MIN(partition->default_time_min, partition->max_time_min)
                                           : partition->max_time_min;
    /* --time-min lets the limit shrink to what the partition allows. */
    return spec->time_min_min && spec->time_min_min <= partition->max_time_min ? MIN(limit, partition->max_time_min)
                                                                               : limit;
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
    request->most_nodes = spec->spread || (spec->max_nodes > spec->min_nodes && !spec->use_min_nodes);
}

/* The commands check these too; this guards against any other caller. */
static bool is_sane(const JobSpec *spec)
{
    const uint32_t counts[] = {spec->min_nodes,         spec->ntasks,         spec->ntasks_per_node,
                               spec->ntasks_per_socket, spec->ntasks_per_gpu, spec->cpus_per_task,
                               spec->cpus_per_gpu,      spec->min_cpus,       spec->plane_size};
    for (size_t i = 0; i < COUNT(counts); i++)
        if (counts[i] > MOST_TASKS)
            return false;
    return spec->mem_mb <= UINT64_C(1) << 40 && (unsigned)spec->mem_basis <= MEMORY_BASIS__PER_GPU &&
           (!spec->max_nodes || spec->max_nodes >= spec->min_nodes);
}

bool request_build(const struct cluster *cluster, const struct partition *partition, const JobSpec *spec,
                   struct request *request, struct error *err)
{
    const struct settings *site = &cluster->settings;
    if (!is_sane(spec))
        return REFUSE(err, "Invalid job specification", "a count is above %d, or the node range is backwards",
                      MOST_TASKS);

    memset(request, 0, sizeof(*request));
    copy_counts(spec, request);
    request->time_limit_min = time_limit(spec, partition);
    request->exclusive = spec->exclusive || site->cpu_unit == UNIT_NODE || streq(partition->oversubscribe, "EXCLUSIVE");
    request->pack = spec->pack || site->pack_nodes;
    request->least_loaded = site->least_loaded || partition->least_loaded;
    if (site->one_task_per_core && !request->tasks_per_core)
        request->tasks_per_core = 1;

    struct builder builder = {.cluster = cluster, .partition = partition, .spec = spec, .request = request, .err = err};
    bool ok = add_gpus(&builder) && add_licenses(&builder) && add_memory(&builder);
    arena_done(&builder.arena);

    if (!spec->cpus_per_task && !spec->cpus_per_gpu)
        request->cpus_per_gpu =
            partition->defaults.cpus_per_gpu ? partition->defaults.cpus_per_gpu : site->defaults.cpus_per_gpu;
    if (!request->min_nodes)
        request->min_nodes = request->tasks ? 1 : MAX(1, partition->min_nodes);
    return ok;
}
