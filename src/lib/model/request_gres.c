#include "lib/model/request_gres.h"

#include <inttypes.h>

#include "lib/base/bits.h"
#include "lib/model/gres.h"
#include "lib/model/request_gpu_cpus.h"

struct builder {
    struct arena arena;
    const struct cluster *cluster;
    const struct partition *partition;
    const JobSpec *spec;
    struct request *request;
    struct error *err;
};

static bool refuse_gres_name(struct builder *builder, const char *name)
{
    const char *known = builder->cluster->settings.gres_types;
    error_set_code(builder->err, ERR_INVALID_GRES);
    error_lead(builder->err, "%s", builder->err->text);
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
    *want = (struct gpu_want){type < 0 ? UINT32_MAX : (uint32_t)type, (uint32_t)MIN(gres->count, MAX_TASKS)};
    return true;
}

/* A later count for the same type replaces the earlier one. */
static bool add_gpu_want(struct builder *builder, struct gpu_want *slots, const struct gres *gres, uint32_t times)
{
    struct gpu_want want = {0};
    if (!gres->count)
        return true;
    if (!resolve_gpu(builder, gres, &want))
        return false;
    want.count = (uint32_t)MIN((uint64_t)want.count * times, MAX_TASKS);
    for (size_t i = 0; i < MAX_GPU_TYPES_ASKED; i++) {
        if (!slots[i].count || slots[i].type == want.type) {
            slots[i] = want;
            return true;
        }
    }
    return REFUSE(builder->err, ERR_INVALID_GRES, "a job can ask for at most %d types of GPU", MAX_GPU_TYPES_ASKED);
}

static bool read_gres(struct builder *builder, const char *text, const char *implied, struct gres_list *list)
{
    if (strcaseeq(text, "none") || gres_parse(&builder->arena, text, implied, list))
        return true;
    error_set_code(builder->err, ERR_INVALID_GRES);
    error_lead(builder->err, "%s", builder->err->text);
    error_hint(builder->err, "cannot read \"%s\"; write %s[type:]count%s", text,
               implied ? "" : "name:", gpu_fraction_is_named(text) ? ", or --gpus for a part of a GPU" : "");
    return false;
}

static const char *unit_name(enum sharing sharing)
{
    return sharing == SHARING_PART ? "a part of a GPU" : sharing_name(sharing);
}

static bool add_part(struct builder *builder, const char *type, uint32_t billionths)
{
    struct slice_want *slices = &builder->request->slices;
    struct gpu_want want;
    if (!resolve_gpu(builder, &(struct gres){.type = type}, &want))
        return false;
    slices->sharing = SHARING_PART;
    slices->type = want.type;
    slices->per_node = 1;
    slices->billionths = billionths;
    return true;
}

/* Like any count that --gpus gives, it is the whole job's. */
static bool add_fraction(struct builder *builder)
{
    struct request *request = builder->request;
    const char *type;
    uint32_t billionths;
    if (!gpu_fraction_parse(&builder->arena, builder->spec->gpus, &type, &billionths, builder->err))
        return false;
    if (request->min_nodes > 1)
        return REFUSE(builder->err, ERR_INVALID_GRES,
                      "--gpus=%.64s is a part of one GPU, so it goes with one node; --gpu-mem gives a part on each",
                      builder->spec->gpus);
    request->max_nodes = 1;
    request->wants_many_nodes = false;
    return add_part(builder, type, billionths);
}

static bool add_slices(struct builder *builder, const struct gres *gres, bool per_task)
{
    struct slice_want *slices = &builder->request->slices;
    enum sharing sharing = sharing_named(gres->name);
    struct gpu_want want;
    if (!list_has_ignoring_case(builder->cluster->settings.gres_types, gres->name))
        return refuse_gres_name(builder, gres->name);
    if (!gres->count)
        return true;
    if (!resolve_gpu(builder, gres, &want))
        return false;
    if (slices->sharing && slices->sharing != sharing)
        return REFUSE(builder->err, ERR_INVALID_GRES, "a job can ask for %s or for %s, not both",
                      unit_name(MIN(slices->sharing, sharing)), unit_name(MAX(slices->sharing, sharing)));
    slices->sharing = sharing;
    slices->type = MAX(slices->type, want.type);
    uint32_t count = (uint32_t)MIN(gres->count, UINT32_MAX);
    if (per_task)
        slices->per_task = count;
    else
        slices->per_node = count;
    return true;
}

