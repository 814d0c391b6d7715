#include "lib/conf/gres/slices.h"

#include <inttypes.h>

#include "lib/base/bits.h"
#include "lib/model/gpu_parts.h"

static void divide(struct node *node, uint64_t gpus, uint64_t amount)
{
    EACH_BIT (index, gpus) {
        uint64_t part = amount / count_bits(gpus >> index);
        node->gpus[index].units = (uint32_t)MIN(node->gpus[index].units + part, WHOLE_GPU);
        amount -= part;
    }
}

/* The GPU's index, or -1. One that has no file is known by its number. */
static int find_gpu(const struct node *node, const char *file)
{
    uint32_t number = UINT32_MAX;
    parse_u32(text_or(text_after(file, "/dev/nvidia"), ""), &number);
    for (uint32_t i = 0; i < node->gpu_count; i++) {
        const struct gpu *gpu = &node->gpus[i];
        if (streq(gpu->file, file) || (!*gpu->file && gpu->visible == number))
            return (int)i;
    }
    return -1;
}

static uint64_t gpus_with_files(struct loader *loader, const struct node *node, const struct gres_line *line)
{
    uint64_t gpus = 0;
    for (size_t i = 0; i < line->file_count; i++) {
        int index = find_gpu(node, line->files[i]);
        if (index >= 0)
            gpus |= BIT(index);
        else
            problem_warning(loader->problems, origin_find(line->origins, "File"), "name a file of a Name=gpu line",
                            "%s is not one of the GPUs of %s", line->files[i], node->name);
    }
    return gpus;
}

void slices_assign(struct loader *loader, struct node *node, const struct gres *wanted)
{
    const struct origin *origin = origin_find(node->origins, "Gres");
    enum sharing sharing = sharing_named(wanted->name);
    int type = cluster_find_gpu_type(loader->cluster, wanted->type);
    uint64_t gpus = type < 0 ? 0 : node_gpus_of_type(node, (uint32_t)type);
    uint64_t left = wanted->count;
    if (!gpus || (node->sharing && node->sharing != sharing)) {
        problem_warning(loader->problems, origin, "", "%s is ignored on %s, which has %s", wanted->name, node->name,
                        gpus ? "both shard and mps" : "no such GPU to share");
        return;
    }
    bool by_file = false;
    node->sharing = sharing;
    node->shares_one_gpu = sharing == SHARING_MPS;
    for (size_t i = 0; i < node->gres_line_count; i++) {
        const struct gres_line *line = node->gres_lines[i];
        if (sharing_named(line->name) != sharing)
            continue;
        if (line->flags & GRES_LINE_ALL_SHARING)
            node->shares_one_gpu = false;
        else if (line->flags & GRES_LINE_ONE_SHARING)
            node->shares_one_gpu = true;

        uint64_t named = gpus_with_files(loader, node, line) & gpus;
        if (!named)
            continue;
        uint64_t amount = MIN(line->amount, left);
        divide(node, named, amount);
        left -= amount;
        by_file = true;
    }
    if (!by_file)
        divide(node, gpus, left);
    else if (left)
        problem_warning(loader->problems, origin, "make the two files agree",
                        "gres.conf gives %s only %" PRIu64 " of %s, and those are what jobs get", node->name,
                        wanted->count - left, wanted->name);
}
