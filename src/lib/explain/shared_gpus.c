#include "lib/explain/shared_gpus.h"

#include <inttypes.h>

#include "lib/base/bits.h"
#include "lib/model/gpu_parts.h"

enum { MAX_GPUS_TOLD = 4 };

static const char *const limit_words[] = {
    [GPU_LIMIT__none] = "nothing holds it to that",
    [GPU_LIMIT__watch] = "it is ended if it is seen to use more",
    [GPU_LIMIT__dmem] = "the kernel refuses it more",
    [GPU_LIMIT__driver] = "the driver refuses it more",
};

void explain_gpu_parts(const struct cluster *cluster, const NodeAlloc *node_alloc, Explanation *explanation)
{
    int index = cluster_find_node(cluster, node_alloc->node);
    for (size_t i = 0; *node_alloc->sharing && i < MIN(node_alloc->n_gpus, MAX_GPUS_TOLD); i++) {
        SCOPED(buf, text);
        explanation->shares_gpus = true;
        const Gpu *gpu = node_alloc->gpus[i];
        uint64_t bit = index < 0 ? 0 : node_gpu_bit(&cluster->nodes.items[index], gpu);
        GpuLimit limit = bit && gpu->part_mb ? gpu_limit_of(cluster, &cluster->nodes.items[index].gpus[lowest_bit(bit)])
                                             : GPU_LIMIT__none;
        format_gpu_count(&text, (double)gpu_billionths(node_alloc, gpu) / WHOLE_GPU);
        buf_puts(&text, gpu->part_mb ? ", with " : ", whose size is not known");
        if (gpu->part_mb) {
            format_megabytes(&text, gpu->part_mb);
            buf_puts(&text, " of its memory");
        }
        explain_detail(explanation, "its part of GPU %u on %s is %s; %s", gpu->index, node_alloc->node, text.data,
                       limit_words[limit]);
    }
}

static void tell_use(const char *node, const Gpu *gpu, Explanation *explanation)
{
    SCOPED(buf, text);
    if (gpu->use->sized) {
        buf_puts(&text, "had at most ");
        format_megabytes(&text, gpu->use->max_mb);
        buf_puts(&text, gpu->part_mb ? " of its " : " of memory");
        if (gpu->part_mb)
            format_megabytes(&text, gpu->part_mb);
    }
    if (gpu->use->timed_ms) {
        buf_separate(&text, ", and ");
        buf_printf(&text, "kept the GPU busy for %" PRIu64 "%% of the time",
                   (gpu->use->percent_ms + gpu->use->timed_ms / 2) / gpu->use->timed_ms);
    }
    if (text.size)
        explain_detail(explanation, "on GPU %u of %s its own processes %s", gpu->index, node, text.data);
}

void explain_own_gpu_use(const Job *job, Explanation *explanation)
{
    size_t told = 0;
    for (size_t i = 0; i < job->n_node_allocs; i++) {
        const NodeAlloc *node_alloc = job->node_allocs[i];
        for (size_t j = 0; *node_alloc->sharing && j < node_alloc->n_gpus; j++)
            if (node_alloc->gpus[j]->use && told++ < MAX_GPUS_TOLD)
                tell_use(node_alloc->node, node_alloc->gpus[j], explanation);
    }
}