/* With no type, any kind of that name will do. */
static bool add_other(struct builder *builder, const struct gres *gres, bool per_task)
{
    const struct cluster *cluster = builder->cluster;
    struct counted_want *want = builder->request->counted;
    uint64_t kinds = 0;
    if (sharing_named(gres->name))
        return add_slices(builder, gres, per_task);
    VEC_EACH (kind, &cluster->counted_kinds)
        if (strcaseeq(kind->name, gres->name) && (!*gres->type || strcaseeq(kind->type, gres->type)))
            kinds |= BIT(kind - cluster->counted_kinds.items);
    if (!kinds)
        return refuse_gres_name(builder, *gres->type ? arena_printf(&builder->arena, "%s:%s", gres->name, gres->type)
                                                     : gres->name);
    while (want < builder->request->counted + MAX_COUNTED_KINDS && want->kinds && want->kinds != kinds)
        want++;
    if (want == builder->request->counted + MAX_COUNTED_KINDS)
        return REFUSE(builder->err, ERR_INVALID_GRES, "a job can ask for at most %d resources besides GPUs",
                      MAX_COUNTED_KINDS);
    want->kinds = kinds;
    if (per_task)
        want->per_task = MIN(gres->count, UINT64_MAX / MAX_TASKS);
    else
        want->per_node = gres->count;
    return true;
}

static bool add_per_task(struct builder *builder)
{
    SCOPED(gres_list, list);
    if (!read_gres(builder, builder->spec->gres_per_task, NULL, &list))
        return false;
    VEC_EACH (gres, &list)
        if (!add_other(builder, gres, true))
            return false;
    return true;
}

static bool add_per_node(struct builder *builder, const char *text, const char *implied, uint32_t times)
{
    SCOPED(gres_list, list);
    if (!read_gres(builder, text, implied, &list))
        return false;
    VEC_EACH (gres, &list) {
        bool is_gpu = strcaseeq(gres->name, "gpu");
        if (is_gpu && !add_gpu_want(builder, builder->request->node_gpus, gres, times))
            return false;
        if (!is_gpu && !add_other(builder, gres, false))
            return false;
    }
    return true;
}

static bool read_one_type(struct builder *builder, const char *text, struct gpu_want *want)
{
    SCOPED(gres_list, list);
    if (!read_gres(builder, text, "gpu", &list))
        return false;
    if (list.count > 1)
        return REFUSE(builder->err, ERR_INVALID_GRES,
                      "\"%s\" mixes types, which --gpus can do only on one node; use --gpus-per-node", text);
    return !list.count || !list.items[0].count || resolve_gpu(builder, &list.items[0], want);
}

static bool read_task_gpus(struct builder *builder)
{
    SCOPED(gres_list, list);
    struct request *request = builder->request;
    if (!read_gres(builder, builder->spec->gpus_per_task, "gpu", &list))
        return false;
    VEC_EACH (gres, &list)
        if (!add_gpu_want(builder, request->group_types, gres, 1))
            return false;
    for (size_t i = 0; i < MAX_GPU_TYPES_ASKED; i++)
        request->group_gpus.count += request->group_types[i].count;
    if (!request->group_types[1].count) {
        request->group_gpus = request->group_types[0];
        request->group_types[0] = (struct gpu_want){0};
    } else if (request->job_gpus.count || request_gpus_on_node(request, 0)) {
        return REFUSE(builder->err, ERR_INVALID_GRES,
                      "--gpus-per-task with several types cannot go with another count of GPUs");
    }
    return true;
}

/* With a count for each node, the job's total only says how many nodes. */
static bool total_to_nodes(struct builder *builder, uint32_t per_node)
{
    struct request *request = builder->request;
    uint32_t total = request->job_gpus.count;
    uint32_t nodes = total / per_node;
    if (total % per_node || nodes < request->min_nodes || (request->max_nodes && nodes > request->max_nodes))
        return REFUSE(builder->err, ERR_INVALID_GRES, "%u GPUs in all, at %u on each node, does not fit the node count",
                      total, per_node);
    request->min_nodes = request->max_nodes = nodes;
    request->node_gpus[0].type = MAX(request->node_gpus[0].type, request->job_gpus.type);
    request->job_gpus = (struct gpu_want){0};
    return true;
}

