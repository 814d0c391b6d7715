#include "lib/conf/gres/gpus.h"

#include <inttypes.h>

#include "lib/base/bits.h"
#include "lib/conf/gres/devices.h"
#include "lib/conf/gres/former_types.h"
#include "lib/conf/gres/left_out.h"
#include "lib/model/gpu_names.h"

enum likeness { SAME_TYPE, SAME_MODEL, LIKE_MODEL, LIKE_TYPE, ANY_TYPE };

static bool is_like(struct arena *arena, const struct device *device, const char *wanted, enum likeness likeness)
{
    const char *type = device->line->type;
    const char *model = device->found && !*type ? device->found->model : "";
    switch (likeness) {
    case SAME_TYPE:
        return strcaseeq(type, wanted) && (*wanted || !*model);
    case SAME_MODEL:
        return *model && *wanted && strcaseeq(gpu_short_type(arena, model), wanted);
    case LIKE_MODEL:
        return *model && *wanted && gpu_type_fits(arena, wanted, model);
    default:
        return !*type || !*wanted || strcasestr(type, wanted);
    }
}

/* The order in which devices are matched with Gres=. */
enum turn { TURN_LISTED, TURN_DETECTED, TURN_GONE };

/* Listed devices are claimed first, and last those that have gone. */
static enum turn turn_of(const struct device *device)
{
    if (!device->unlisted)
        return TURN_LISTED;
    return device->found->absent ? TURN_GONE : TURN_DETECTED;
}

/* A slice must never pass for a whole card, or for a slice of another size. */
static bool has_right_profile(const struct device *device, const char *wanted)
{
    if (!*wanted || !device->found || !*device->found->model)
        return true;
    if (device->line->joint_files && strcaseeq(wanted, device->line->type))
        return true;
    return strcaseeq(gpu_profile(wanted), gpu_profile(device->found->model));
}

/* A GPU that is left out is claimed only by an entry that names it. */
static void claim_named(struct devices *devices, struct gres_list *wanted, const Hardware *hardware)
{
    VEC_EACH (device, devices) {
        VEC_EACH (gres, wanted) {
            if (device->left_out && !device->type && gres->count &&
                left_out_is_named(hardware, device->found, gres->type)) {
                device->type = gres->type;
                device->unconsumed = gres->no_consume;
                gres->count--;
            }
        }
    }
}

static void give_type(struct loader *loader, const struct node *node, struct devices *devices, struct gres *wanted,
                      enum likeness likeness, enum turn turn)
{
    SCOPED(arena, arena);
    VEC_EACH (device, devices) {
        if (!wanted->count || device->type || device->left_out || turn_of(device) != turn)
            continue;
        bool like = is_like(&arena, device, wanted->type, likeness);
        if ((!like && likeness != ANY_TYPE) || !has_right_profile(device, wanted->type))
            continue;
        if (!like) {
            problem_warning(loader->problems, origin_find(device->line->origins, "Type"), "use one name in both files",
                            "slurm.conf calls this type %s, and jobs must ask for that", wanted->type);
            problem_name(loader->problems, "gpu-type-mismatch", node, NULL);
        }
        device->type = text_or(wanted->type, device->line->type);
        device->unconsumed = wanted->no_consume;
        wanted->count--;
    }
}

/* Such as "mi250x", "instinct_mi300a" or "gfx90a". */
static bool names_amd_model(const char *type)
{
    static const char *const words[] = {"amd", "instinct", "radeon", "gfx"};
    for (size_t i = 0; i < COUNT(words); i++)
        if (strcasestr(type, words[i]))
            return true;
    const char *number = text_after(type, "mi");
    return number && *number >= '0' && *number <= '9';
}

static const struct keywords variables =
    KEYWORDS({"CUDA_VISIBLE_DEVICES", GRES_LINE_NVIDIA_GPU_ENV}, {"ROCR_VISIBLE_DEVICES", GRES_LINE_AMD_GPU_ENV},
             {"ZE_AFFINITY_MASK", GRES_LINE_INTEL_GPU_ENV}, {"GPU_DEVICE_ORDINAL", GRES_LINE_OPENCL_ENV});

/* The variables that tell a job of the GPU. Each flag adds one. With no flag, the variable is the vendor's, or every
 * vendor's where the device could be anyone's. */
