#include "lib/steps/gpu_part.h"

#include "lib/model/gpu_parts.h"

/* A step inherits its job's --gpu-freq, which it then does not change. */
static bool changes_clocks(const JobSpec *spec, const JobSpec *job_spec)
{
    return (*spec->gpu_freq && !streq(spec->gpu_freq, job_spec->gpu_freq)) ||
           (spec->gpu_power_w && spec->gpu_power_w != job_spec->gpu_power_w);
}

static bool read_fraction(struct step_layout *layout, struct error *err)
{
    const JobSpec *spec = layout->spec;
    if (!gpu_fraction_parse(&layout->arena, spec->gpus, &layout->gpu_type, &layout->wants.billionths, err))
        return false;
    if (spec_counts_gpus(spec))
        return REFUSE(err, ERR_INVALID_GRES, "--gpus=%.64s is a part of one GPU, and cannot go with another count",
                      spec->gpus);
    if (spec->min_nodes > 1)
        return REFUSE(err, ERR_INVALID_GRES,
                      "--gpus=%.64s is a part of one GPU, so it goes with one node; --gpu-mem gives a part on each",
                      spec->gpus);
    return true;
}

bool step_part_read(struct step_layout *layout, const JobSpec *job_spec, struct error *err)
{
    const JobSpec *spec = layout->spec;
    if (layout->request->whole_job || !spec_asks_gpu_part(spec))
        return true;
    if (*spec->gpus && !read_fraction(layout, err))
        return false;
    if (changes_clocks(spec, job_spec))
        return REFUSE(err, ERR_INVALID_GRES,
                      "--gpu-freq and --gpu-power cannot go with a part of a GPU, since other steps share the GPU");
    layout->wants.is_part = true;
    layout->wants.spreads = streq(text_or(spec->gpu_share, job_spec->gpu_share), "spread");
    return true;
}

/* How many of the job's unit make up the card. */
static uint32_t slices_in_card(const NodeAlloc *node_alloc, size_t gpu)
{
    uint32_t index = node_alloc->gpus[gpu]->index;
    return index < node_alloc->n_all_slices ? MAX(node_alloc->all_slices[index], 1) : WHOLE_GPU;
}

static bool is_divisible(const struct step_source *source, size_t gpu)
{
    const Gpu *of_job = source->node_alloc->gpus[gpu];
    uint64_t bit = node_gpu_bit(source->node, of_job);
    return bit && (of_job->slices || bit & source->node->divisible_gpus);
}

/* The fewest of the job's unit that hold the part. */
static uint32_t slices_wanted(const struct step_source *source, const struct step_wants *wants, size_t gpu)
{
    uint32_t billionths = wants->billionths, all = slices_in_card(source->node_alloc, gpu);
    if (wants->gpu_mem_mb)
        billionths = MAX(billionths, billionths_of(wants->gpu_mem_mb, step_declared_gpu(source, gpu)->bookable_mb));
    return (uint32_t)MAX(divide_up((uint64_t)billionths * all, WHOLE_GPU), 1);
}

static uint32_t free_billionths(const struct step_source *source, size_t gpu)
{
    return billionths_of(step_free_slices(source, gpu), slices_in_card(source->node_alloc, gpu));
}

uint64_t step_part_find_room(const struct step_source *source, const struct step_wants *wants)
{
    uint64_t gpus = 0;
    EACH_BIT (gpu, source->free_gpus)
        if (is_divisible(source, gpu) && step_free_slices(source, gpu) >= slices_wanted(source, wants, gpu))
            gpus |= BIT(gpu);
    return gpus;
}

uint32_t step_part_most_room(const struct step_source *source)
{
    uint32_t most = 0;
    EACH_BIT (gpu, source->free_gpus)
        most = MAX(most, free_billionths(source, gpu));
    return most;
}

bool step_part_pick(const struct step_source *source, const struct step_wants *wants, StepAlloc *part)
{
    if (!source->free_gpus)
        return false;
    size_t best = lowest_bit(source->free_gpus);
    EACH_BIT (gpu, source->free_gpus) {
        uint32_t room = free_billionths(source, gpu), best_room = free_billionths(source, best);
        if (wants->spreads ? room > best_room : room < best_room)
            best = gpu;
    }
    step_add_slices(source, best, slices_wanted(source, wants, best), part);
    return true;
}

/* The most that the job has of any one GPU. */
struct holding {
    uint32_t billionths;
    uint64_t mb;
    bool has_gpus;
};

static void note_holding(const struct step_source *source, struct holding *most)
{
    for (size_t i = 0; i < source->node_alloc->n_gpus; i++) {
        const Gpu *gpu = source->node_alloc->gpus[i];
        most->has_gpus = true;
        if (!is_divisible(source, i))
            continue;
        most->billionths = MAX(most->billionths, gpu_billionths(source->node_alloc, gpu));
        most->mb = MAX(most->mb, gpu->slices ? gpu->part_mb : step_declared_gpu(source, i)->mem_mb);
    }
}

void step_part_describe_job(const struct step_layout *layout, struct buf *out)
{
    struct holding most = {0};
    for (size_t i = 0; i < layout->job->n_node_allocs; i++)
        note_holding(&layout->nodes[i].source, &most);
    if (!most.billionths) {
        buf_puts(out, most.has_gpus ? "the job's GPUs cannot be divided" : "the job has no GPU");
        return;
    }
    if (most.billionths < WHOLE_GPU) {
        buf_puts(out, "the job has ");
        format_gpu_count(out, (double)most.billionths / WHOLE_GPU);
        buf_puts(out, " of a GPU");
    } else {
        buf_puts(out, "the most that a step can have is one of the job's GPUs");
    }
    if (most.mb) {
        buf_puts(out, ", with ");
        format_megabytes(out, most.mb);
    } else {
        buf_puts(out, ", whose memory is not known; ask for a fraction, such as --gpus=0.1");
    }
    if (*layout->gpu_type)
        buf_printf(out, "; the step also needs the type %.64s", layout->gpu_type);
}
