#include "lib/launch/gpu_memory.h"

#include <inttypes.h>

#include "lib/base/bits.h"
#include "lib/model/gpu_parts.h"

#define DEFAULTS "BERTH_GPU_DEFAULTS"
#define SIZE "BERTH_GPU_MEMORY_MB"
#define SHARD_SIZES "SLURM_SHARD_MEM_PER_GPU"

/* About what a CUDA context takes of the part. */
enum { CONTEXT_MB = 512 };

/* What a process has of one GPU. */
struct share {
    uint32_t billionths; /* 0 for the whole GPU */
    uint64_t mb;         /* 0 if it is not known */
    double of_seen;      /* the part that this is of the memory that it sees on the card */
};

/* Under the driver's limit a process sees its job's part as the card's size. Where dmem leaves it seeing more, the
 * fraction is too large, which is harmless: memory is taken as it is needed, and the kernel refuses the rest. */
static struct share share_of(const NodeAlloc *node_alloc, const StepAlloc *step, size_t index)
{
    const Gpu *gpu = node_alloc->gpus[index];
    uint32_t of_job = MAX(gpu_billionths(node_alloc, gpu), 1);
    struct share share = {.billionths = gpu->slices ? of_job : 0, .mb = gpu->part_mb};
    for (size_t i = 0; step && i < MIN(step->n_slices, step->n_gpus); i++) {
        if (step->gpus[i] != index)
            continue;
        share.billionths = gpu->slices ? (uint32_t)((uint64_t)of_job * step->slices[i] / gpu->slices) : step->slices[i];
        share.mb = i < step->n_part_mb ? step->part_mb[i] : 0;
    }
    share.of_seen = (double)share.billionths / (gpu->is_enforced && gpu->part_mb ? of_job : WHOLE_GPU);
    return share;
}

/* A variable holds for each of a process's GPUs, so it must suit the least. */
static struct share least_share(const NodeAlloc *node_alloc, const StepAlloc *step, uint64_t gpus)
{
    struct share least = {0};
    EACH_BIT (index, gpus & first_bits(node_alloc->n_gpus)) {
        struct share share = share_of(node_alloc, step, index);
        if (!least.billionths)
            least = share;
        least.mb = MIN(least.mb, share.mb);
        least.of_seen = MIN(least.of_seen, share.of_seen);
    }
    return least;
}

/* "0000:01:00.0=3002M", with the index of a GPU whose address is not known. */
static void set_shard_sizes(struct env *env, const NodeAlloc *node_alloc, const StepAlloc *step, uint64_t gpus)
{
    SCOPED(buf, list);
    if (node_alloc_sharing(node_alloc) != SHARING_SHARD)
        return;
    EACH_BIT (index, gpus & first_bits(node_alloc->n_gpus)) {
        const Gpu *gpu = node_alloc->gpus[index];
        uint64_t mb = share_of(node_alloc, step, index).mb;
        if (!mb)
            continue;
        buf_separate(&list, ",");
        buf_printf(&list, "%s=%" PRIu64 "M", text_or(gpu->pci, arena_printf(&env->arena, "%u", gpu->index)), mb);
    }
    env_set_text(env, SHARD_SIZES, buf_text(&list));
}

static void set_default(struct env *env, struct buf *defaults, const char *name, const char *value)
{
    if (env_get(env, name))
        return;
    env_set_text(env, name, value);
    buf_separate(defaults, ",");
    buf_printf(defaults, "%s=%s", name, value);
}

/* PyTorch takes memory as it needs it, and its older releases refuse the setting that would cap that. */
static void set_frameworks(struct env *env, struct share share)
{
    SCOPED(buf, defaults);
    /* A pool must leave room for the context, and for libraries that allocate outside it. */
    uint64_t pool_mb = share.mb - MIN(MAX(share.mb / 10, CONTEXT_MB), share.mb / 2);
    double fraction = share.of_seen * (share.mb ? (double)pool_mb / (double)share.mb : 0.9);

    set_default(env, &defaults, "TF_FORCE_GPU_ALLOW_GROWTH", "true");
    set_default(env, &defaults, "XLA_PYTHON_CLIENT_PREALLOCATE", "false");
    /* Every release of JAX reads the older name, and it fails if both are set. */
    if (!env_get(env, "XLA_CLIENT_MEM_FRACTION"))
        set_default(env, &defaults, "XLA_PYTHON_CLIENT_MEM_FRACTION",
                    arena_printf(&env->arena, "%.4f", MAX(fraction, 0.0001)));
    if (pool_mb)
        set_default(env, &defaults, "CUPY_GPU_MEMORY_LIMIT", arena_printf(&env->arena, "%" PRIu64, pool_mb << 20));
    env_set_text(env, DEFAULTS, buf_text(&defaults));
}

void gpu_memory_clear(struct env *env)
{
    enum { MOST_DEFAULTS = 16 }; /* the list comes from the user's environment */
    SCOPED(words, defaults);
    text_split(&env->arena, text_or(env_get(env, DEFAULTS), ""), ",", &defaults);
    for (size_t i = 0; i < MIN(defaults.count, MOST_DEFAULTS); i++) {
        const char *entry = defaults.items[i], *equals = strchrnul(entry, '=');
        const char *name = arena_copy(&env->arena, entry, (size_t)(equals - entry));
        if (*equals && env_get(env, name) && streq(env_get(env, name), equals + 1))
            env_unset(env, name);
    }
    env_unset(env, DEFAULTS);
    env_unset(env, SIZE);
    env_unset(env, SHARD_SIZES);
}

void gpu_memory_set(struct env *env, const NodeAlloc *node_alloc, const StepAlloc *step, uint64_t gpus)
{
    struct share least = least_share(node_alloc, step, gpus);
    gpu_memory_clear(env);
    if (!least.billionths)
        return;
    env_set_count(env, SIZE, least.mb);
    set_shard_sizes(env, node_alloc, step, gpus);
    set_frameworks(env, least);
}

void gpu_memory_tell(struct env *env, const NodeAlloc *node_alloc)
{
    env_set_count(env, SIZE, least_share(node_alloc, NULL, UINT64_MAX).mb);
    set_shard_sizes(env, node_alloc, NULL, UINT64_MAX);
}