/* With GPUs tied to tasks, the job's total only says how many tasks. */
static bool total_to_tasks(struct builder *builder)
{
    struct request *request = builder->request;
    uint64_t total = request->job_gpus.count;
    uint64_t tasks = total / request->group_gpus.count * request->task_group;
    if (total % request->group_gpus.count || tasks > MAX_TASKS || tasks < request->tasks)
        return REFUSE(builder->err, ERR_INVALID_GRES,
                      "%" PRIu64 " GPUs in all does not fit the tasks and the GPUs for each", total);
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
        return REFUSE(builder->err, ERR_INVALID_GRES, "%u GPUs on a node are too few for its tasks", per_node);
    if (!request->tasks_per_node && (request->tasks || builder->spec->ntasks_per_gpu))
        request->tasks_per_node = (uint32_t)MIN(most, MAX_TASKS);
    request->node_gpus[0].type = MAX(request->node_gpus[0].type, request->group_gpus.type);
    request->group_gpus = (struct gpu_want){0};
    request->task_group = 1;
    return true;
}

static bool add_gpus(struct builder *builder)
{
    const JobSpec *spec = builder->spec;
    struct request *request = builder->request;
    uint32_t sockets = request_count_sockets(builder->cluster, builder->partition, spec);
    bool is_fraction = gpu_fraction_is_named(spec->gpus);
    const char *total = is_fraction ? "" : spec->gpus;
    if (is_fraction && !add_fraction(builder))
        return false;
    if (!add_per_node(builder, spec->gres, NULL, 1))
        return false;
    if (*spec->gpus_per_node || *spec->gpus_per_socket)
        memset(request->node_gpus, 0, sizeof(request->node_gpus));
    if (!add_per_node(builder, spec->gpus_per_socket, "gpu", sockets) ||
        !add_per_node(builder, spec->gpus_per_node, "gpu", 1))
        return false;
    if (!*spec->gpus_per_node)
        request->gpus_per_socket = (uint32_t)MIN(gres_count_gpus(spec->gpus_per_socket, "gpu"), MAX_TASKS);
    /* A total of several types can be had on one node. */
    bool on_one_node = strchr(total, ',') && request->max_nodes <= 1 && !request_gpus_on_node(request, 0);
    if (on_one_node && !add_per_node(builder, total, "gpu", 1))
        return false;
    if (on_one_node)
        request->max_nodes = 1;
    uint32_t per_node = (uint32_t)request_gpus_on_node(request, 0);

    if (!read_one_type(builder, on_one_node ? "" : total, &request->job_gpus) || !read_task_gpus(builder))
        return false;
    if (spec->ntasks_per_gpu) {
        request->group_gpus.count = 1;
        request->task_group = spec->ntasks_per_gpu;
    }
    if (per_node && request->job_gpus.count && !total_to_nodes(builder, per_node))
        return false;
    if (per_node && request->group_gpus.count)
        return group_to_node(builder, per_node);
    if (request->job_gpus.count && request->group_gpus.count)
        return total_to_tasks(builder);
    return true;
}

static bool suits_slices(const struct builder *builder)
{
    const JobSpec *spec = builder->spec;
    const struct request *request = builder->request;
    if (request_wants_gpus(request))
        return REFUSE(builder->err, ERR_INVALID_GRES, "a job can ask for whole GPUs or for %s, not both",
                      unit_name(request->slices.sharing));
    if (spec->cpus_per_gpu || spec->mem_basis == MEMORY_BASIS__PER_GPU)
        return REFUSE(builder->err, ERR_INVALID_GRES,
                      "--cpus-per-gpu and --mem-per-gpu go with whole GPUs; use -c and --mem with %s",
                      unit_name(request->slices.sharing));
    if (*spec->gpu_freq || spec->gpu_power_w)
        return REFUSE(builder->err, ERR_INVALID_GRES,
                      "--gpu-freq and --gpu-power cannot go with %s, since others share the GPU",
                      unit_name(request->slices.sharing));
    if (partition_gpu_sharing(builder->cluster, builder->partition) == GPU_SHARING_NO)
        return REFUSE(builder->err, ERR_INVALID_GRES,
                      "partition %s gives only whole GPUs (GpuSharing=no); ask for one with --gpus=1",
                      builder->partition->name);
    return true;
}

