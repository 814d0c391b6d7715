#include "lib/conf/gres/gres_lines.h"

#define SET(name, member) KEY_ROW(struct gres_line, name, KEY_TEXT, member, NULL)

// clang-format off
static const struct key rows[] = {
    SET("NodeName", nodes), SET("Name", name), SET("Type", type), SET("File", file),
    SET("MultipleFiles", multiple_files), SET("Count", count), SET("Cores", cores), SET("Links", links),
    KEY_ROW(struct gres_line, "Flags", KEY_FLAGS, flags, NULL, .words = &gres_line_flag_words), SET("AutoDetect", detect),
    KEY_ROW(struct gres_line, "DmemRegion", KEY_TEXT, dmem_region, NULL, .differs = "Slurm has it from 26.11; a card whose region is missing is only watched"),
    ALIAS("CPUs", "Cores"), ALIAS("Files", "File"), ALIAS("Link", "Links"),
};
// clang-format on

const struct key_table gres_keys = {.where = "in gres.conf", .rows = rows, .count = COUNT(rows)};

static bool list_files(struct loader *loader, struct gres_line *line)
{
    SCOPED(words, files);
    struct error err;
    const struct origin *counted = origin_find(line->origins, "Count");
    line->amount = 1;
    if (*line->count && !parse_count(line->count, &line->amount)) {
        problem_error(loader->problems, counted, "write a whole number", "the value is not valid");
        return false;
    }
    line->joint_files = *line->multiple_files;
    if (!loader_expand(loader, text_or(line->multiple_files, line->file), &files, &err)) {
        problem_error(loader->problems, origin_find(line->origins, line->joint_files ? "MultipleFiles" : "File"),
                      "write a list such as /dev/nvidia[0-3]", "%s", err.text);
        return false;
    }
    if (strcaseeq(line->name, "gpu") && files.count && *line->count && !line->joint_files &&
        line->amount != files.count)
        problem_warning(loader->problems, counted, "correct it, or leave it out",
                        "File= names %zu devices, and those are what count", files.count);
    line->file_count = files.count;
    line->files = files.count ? arena_copy(loader->arena, files.items, files.count * sizeof(char *)) : NULL;
    return true;
}

/* A line that names no variables has those of the line above it, if that is about the same kind of device. */
static void settle_flags(struct loader *loader, struct gres_line *line, const struct gres_line *above)
{
    enum {
        VARIABLES = GRES_LINE_NO_GPU_ENV | GRES_LINE_NVIDIA_GPU_ENV | GRES_LINE_AMD_GPU_ENV | GRES_LINE_INTEL_GPU_ENV |
                    GRES_LINE_OPENCL_ENV
    };
    if (above && !(line->flags & VARIABLES) && streq(line->nodes, above->nodes) && strcaseeq(line->name, above->name) &&
        strcaseeq(line->type, above->type))
        line->flags |= above->flags & VARIABLES;
    if ((line->flags & GRES_LINE_EXPLICIT) && strcaseeq(line->name, "gpu"))
        loader->cluster->settings.explicit_gpus = true;
}

static void check_dmem_region(struct loader *loader, const struct gres_line *line)
{
    const struct origin *origin = origin_find(line->origins, "DmemRegion");
    if (!*line->dmem_region)
        return;
    if (!strcaseeq(line->name, "gpu"))
        problem_warning(loader->problems, origin, "move it to the GPU's own line", "this counts only with Name=gpu");
    else if (!strcaseeq(line->dmem_region, "off") && line->file_count != 1 && !line->joint_files)
        problem_error(loader->problems, origin,
                      "give each GPU a line of its own, with its File=", "a region is the memory of one device");
    else if (strpbrk(line->dmem_region, " \t"))
        problem_error(loader->problems, origin, "write a name from /sys/fs/cgroup/dmem.capacity, or off",
                      "this cannot be the name of a region");
}

/* One gres.conf often serves several clusters, so a node that this one lacks is no error. */
static void read_line(struct loader *loader, const struct line *entries, struct gres_line *line,
                      const struct gres_line *above, struct node_lines *by_node)
{
    struct key_target target = loader_target(loader, &gres_keys, line, &line->origins);
    size_t errors = loader->problems->errors;
    keys_set_defaults(&target);
    keys_set_line(&target, entries);
    settle_flags(loader, line, above);
    if (!*line->name && !*line->detect && loader->problems->errors == errors)
        problem_error(loader->problems, entries->entries, "add Name=gpu, or the resource's own name",
                      "the line has no Name=");
    if (strchr(line->name, '='))
        problem_error(loader->problems, origin_find(line->origins, "Name"), "quote only one value at a time",
                      "this cannot be the name of a resource");

    enum auto_detect detect = auto_detect_parse(line->detect);
    if (detect == DETECT_ONEAPI || detect == DETECT_UNKNOWN)
        problem_unsupported(loader->problems, origin_find(line->origins, "AutoDetect"), "give each device its File=",
                            "Berth does not act on this: it detects only with nvml, nvidia and rsmi");

    SCOPED(words, names);
    struct error err;
    if (!list_files(loader, line))
        return;
    check_dmem_region(loader, line);
    if (!loader_expand(loader, line->nodes, &names, &err))
        problem_error(loader->problems, origin_find(line->origins, "NodeName"), "write a list such as gpu[01-04]", "%s",
                      err.text);
    for (size_t i = 0; !*line->nodes && i < loader->cluster->nodes.count; i++)
        VEC_PUSH(&by_node[i], line);
    VEC_EACH (name, &names) {
        int index = cluster_find_node(loader->cluster, *name);
        if (index >= 0)
            VEC_PUSH(&by_node[index], line);
    }
}

void gres_lines_read(struct loader *loader, const struct lines *lines, struct node_lines *by_node)
{
    struct gres_line *all = ARENA_NEW(loader->arena, struct gres_line, lines->count);
    for (size_t i = 0; i < lines->count; i++)
        read_line(loader, &lines->items[i], &all[i], i ? &all[i - 1] : NULL, by_node);
}