static const char *variables_of(struct arena *arena, const struct device *device)
{

    if (device->line->flags & GRES_LINE_NO_GPU_ENV)
        return "";
    SCOPED(buf, list);
    flags_format(&list, &variables, device->line->flags);
    if (list.size)
        return arena_strdup(arena, list.data);

    FoundGpu__Vendor vendor = device->found ? device->found->vendor : FOUND_GPU__VENDOR__NVIDIA;
    if (vendor == FOUND_GPU__VENDOR__INTEL)
        return "ZE_AFFINITY_MASK";
    if (vendor == FOUND_GPU__VENDOR__AMD)
        return "ROCR_VISIBLE_DEVICES";
    if (!text_after(device->file, "/dev/dri/"))
        return "CUDA_VISIBLE_DEVICES";
    /* AMD's runtime would apply CUDA's variable on top of its own. */
    if (names_amd_model(device->type))
        return "ROCR_VISIBLE_DEVICES";
    return "CUDA_VISIBLE_DEVICES,ROCR_VISIBLE_DEVICES,ZE_AFFINITY_MASK";
}

static void copy_found(struct loader *loader, struct gpu *gpu, const FoundGpu *found)
{
    const char **files = ARENA_NEW(loader->arena, const char *, found->n_files);
    for (size_t i = 0; i < found->n_files; i++)
        files[i] = arena_strdup(loader->arena, found->files[i]);
    gpu->files = files;
    gpu->file_count = found->n_files;
    gpu->file = found->n_files ? files[0] : "";
    gpu->uuid = arena_strdup(loader->arena, found->uuid);
    gpu->card = *found->parent ? arena_strdup(loader->arena, found->parent) : gpu->uuid;
    gpu->pci = arena_strdup(loader->arena, found->pci);
    gpu->rank = found->rank;
    gpu->missing = found->absent;
}

/* A runtime's numbers cannot be foretold beside a slice, or a card that has gone. */
static bool needs_uuid(const struct device *device, const Hardware *hardware)
{
    if (!text_after(device->found->uuid, "GPU-") && !text_after(device->found->uuid, "MIG-"))
        return false;
    /* The partitions of an AMD card may share one id, which its runtime then refuses. */
    if (device->found->vendor == FOUND_GPU__VENDOR__AMD && *device->found->parent)
        return false;
    if (device->line->flags & GRES_LINE_ENV_UUID)
        return true;
    if (device->found->vendor != FOUND_GPU__VENDOR__NVIDIA)
        return false;
    for (size_t i = 0; i < hardware->n_gpus; i++)
        if (hardware->gpus[i]->absent || *hardware->gpus[i]->parent)
            return true;
    return hardware->has_gaps;
}

static void identify(struct loader *loader, const struct node *node, const struct device *device,
                     const Hardware *hardware, struct gpu *gpu)
{
    uint32_t number = device->found ? device->found_at : device->number;
    if (loader->cluster->emulated)
        gpu->uuid = arena_printf(loader->arena, "GPU-emulated-%s-%u", node->name, number);
    if (device->found && hardware->detected) {
        copy_found(loader, gpu, device->found);
        gpu->by_uuid = needs_uuid(device, hardware);
    } else if (*device->file) {
        gpu->files = device->line->joint_files ? device->line->files : &gpu->file;
        gpu->file_count = device->line->joint_files ? device->line->file_count : 1;
    } else if (device->found && device->found->n_files) {
        gpu->file = arena_strdup(loader->arena, device->found->files[0]);
    }
}

static bool is_mig_slice(const struct device *device)
{
    if (device->found && *device->found->parent)
        return device->found->vendor == FOUND_GPU__VENDOR__NVIDIA;
    if (strstr(device->line->multiple_files, "nvidia-cap"))
        return true;
    return *gpu_profile(device->type);
}

static void describe_memory(const struct cluster *cluster, const struct device *device, struct gpu *gpu)
{
    uint64_t reported = device->found ? device->found->mem_mb : 0;
    /* A card sold as 80 GB reports a little less, and is what someone who asks for 80G means. */
    gpu->mem_mb = MAX(reported, gpu_named_memory_mb(gpu->model));
    if (!gpu->mem_mb)
        gpu->mem_mb = MAX(gpu_named_memory_mb(device->type), gpu_named_memory_mb(device->line->type));
    gpu->bookable_mb = reported ? reported : gpu->mem_mb;
    if (cluster->emulated)
        gpu->limit = GPU_LIMIT__driver;
    else if (device->found)
        gpu->limit = (unsigned)device->found->limit <= GPU_LIMIT__driver ? device->found->limit : GPU_LIMIT__none;
}

