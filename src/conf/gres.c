/* gres.conf, and the Gres= of each node. slurm.conf says how many a node has; gres.conf says which they are. */
#include <ctype.h>
#include <inttypes.h>

#include "base/hostlist.h"
#include "base/ranges.h"
#include "conf/loader.h"
#include "model/gres.h"

struct gres_line {
    const char *nodes, *name, *type, *file, *multiple_files, *count, *cores, *links, *flags, *detect;
    const struct origin *origins;
};

#define SET(name, member)                                                                                              \
    {                                                                                                                  \
        name, KEY_TEXT, offsetof(struct gres_line, member)                                                             \
    }

// clang-format off
static const struct key rows[] = {
    SET("NodeName", nodes), SET("Name", name), SET("Type", type), SET("File", file),
    SET("MultipleFiles", multiple_files), SET("Count", count), SET("Cores", cores), SET("Links", links),
    SET("Flags", flags), SET("AutoDetect", detect),
    {"CPUs", KEY_ALIAS, .note = "Cores"}, {"Files", KEY_ALIAS, .note = "File"}, {"Link", KEY_ALIAS, .note = "Links"},
};
// clang-format on

static const struct key_table gres_keys = {"in gres.conf", rows, COUNT(rows)};

/* One GPU that gres.conf describes. */
struct device {
    const struct gres_line *line;
    const char *file;
    const char *type; /* once the node's Gres= has claimed it */
    size_t order;
};

struct devices {
    struct device *items;
    size_t count, room;
};

static bool list_files(struct loader *loader, const struct gres_line *line, struct words *files)
{
    struct error err;
    uint64_t count = 1;
    const struct origin *counted = origin_find(line->origins, "Count");
    if (*line->count && !parse_count(line->count, &count)) {
        problem_error(loader->problems, counted, "write a whole number", "the value is not valid");
        return false;
    }
    if (!hostlist_expand(loader->arena, line->file, files, &err)) {
        problem_error(loader->problems, origin_find(line->origins, "File"), "write a list such as /dev/nvidia[0-3]",
                      "%s", err.text);
        return false;
    }
    if (!strcaseeq(line->name, "gpu"))
        return false;
    if (files->count && *line->count && count != files->count)
        problem_warning(loader->problems, counted, "correct it, or leave it out",
                        "File= names %zu devices, and those are what count", files->count);
    for (uint64_t i = 0; !*line->file && i < MIN(count, NODE_MOST_GPUS); i++)
        VEC_PUSH(files, "");
    return true;
}

static void add_devices(struct devices *devices, const struct gres_line *line, const struct words *files)
{
    for (size_t i = 0; i < files->count && devices->count <= NODE_MOST_GPUS; i++)
        VEC_PUSH(devices, (struct device){line, files->items[i], NULL, devices->count});
}

