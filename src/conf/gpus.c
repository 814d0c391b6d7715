/* Matching the GPUs that a node's Gres= counts with those that gres.conf lists and the hardware shows. */
#include <inttypes.h>

#include "conf/gres_lines.h"
#include "model/gpu_names.h"

/* One GPU that gres.conf describes. */
struct device {
    const struct gres_line *line;
    const char *file;
    const char *type; /* once the node's Gres= has claimed it */
    size_t order;
    uint32_t number;       /* that its vendor's runtime knows it by */
    const FoundGpu *found; /* NULL unless the hardware is known */
};

struct devices {
    struct device *items;
    size_t count, room;
};

static void devices_done(struct devices *devices)
{
    VEC_FREE(devices);
}

static int by_file(const void *a, const void *b)
{
    const struct device *first = a, *second = b;
    int order = text_compare_natural(first->file, second->file);
    return order ? order : COMPARE(first->order, second->order);
}

/* Two entries for one file would hand one GPU to two jobs. */
static void drop_repeats(struct loader *loader, const struct node *node, struct devices *devices)
{
    size_t kept = 0;
    VEC_SORT(devices, by_file);
    VEC_EACH (device, devices) {
        if (kept && *device->file && streq(devices->items[kept - 1].file, device->file))
            problem_warning(loader->problems, origin_find(device->line->origins, "File"), "list each device once",
                            "%s is listed twice for %s, and counts once", device->file, node->name);
        else
            devices->items[kept++] = *device;
    }
    devices->count = kept;
}

static void list_devices(struct loader *loader, const struct node *node, const struct node_lines *lines,
                         uint64_t otherwise, struct devices *devices)
{
    static const struct gres_line undescribed = {"", "gpu", "", "", "", "", "", "", "", ""};
    VEC_EACH (entry, lines) {
        const struct gres_line *line = *entry;
        uint64_t count = !strcaseeq(line->name, "gpu") ? 0 : line->files ? line->file_count : line->amount;
        for (size_t i = 0; i < count && devices->count <= NODE_MOST_GPUS; i++)
            VEC_PUSH(devices, (struct device){line, line->files ? line->files[i] : "", NULL, devices->count});
    }
    drop_repeats(loader, node, devices);
    for (size_t i = devices->count ? otherwise : 0; i < otherwise; i++)
        VEC_PUSH(devices, (struct device){&undescribed, "", NULL, i});
    VEC_EACH (device, devices)
        if (!parse_u32(text_or(text_after(device->file, "/dev/nvidia"), ""), &device->number))
            device->number = (uint32_t)(device - devices->items);
}

/* Drops those that the hardware lacks. */
static void match_hardware(struct devices *devices, const Hardware *hardware)
{
    size_t kept = 0;
    VEC_EACH (device, devices) {
        device->found = device->number < hardware->n_gpus ? hardware->gpus[device->number] : NULL;
        if (device->found)
            devices->items[kept++] = *device;
    }
    devices->count = kept;
}

enum likeness { SAME_TYPE, SAME_MODEL, LIKE_MODEL, LIKE_TYPE, ANY_TYPE };

static bool is_like(struct arena *arena, const struct device *device, const char *wanted, enum likeness likeness)
{
    const char *type = device->line->type, *model = device->found && !*type ? device->found->model : "";
    switch (likeness) {
    case SAME_TYPE:
        return strcaseeq(type, wanted) && (*wanted || !*model);
    case SAME_MODEL:
        return *model && *wanted && strcaseeq(gpu_short_type(arena, model), wanted);
    case LIKE_MODEL:
        return *model && *wanted && strcasestr(gpu_long_type(arena, model), wanted);
    default:
        return !*type || !*wanted || strcasestr(type, wanted);
    }
}

static void claim(struct loader *loader, struct devices *devices, struct gres *wanted, enum likeness likeness)
{
    SCOPED(arena, arena);
    VEC_EACH (device, devices) {
        bool like = is_like(&arena, device, wanted->type, likeness);
        if (!wanted->count || device->type || (!like && likeness != ANY_TYPE))
            continue;
        if (!like)
            problem_warning(loader->problems, origin_find(device->line->origins, "Type"), "use one name in both files",
                            "slurm.conf calls this type %s, and jobs must ask for that", wanted->type);
        device->type = text_or(wanted->type, device->line->type);
        wanted->count--;
    }
}