static void add_gpu(struct loader *loader, struct node *node, const struct device *device, const Hardware *hardware)
{
    SCOPED(arena, arena);
    struct gpu *gpu = &node->gpus[node->gpu_count++];
    const char *model = device->found ? device->found->model : "";
    *gpu = (struct gpu){.type = cluster_add_gpu_type(loader->cluster, device->type),
                        .visible = device->number,
                        .shown = device->shown,
                        .rank = device->shown,
                        .found_at = device->found_at,
                        .variable = variables_of(loader->arena, device),
                        .file = device->file,
                        .model = *model ? arena_strdup(loader->arena, model) : "",
                        .uuid = "",
                        .pci = "",
                        .card = "",
                        .found = device->found,
                        .missing = device->missing,
                        .origins = device->line->origins};
    identify(loader, node, device, hardware, gpu);
    if (device->unconsumed)
        node->unconsumed_gpus |= BIT(node->gpu_count - 1);
    if (is_mig_slice(device))
        node->mig_gpus |= BIT(node->gpu_count - 1);
    if (!device->unconsumed && !(device->found && device->found->takes_one_process))
        node->divisible_gpus |= BIT(node->gpu_count - 1);
    describe_memory(loader->cluster, device, gpu);
    if (strcaseeq(origin_text(gpu->origins, "DmemRegion"), "off"))
        gpu->limit = GPU_LIMIT__none;
    if (!gpu->type || node->gres != node->gres_as_written) {
        gpu->found_types[FORMER_TYPE] = former_type_note(loader->cluster, node, model);
        gpu->found_types[SHORT_TYPE] = cluster_add_gpu_type(loader->cluster, gpu_short_type(&arena, model));
        gpu->found_types[LONG_TYPE] = cluster_add_gpu_type(loader->cluster, gpu_long_type(&arena, model));
    }
}

static void report_counts(struct loader *loader, const struct node *node, uint64_t total, size_t listed,
                          const Hardware *hardware)
{
    const struct origin *origin = origin_find(node->origins, total ? "Gres" : "NodeName");
    if (listed < total && node->gpu_count < total && node->gres == node->gres_as_written)
        problem_warning(loader->problems, origin, "make the two files agree",
                        "gres.conf lists only %zu GPUs for %s, and those are what jobs get", listed, node->name);
    size_t shown = hardware ? count_bits(devices_offered(node, hardware)) : 0;
    if (hardware && !hardware->detected && (node->gpu_count < MIN(listed, total) || shown > total))
        problem_warning(loader->problems, origin,
                        arena_printf(loader->arena, "write Gres=gpu:%zu, with files numbered from 0", shown),
                        "%s shows %zu GPU(s), and %s is given %" PRIu64 "; jobs get the %u that are in both",
                        hardware->source, shown, node->name, total, node->gpu_count);
}

/* A GPU that detection does not find keeps its place, so that jobs wait for it and are not refused. */
static void add_missing(struct devices *devices, const struct gres_list *wanted)
{
    VEC_EACH (gres, wanted) {
        for (uint64_t i = 0; i < gres->count; i++) {
            struct device *device = devices_add_blank(devices);
            device->type = gres->type;
            device->unconsumed = gres->no_consume;
            device->missing = true;
        }
    }
}

void gpus_assign(struct loader *loader, struct node *node, struct gres_list *wanted, const Hardware *hardware)
{
    SCOPED(devices, devices);
    uint64_t total = 0;
    VEC_EACH (gres, wanted)
        total += MIN(gres->count, UINT32_MAX);
    if (total > NODE_MAX_GPUS) {
        problem_error(loader->problems, origin_find(node->origins, "Gres"), "", "a node can have at most %d GPUs",
                      NODE_MAX_GPUS);
        return;
    }
    bool detected = hardware && hardware->detected;
    size_t listed = 0;
    if (total || detected)
        listed = devices_list(loader, node, total, hardware, &devices);
    claim_named(&devices, wanted, hardware);
    enum turn last_turn = detected ? TURN_GONE : TURN_LISTED;
    for (enum turn turn = TURN_LISTED; turn <= last_turn; turn++)
        for (enum likeness likeness = SAME_TYPE; likeness <= ANY_TYPE; likeness++)
            VEC_EACH (gres, wanted)
                give_type(loader, node, &devices, gres, likeness, turn);
    if (detected && (listed >= total || node->auto_detect != DETECT_NOT_SET) && node->gres == node->gres_as_written)
        add_missing(&devices, wanted);

    node->gpus = ARENA_NEW(loader->arena, struct gpu, total);
    node->mig_gpus = 0;
    node->unconsumed_gpus = 0;
    node->divisible_gpus = 0;
    VEC_EACH (device, &devices)
        if (device->type)
            add_gpu(loader, node, device, hardware);
    size_t before = loader->problems->list.count;
    report_counts(loader, node, total, listed, hardware);
    if (hardware)
        devices_report(loader, node, &devices, hardware);
    for (size_t i = before; i < loader->problems->list.count; i++) {
        struct problem *problem = &loader->problems->list.items[i];
        if (!problem->node) /* else it is about a type, and has its id */
            problem->id = "gpu-count-mismatch";
    }
}