/* One gres.conf often serves several clusters, so a node that this one lacks is no error. */
static void read_line(struct loader *loader, const struct line *entries, struct devices *by_node)
{
    struct gres_line *line = ARENA_NEW(loader->arena, struct gres_line, 1);
    struct key_target target = {&gres_keys, line, &line->origins, loader->arena, loader->problems};
    size_t errors = loader->problems->errors;
    keys_set_defaults(&target);
    for (size_t i = 0; i < entries->count; i++)
        keys_set(&target, &entries->entries[i]);
    if (!*line->name && !*line->detect && loader->problems->errors == errors)
        problem_error(loader->problems, entries->entries, "add Name=gpu, or the resource's own name",
                      "the line has no Name=");

    SCOPED(words, files);
    SCOPED(words, names);
    struct error err;
    if (!list_files(loader, line, &files))
        return;
    if (!hostlist_expand(loader->arena, line->nodes, &names, &err))
        problem_error(loader->problems, origin_find(line->origins, "NodeName"), "write a list such as gpu[01-04]", "%s",
                      err.text);
    for (size_t i = 0; !*line->nodes && i < loader->cluster->nodes.count; i++)
        add_devices(&by_node[i], line, &files);
    VEC_EACH (name, &names) {
        int index = cluster_find_node(loader->cluster, *name);
        if (index >= 0)
            add_devices(&by_node[index], line, &files);
    }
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

enum likeness { SAME_TYPE, LIKE_TYPE, ANY_TYPE };

static void claim(struct loader *loader, struct devices *devices, struct gres *wanted, enum likeness likeness)
{
    VEC_EACH (device, devices) {
        const char *type = device->line->type;
        bool like = !*type || !*wanted->type || strcasestr(type, wanted->type);
        if (!wanted->count || device->type || (likeness == SAME_TYPE && !strcaseeq(type, wanted->type)) ||
            (likeness == LIKE_TYPE && !like))
            continue;
        if (!like)
            problem_warning(loader->problems, origin_find(device->line->origins, "Type"), "use one name in both files",
                            "slurm.conf calls this type %s, and jobs must ask for that", wanted->type);
        device->type = text_or(wanted->type, type);
        wanted->count--;
    }
}

static uint32_t type_index(struct cluster *cluster, const char *type)
{
    if (cluster_find_gpu_type(cluster, type) < 0)
        VEC_PUSH(&cluster->gpu_types, type);
    return (uint32_t)cluster_find_gpu_type(cluster, type);
}

static const char *variable_of(const struct device *device)
{
    const char *flags = device->line->flags;
    if (list_has_ignoring_case(flags, "no_gpu_env"))
        return "";
    if (list_has_ignoring_case(flags, "nvidia_gpu_env"))
        return "CUDA_VISIBLE_DEVICES";
    if (list_has_ignoring_case(flags, "intel_gpu_env"))
        return "ZE_AFFINITY_MASK";
    if (list_has_ignoring_case(flags, "amd_gpu_env") || text_after(device->file, "/dev/dri/"))
        return "ROCR_VISIBLE_DEVICES";
    return list_has_ignoring_case(flags, "opencl_env") ? "GPU_DEVICE_ORDINAL" : "CUDA_VISIBLE_DEVICES";
}

static void set_near_cores(struct loader *loader, const struct node *node, const struct gres_line *line,
                           struct gpu *gpu)
{
    SCOPED(numbers, cores);
    uint32_t count = node->sockets * node->cores_per_socket;
    char *text = arena_strdup(loader->arena, line->cores);
    for (size_t size = strlen(text); size && text[size - 1] == ','; size--)
        text[size - 1] = '\0';
    if (!*text)
        return;
    if (ranges_parse(text, count - 1, &cores))
        gpu->near_cores =
            arena_copy(loader->arena, cores.items, (gpu->near_core_count = cores.count) * sizeof(uint32_t));
    else
        problem_warning(loader->problems, origin_find(line->origins, "Cores"),
                        "number cores, not threads, from 0 and socket by socket",
                        "this is not a list of the cores 0-%u of %s, so it is ignored", count - 1, node->name);
}

static void add_gpu(struct loader *loader, struct node *node, const struct device *device, uint32_t place)
{
    struct gpu *gpu = &node->gpus[node->gpu_count++];
    const struct gres_line *line = device->line;
    *gpu = (struct gpu){.type = type_index(loader->cluster, device->type),
                        .variable = variable_of(device),
                        .file = device->file,
                        .links = line->links,
                        .at = line->origins ? line->origins->at : node->at};
    if (!parse_u32(text_or(text_after(device->file, "/dev/nvidia"), ""), &gpu->visible))
        gpu->visible = place;
    set_near_cores(loader, node, line, gpu);
}

static void assign_gpus(struct loader *loader, struct node *node, struct gres_list *wanted, struct devices *devices)
{
    static const struct gres_line undescribed = {"", "gpu", "", "", "", "", "", "", "", "", NULL};
    const struct origin *origin = origin_find(node->origins, "Gres");
    uint64_t total = 0;
    VEC_EACH (gres, wanted)
        total += MIN(gres->count, UINT32_MAX);
    if (total > NODE_MOST_GPUS) {
        problem_error(loader->problems, origin, "", "a node can have at most %d GPUs", NODE_MOST_GPUS);
        return;
    }
    drop_repeats(loader, node, devices);
    for (size_t i = devices->count ? total : 0; i < total; i++)
        VEC_PUSH(devices, (struct device){&undescribed, "", NULL, i});
    for (enum likeness likeness = SAME_TYPE; likeness <= ANY_TYPE; likeness++)
        VEC_EACH (gres, wanted)
            claim(loader, devices, gres, likeness);

    node->gpus = ARENA_NEW(loader->arena, struct gpu, total);
    VEC_EACH (device, devices)
        if (device->type)
            add_gpu(loader, node, device, (uint32_t)(device - devices->items));
    if (node->gpu_count < total)
        problem_warning(loader->problems, origin, "make the two files agree",
                        "gres.conf lists only %u GPUs for %s, and those are what jobs get", node->gpu_count,
                        node->name);
}

static void add_counted(struct loader *loader, struct node *node, const struct gres *gres)
{
    struct cluster *cluster = loader->cluster;
    size_t kind = 0;
    while (kind < cluster->counted_kinds.count && !(strcaseeq(cluster->counted_kinds.items[kind].name, gres->name) &&
                                                    strcaseeq(cluster->counted_kinds.items[kind].type, gres->type)))
        kind++;
    if (kind == MOST_COUNTED_KINDS) {
        problem_error(loader->problems, origin_find(node->origins, "Gres"), "",
                      "a cluster can have at most %d kinds of resource besides GPUs", MOST_COUNTED_KINDS);
        return;
    }
    if (kind == cluster->counted_kinds.count)
        VEC_PUSH(&cluster->counted_kinds, (struct counted_kind){gres->name, gres->type, !gres->no_consume});
    node->counted[kind] += gres->count;
}

static void declare(struct loader *loader, const struct origin *origin, const char *name)
{
    const char **types = &loader->cluster->settings.gres_types;
    if (list_has_ignoring_case(*types, name))
        return;
    *types = arena_printf(loader->arena, "%s%s%s", *types, **types ? "," : "", name);
    problem_warning(loader->problems, origin, arena_printf(loader->arena, "write GresTypes=%s", *types),
                    "GresTypes lacks %s; Berth adds it, but Slurm would not", name);
}

static void assign(struct loader *loader, struct node *node, struct devices *devices)
{
    SCOPED(gres_list, all);
    SCOPED(gres_list, gpus);
    const struct origin *origin = origin_find(node->origins, "Gres");
    if (!gres_parse(loader->arena, node->gres, NULL, &all))
        problem_error(loader->problems, origin, "write name[:type]:count, such as gpu:a100:4",
                      "the value is not valid");
    VEC_EACH (gres, &all) {
        declare(loader, origin, gres->name);
        if (strcaseeq(gres->name, "gpu"))
            VEC_PUSH(&gpus, *gres);
        else if (list_has_ignoring_case("mps,shard", gres->name))
            problem_warning(loader->problems, origin, "", "Berth does not act on %s: jobs can ask only for whole GPUs",
                            gres->name);
        else
            add_counted(loader, node, gres);
    }
    if (gpus.count)
        assign_gpus(loader, node, &gpus, devices);
}

void gres_assign(struct loader *loader, const struct lines *lines)
{
    size_t count = loader->cluster->nodes.count;
    struct devices *by_node = xcalloc(count, sizeof(*by_node));
    VEC_EACH (line, lines)
        read_line(loader, line, by_node);
    for (size_t i = 0; i < count; i++) {
        assign(loader, &loader->cluster->nodes.items[i], &by_node[i]);
        VEC_FREE(&by_node[i]);
    }
    free(by_node);
}