static uint32_t type_index(struct cluster *cluster, const char *type)
{
    if (cluster_find_gpu_type(cluster, type) < 0)
        VEC_PUSH(&cluster->gpu_types, arena_strdup(&cluster->arena, type));
    return (uint32_t)cluster_find_gpu_type(cluster, type);
}

static const char *variable_of(const struct device *device)
{
    const char *flags = device->line->flags;
    FoundGpu__Vendor vendor = device->found ? device->found->vendor : FOUND_GPU__VENDOR__NVIDIA;
    if (list_has_ignoring_case(flags, "no_gpu_env"))
        return "";
    if (list_has_ignoring_case(flags, "nvidia_gpu_env"))
        return "CUDA_VISIBLE_DEVICES";
    if (list_has_ignoring_case(flags, "intel_gpu_env") || vendor == FOUND_GPU__VENDOR__INTEL)
        return "ZE_AFFINITY_MASK";
    if (list_has_ignoring_case(flags, "amd_gpu_env") || text_after(device->file, "/dev/dri/") ||
        vendor == FOUND_GPU__VENDOR__AMD)
        return "ROCR_VISIBLE_DEVICES";
    return list_has_ignoring_case(flags, "opencl_env") ? "GPU_DEVICE_ORDINAL" : "CUDA_VISIBLE_DEVICES";
}

static void add_gpu(struct loader *loader, struct node *node, const struct device *device)
{
    SCOPED(arena, arena);
    struct gpu *gpu = &node->gpus[node->gpu_count++];
    const char *model = device->found ? device->found->model : "";
    *gpu = (struct gpu){.type = type_index(loader->cluster, device->type),
                        .visible = device->number,
                        .found_at = device->number,
                        .variable = variable_of(device),
                        .file = device->file,
                        .model = *model ? arena_strdup(loader->arena, model) : "",
                        .origins = device->line->origins};
    /* A card sold as 80 GB reports a little less, and is what someone who asks for 80G means. */
    gpu->mem_mb = MAX(device->found ? device->found->mem_mb : 0, gpu_named_memory_mb(model));
    if (!gpu->mem_mb)
        gpu->mem_mb = MAX(gpu_named_memory_mb(device->type), gpu_named_memory_mb(device->line->type));
    if (!gpu->type) {
        gpu->found_types[0] = type_index(loader->cluster, gpu_short_type(&arena, model));
        gpu->found_types[1] = type_index(loader->cluster, gpu_long_type(&arena, model));
    }
}

static void report_mismatch(struct loader *loader, const struct node *node, uint64_t total, size_t listed,
                            const Hardware *hardware)
{
    const struct origin *origin = origin_find(node->origins, total ? "Gres" : "NodeName");
    if (listed < total)
        problem_warning(loader->problems, origin, "make the two files agree",
                        "gres.conf lists only %zu GPUs for %s, and those are what jobs get", listed, node->name);
    if (hardware && (node->gpu_count < MIN(listed, total) || hardware->n_gpus > total))
        problem_warning(loader->problems, origin,
                        arena_printf(loader->arena, "write Gres=gpu:%zu, with files numbered from 0", hardware->n_gpus),
                        "%s shows %zu GPU(s), and %s is given %" PRIu64 "; jobs get the %u that are in both",
                        hardware->source, hardware->n_gpus, node->name, total, node->gpu_count);
}

void gpus_assign(struct loader *loader, struct node *node, struct gres_list *wanted, const struct node_lines *lines,
                 const Hardware *hardware)
{
    SCOPED(devices, devices);
    uint64_t total = 0;
    VEC_EACH (gres, wanted)
        total += MIN(gres->count, UINT32_MAX);
    if (total > NODE_MOST_GPUS) {
        problem_error(loader->problems, origin_find(node->origins, "Gres"), "", "a node can have at most %d GPUs",
                      NODE_MOST_GPUS);
        return;
    }
    if (total)
        list_devices(loader, node, lines, MAX(total, hardware ? hardware->n_gpus : 0), &devices);
    size_t listed = devices.count;
    if (hardware)
        match_hardware(&devices, hardware);
    for (enum likeness likeness = SAME_TYPE; likeness <= ANY_TYPE; likeness++)
        VEC_EACH (gres, wanted)
            claim(loader, &devices, gres, likeness);

    node->gpus = ARENA_NEW(loader->arena, struct gpu, total);
    VEC_EACH (device, &devices)
        if (device->type)
            add_gpu(loader, node, device);
    report_mismatch(loader, node, total, listed, hardware);
}
