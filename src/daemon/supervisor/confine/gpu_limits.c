#include "daemon/supervisor/confine/gpu_limits.h"

#include <inttypes.h>

#include "lib/model/gpu_parts.h"
#include "lib/model/job.h"

/* The GPU's index in the step's lists if it has a smaller part of it than the job has; or -1. */
static int find_own_part(const struct run *run, const StepAlloc *step, size_t place)
{
    const Gpu *gpu = run->node_alloc->gpus[place];
    for (size_t i = 0; step && i < MIN(step->n_gpus, step->n_slices); i++)
        if (step->gpus[i] == place && step->slices[i] && step->slices[i] < (gpu->slices ? gpu->slices : WHOLE_GPU))
            return (int)i;
    return -1;
}

Gpu gpu_as_held(const struct run *run, const StepAlloc *step, size_t place)
{
    Gpu gpu = *run->node_alloc->gpus[place];
    int own = find_own_part(run, step, place);
    if (own >= 0) {
        gpu.slices = step->slices[own];
        gpu.part_mb = (size_t)own < step->n_part_mb ? step->part_mb[own] : 0;
    }
    return gpu;
}

GpuLimit gpu_limit_on(const struct run *run, const StepAlloc *step, size_t place)
{
    if (place >= run->launch->n_gpu_limits || !gpu_as_held(run, step, place).part_mb)
        return GPU_LIMIT__none;
    if (!step)
        return run->launch->gpu_limits[place];
    return find_own_part(run, step, place) >= 0 ? MIN(run->launch->gpu_limits[place], GPU_LIMIT__watch)
                                                : GPU_LIMIT__none;
}

bool gpu_limits_are_promised(const struct run *run)
{
    for (size_t i = 0; run->launch->confinement && i < run->node_alloc->n_gpus; i++)
        if (gpu_limit_on(run, NULL, i) >= GPU_LIMIT__dmem)
            return true;
    return false;
}

static void format_advice(struct buf *out, const NodeAlloc *node_alloc, const Gpu *gpu, uint64_t used_mb)
{
    enum sharing sharing = node_alloc_sharing(node_alloc);
    uint64_t whole_gb = divide_up(used_mb, 1024);
    if (sharing == SHARING_SHARD || sharing == SHARING_MPS)
        buf_printf(out, "ask for at least --gres=%s:%" PRIu64, sharing_name(sharing),
                   divide_up(used_mb * gpu->slices, MAX(gpu->part_mb, 1)));
    else if (whole_gb * 1024 < gpu->mem_mb)
        buf_printf(out, "ask for at least --gpu-mem=%" PRIu64 "G", whole_gb);
    else
        buf_puts(out, "ask for a whole GPU, with --gpus=1");
}

void gpu_limits_format_excess(struct buf *out, const struct run *run, const StepAlloc *step, const Excess *excess)
{
    if (step) {
        buf_printf(out, "step %u.", run->job->id);
        step_format_id(out, excess->step);
    } else {
        buf_printf(out, "job %u", run->job->id);
    }
    buf_printf(out, " ran out of GPU memory: it had %" PRIu64 " MiB on %s:%u", excess->used_mb, run->node->name,
               excess->gpu);
    for (size_t i = 0; i < run->node_alloc->n_gpus; i++) {
        Gpu gpu = gpu_as_held(run, step, i);
        if (gpu.index != excess->gpu)
            continue;
        buf_printf(out, ", and its part is %" PRIu64 " MiB; ", gpu.part_mb);
        format_advice(out, run->node_alloc, &gpu, excess->used_mb);
    }
}