/* A site that has set up shards or MPS has chosen to let its users share by those. */
static GpuCompany company_for(enum gpu_sharing rule, enum sharing unit)
{
    if (rule == GPU_SHARING_USER)
        return GPU_COMPANY__OWN_USER;
    return rule == GPU_SHARING_ALL || unit != SHARING_PART ? GPU_COMPANY__ANY_USER : GPU_COMPANY__ANY_USER_IF_ENFORCED;
}

static void add_slice_rules(struct builder *builder)
{
    const JobSpec *spec = builder->spec;
    const struct settings *site = &builder->cluster->settings;
    struct slice_want *slices = &builder->request->slices;
    builder->request->tenancy.gpu_company =
        company_for(partition_gpu_sharing(builder->cluster, builder->partition), slices->sharing);
    slices->shuns_company = streq(spec->gpu_share, "spread");
    slices->spread = *spec->gpu_share ? slices->shuns_company : site->spread_slices;
    if (slices->sharing == SHARING_PART)
        return;
    slices->apart = (spec->gres_flags & GRES_ONE_TASK_PER_SHARING) ||
                    (site->one_task_per_shared_gpu && !(spec->gres_flags & GRES_MULTIPLE_TASKS_PER_SHARING));
    slices->split = site->split_slices;
}

/* A rule that could not bear on the job is left out, so that it shares a shape with jobs that gave none. */
static bool add_rules(struct builder *builder)
{
    const JobSpec *spec = builder->spec;
    const struct settings *site = &builder->cluster->settings;
    struct request *request = builder->request;
    const char *links =
        text_or(spec->gpu_links, text_or(builder->partition->defaults.gpu_links, site->defaults.gpu_links));
    if (!link_policy_parse(text_or(links, "prefer"), &request->links))
        return REFUSE(builder->err, ERR_INVALID_GRES, "--gpu-links takes " LINKS_GRAMMAR);
    uint32_t tasks = request->tasks ? request->tasks : MAX(request->tasks_per_node, 1);
    if (request->job_gpus.count + request_gpus_on_node(request, tasks) < 2)
        request->links = (struct link_policy){0};
    if (spec->gpu_mem_mb && !request_uses_gpus(request) && *spec->gpus)
        return REFUSE(builder->err, ERR_INVALID_GRES, "--gpu-mem cannot go with --gpus=0");
    if (spec->gpu_mem_mb && !request_uses_gpus(request) && !add_part(builder, "", 0))
        return false;
    if (*spec->gpu_share && !streq(spec->gpu_share, "pack") && !streq(spec->gpu_share, "spread"))
        return REFUSE(builder->err, ERR_INVALID_GRES, "--gpu-share takes pack or spread");
    if (request->slices.sharing && !suits_slices(builder))
        return false;
    request->gpu_mem_mb = spec->gpu_mem_mb;
    bool asks_for_binding = site->enforce_binding || (spec->gres_flags & GRES_ENFORCE_BINDING);
    if (asks_for_binding && !(spec->gres_flags & GRES_DISABLE_BINDING))
        request->enforce_binding = request_uses_gpus(request) && !request->exclusive;
    if (request->slices.sharing)
        add_slice_rules(builder);
    return true;
}

static int by_kinds(const void *a, const void *b)
{
    uint64_t x = ((const struct counted_want *)a)->kinds;
    uint64_t y = ((const struct counted_want *)b)->kinds;
    uint32_t x_count = count_bits(x) - 1;
    uint32_t y_count = count_bits(y) - 1; /* an empty slot comes last */
    return x_count != y_count ? COMPARE(x_count, y_count) : COMPARE(x, y);
}

bool request_add_gres(const struct cluster *cluster, const struct partition *partition, const JobSpec *spec,
                      struct request *request, struct error *err)
{
    struct builder builder = {.cluster = cluster, .partition = partition, .spec = spec, .request = request, .err = err};
    bool ok = add_gpus(&builder) && add_per_task(&builder) && add_rules(&builder);
    arena_done(&builder.arena);
    if (request->counted[1].kinds)
        sort(request->counted, MAX_COUNTED_KINDS, sizeof(struct counted_want), by_kinds);
    return ok;
}
