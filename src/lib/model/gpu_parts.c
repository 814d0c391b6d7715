#include "lib/model/gpu_parts.h"

#include <inttypes.h>

#define DIGITS "0123456789"

static const char *count_in(const char *gpus)
{
    const char *colon = strrchr(gpus, ':');
    return colon ? colon + 1 : gpus;
}

bool gpu_fraction_is_named(const char *gpus)
{
    const char *count = count_in(gpus);
    return strchr(count, '.') && !count[strspn(count, DIGITS ".")];
}

bool gpu_fraction_parse(struct arena *arena, const char *gpus, const char **type, uint32_t *billionths,
                        struct error *err)
{
    const char *count = count_in(gpus);
    const char *decimals = text_after(count + strspn(count, "0"), ".");
    *type = arena_copy(arena, gpus, count == gpus ? 0 : (size_t)(count - 1 - gpus));
    if (!decimals || decimals[strspn(decimals, DIGITS)] || strpbrk(*type, ",:"))
        return REFUSE(err, ERR_INVALID_GRES,
                      "cannot give --gpus=%.64s; ask for whole GPUs, or for a part of one that is less than 1, such as "
                      "--gpus=0.5",
                      gpus);

    *billionths = 0;
    for (uint32_t place = WHOLE_GPU / 10; place && *decimals; place /= 10)
        *billionths += place * (uint32_t)(*decimals++ - '0');
    if (*billionths < SMALLEST_FRACTION)
        return REFUSE(err, ERR_INVALID_GRES, "cannot give --gpus=%.64s; the smallest part of a GPU is 0.001", gpus);
    return true;
}

void format_gpu_count(struct buf *out, double gpus)
{
    enum { SCALE = 10000 };
    uint64_t scaled = gpus > 0 ? (uint64_t)MAX(gpus * SCALE + 0.5, 1) : 0;
    buf_number(out, scaled / SCALE);
    if (scaled % SCALE == 0)
        return;
    buf_printf(out, ".%04" PRIu64, scaled % SCALE);
    while (out->data[out->size - 1] == '0')
        buf_resize(out, out->size - 1);
}

enum sharing node_alloc_sharing(const NodeAlloc *node_alloc)
{
    return streq(node_alloc->sharing, sharing_name(SHARING_PART)) ? SHARING_PART : sharing_named(node_alloc->sharing);
}

uint32_t gpu_billionths(const NodeAlloc *node_alloc, const Gpu *gpu)
{
    if (!gpu->slices)
        return WHOLE_GPU;
    if (node_alloc_sharing(node_alloc) == SHARING_PART)
        return MIN(gpu->slices, WHOLE_GPU);
    return billionths_of(gpu->slices, gpu->index < node_alloc->n_all_slices ? node_alloc->all_slices[gpu->index] : 0);
}

enum gpu_sharing partition_gpu_sharing(const struct cluster *cluster, const struct partition *partition)
{
    return partition->defaults.gpu_sharing ? partition->defaults.gpu_sharing : cluster->settings.defaults.gpu_sharing;
}

GpuLimit gpu_limit_of(const struct cluster *cluster, const struct gpu *gpu)
{
    const struct confinement *confinement = &cluster->settings.confinement;
    if (!confinement->device_memory)
        return GPU_LIMIT__none;
    return confinement->no_cgroups && !cluster->emulated ? MIN(gpu->limit, GPU_LIMIT__watch) : gpu->limit;
}

bool gpu_is_enforced(const struct cluster *cluster, const struct gpu *gpu)
{
    return gpu_limit_of(cluster, gpu) >= GPU_LIMIT__dmem;
}
