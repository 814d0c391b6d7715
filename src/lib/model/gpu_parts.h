/* gpu_parts: the arithmetic of sharing a GPU.
 *
 * Every part is booked as so many billionths of its GPU, whether it was asked for as a fraction, as memory, in shards
 * or under MPS. Amounts are rounded down to those, so that parts which make exactly one GPU always fit on it. A
 * billionth is far less than a megabyte or a shard, so the rounding never makes room for another. */
#pragma once

#include "lib/base/error.h"
#include "lib/model/cluster.h"

enum { WHOLE_GPU = 1000000000, SMALLEST_FRACTION = WHOLE_GPU / 1000 };

/* The billionths that `amount` is of `all`, and the largest amount that so many hold. */
static inline uint32_t billionths_of(uint64_t amount, uint64_t all)
{
    return amount >= all ? WHOLE_GPU : (uint32_t)(amount * WHOLE_GPU / all);
}

static inline uint64_t amount_in(uint32_t billionths, uint64_t all)
{
    return all ? ((billionths + UINT64_C(1)) * all - 1) / WHOLE_GPU : 0;
}

/* Whether a value of --gpus has a decimal point in its count, so that only the next function can read it. */
bool gpu_fraction_is_named(const char *gpus);
/* "0.25" or "a100:0.25". The type may be "". The error says what to write instead. */
bool gpu_fraction_parse(struct arena *arena, const char *gpus, const char **type, uint32_t *billionths,
                        struct error *err);
/* A count of GPUs to four decimal places, with no zeros at the end: "2", "0.25", "0.0625". A part is never "0". */
void format_gpu_count(struct buf *out, double gpus);

/* The unit of the job's slices there; SHARING_NONE if it has its GPUs whole. */
enum sharing node_alloc_sharing(const NodeAlloc *node_alloc);
/* How much of the GPU the job has. */
uint32_t gpu_billionths(const NodeAlloc *node_alloc, const Gpu *gpu);

/* What the partition's GpuSharing is, or else the site's. */
enum gpu_sharing partition_gpu_sharing(const struct cluster *cluster, const struct partition *partition);
/* What holds a job to its part of the GPU, under the site's cgroup.conf. */
GpuLimit gpu_limit_of(const struct cluster *cluster, const struct gpu *gpu);
/* Whether a job that tries to take more than its part is refused it, so that its neighbours are safe. */
bool gpu_is_enforced(const struct cluster *cluster, const struct gpu *gpu);
