#include "lib/launch/visibility.h"

#include "lib/base/bits.h"
#include "lib/launch/gpu_memory.h"

#define CUDA "CUDA_VISIBLE_DEVICES"
#define ROCM "ROCR_VISIBLE_DEVICES"

/* Such a job has one GPU on each node. */
uint32_t mps_percentage(const NodeAlloc *node_alloc, const StepAlloc *part)
{
    if (sharing_named(node_alloc->sharing) != SHARING_MPS || !node_alloc->n_gpus)
        return 0;
    const Gpu *gpu = node_alloc->gpus[0];
    uint64_t slices = part && part->n_slices ? part->slices[0] : gpu->slices;
    uint64_t all = gpu->index < node_alloc->n_all_slices ? node_alloc->all_slices[gpu->index] : 0;
    return all ? (uint32_t)MAX(1, slices * 100 / all) : 0;
}

Device **node_alloc_list_devices(struct arena *arena, const struct node *node, const NodeAlloc *node_alloc)
{
    Device **devices = ARENA_NEW(arena, Device *, node->gpu_count);
    for (uint32_t i = 0; i < node->gpu_count; i++) {
        const struct gpu *gpu = &node->gpus[i];
        device__init(devices[i] = ARENA_NEW(arena, Device, 1));
        devices[i]->files = (char **)gpu->files;
        devices[i]->n_files = gpu->file_count;
        devices[i]->variable = (char *)gpu->variable;
        devices[i]->rank = gpu->rank;
        devices[i]->by_uuid = gpu->by_uuid;
    }
    for (uint32_t i = 0; i < node_alloc->n_gpus; i++)
        EACH_BIT (index, node_gpu_bit(node, node_alloc->gpus[i]))
            devices[index]->held = BIT(i);
    return devices;
}

/* The slices of a card share its own file. */
static bool is_open(const struct visibility *view, const char *file)
{
    for (size_t i = 0; i < view->device_count; i++)
        for (size_t j = 0; view->devices[i]->held & view->open && j < view->devices[i]->n_files; j++)
            if (streq(view->devices[i]->files[j], file))
                return true;
    return !view->is_confined;
}

void visibility_list_denied(const struct visibility *view, struct words *files)
{
    for (size_t i = 0; i < view->device_count; i++)
        for (size_t j = 0; j < view->devices[i]->n_files; j++)
            if (!is_open(view, view->devices[i]->files[j]))
                VEC_PUSH(files, view->devices[i]->files[j]);
}

/* A slice is closed by its own files, though its card's is open. */
static bool is_closed(const struct visibility *view, const Device *device)
{
    for (size_t i = 0; i < device->n_files; i++)
        if (!is_open(view, device->files[i]))
            return true;
    return false;
}

static uint32_t count_open_before(const struct visibility *view, const Device *own)
{
    uint32_t count = 0;
    for (size_t i = 0; i < view->device_count; i++) {
        const Device *other = view->devices[i];
        if (other->rank < own->rank && streq(other->variable, own->variable) && other->n_files &&
            !is_closed(view, other))
            count++;
    }
    return count;
}

/* A runtime numbers the GPUs that it can open from 0. */
static void add_name(struct buf *list, const struct visibility *view, size_t index)
{
    const Gpu *gpu = view->node_alloc->gpus[index];
    const Device *own = NULL;
    for (size_t i = 0; i < view->device_count; i++)
        if (view->devices[i]->held == BIT(index))
            own = view->devices[i];
    uint32_t number = own ? own->rank : gpu_shown_number(gpu);
    for (size_t i = 0; own && number && i < view->device_count; i++) {
        const Device *other = view->devices[i];
        if (other->rank < own->rank && streq(other->variable, own->variable) && is_closed(view, other))
            number--;
    }
    if (own && view->hides_unoffered)
        number = count_open_before(view, own);
    buf_separate(list, ",");
    if (own && own->by_uuid && *gpu->uuid)
        buf_puts(list, gpu->uuid);
    else
        buf_number(list, number);
}

static bool node_uses(const struct visibility *view, const char *variable)
{
    for (size_t i = 0; i < view->device_count; i++)
        if (list_has(view->devices[i]->variable, variable))
            return true;
    return false;
}

static void set_gpus(struct env *env, const struct visibility *view, uint64_t gpus)
{
    static const char *const variables[] = {CUDA, ROCM, "ZE_AFFINITY_MASK", "GPU_DEVICE_ORDINAL",
                                            "HIP_VISIBLE_DEVICES"};
    gpus &= first_bits(view->node_alloc->n_gpus);
    for (size_t v = 0; v < COUNT(variables); v++) {
        SCOPED(buf, list);
        EACH_BIT (i, gpus)
            if (list_has(view->node_alloc->gpus[i]->variable, variables[v]))
                add_name(&list, view, i);
        env_set_text(env, variables[v], buf_text(&list));
    }
    if (!view->device_count)
        return;
    /* Unset means all. AMD's runtime obeys CUDA's variable on top of its own, so that cannot be empty beside it. */
    if (!env_get(env, CUDA) && !env_get(env, ROCM) && (!gpus || node_uses(view, CUDA)))
        env_put(env, CUDA "=");
    if (!env_get(env, ROCM) && node_uses(view, ROCM))
        env_put(env, ROCM "=");
    env_put(env, "CUDA_DEVICE_ORDER=PCI_BUS_ID"); /* by default the fastest GPU comes first */
}

/* An MPS server numbers its GPUs afresh, so only a UUID means the same to it and to its clients. */
static const char *uuid_under_mps(const struct visibility *view)
{
    return view->device_count ? view->node_alloc->gpus[0]->uuid : "";
}

void visibility_set(struct env *env, const struct visibility *view, uint64_t gpus)
{
    set_gpus(env, view, gpus);
    gpu_memory_set(env, view->node_alloc, view->step, gpus);
    env_set_count(env, "BERTH_IMEX_CHANNEL", view->imex_channel);
    uint32_t percentage = mps_percentage(view->node_alloc, NULL);
    if (!percentage || !(gpus & BIT(0)))
        return;
    env_set_text(env, CUDA, text_or(uuid_under_mps(view), "0"));
    if (!env_get(env, "CUDA_MPS_ACTIVE_THREAD_PERCENTAGE"))
        env_set_count(env, "CUDA_MPS_ACTIVE_THREAD_PERCENTAGE", percentage);
    if (view->mps_dir && !env_get(env, "CUDA_MPS_PIPE_DIRECTORY"))
        env_set_text(env, "CUDA_MPS_PIPE_DIRECTORY", view->mps_dir);
}

void visibility_set_for_mps(struct env *env, const struct visibility *view)
{
    set_gpus(env, view, UINT64_MAX);
    if (*uuid_under_mps(view))
        env_set_text(env, CUDA, uuid_under_mps(view));
}
