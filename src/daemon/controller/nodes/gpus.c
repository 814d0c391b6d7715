#include "daemon/controller/nodes/gpus.h"

#include "daemon/controller/nodes/gpu_drains.h"
#include "daemon/controller/nodes/hardware.h"
#include "daemon/controller/nodes/status.h"
#include "daemon/controller/nodes/stuck.h"
#include "lib/base/bits.h"
#include "lib/model/hardware.h"

const GpuReading *node_reading(const struct live_node *node, const struct gpu *gpu)
{
    for (size_t i = 0; node->health && *gpu->uuid && i < node->health->n_gpus; i++)
        if (streq(node->health->gpus[i]->uuid, gpu->uuid))
            return node->health->gpus[i];
    return NULL;
}

static bool lacks_file(const struct live_node *node, const char *file)
{
    for (size_t i = 0; node->health && i < node->health->n_missing_files; i++)
        if (streq(node->health->missing_files[i], file))
            return true;
    return false;
}

/* NULL if it is not. */
static const char *why_missing(const struct live_node *node, const struct gpu *gpu, struct arena *arena)
{
    for (size_t i = 0; i < gpu->file_count; i++)
        if (lacks_file(node, gpu->files[i]))
            return arena_printf(arena, "%s is missing", gpu->files[i]);
    if (!gpu->missing)
        return NULL;
    return gpu->found ? "it has vanished" : "it is in the config, but is not detected";
}

static bool driver_is_silent(const struct controller *controller, const struct live_node *node, const struct gpu *gpu)
{
    if (!node->health || controller->cluster->emulated)
        return false;
    if (gpu->found)
        return !node_reading(node, gpu);
    return node->status->hardware && node->status->hardware->partial;
}

bool gpu_is_unwatched(const struct live_node *node, const struct gpu *gpu)
{
    for (size_t i = 0; node->health && i < node->health->n_unwatched; i++)
        if (streq(node->health->unwatched[i], gpu->uuid))
            return true;
    return false;
}

struct gpu_condition gpu_condition(const struct controller *controller, const struct live_node *node,
                                   const struct gpu *gpu, struct arena *arena)
{
    const struct node *declared = node_declared(controller, node);
    int drain = gpu_drain_find(node->status, declared, gpu);
    if (drain >= 0)
        return (struct gpu_condition){GPU_INFO__STATE__drained, node->status->drains[drain]->reason};
    uint32_t stuck = stuck_on_gpu(node, declared, gpu);
    if (stuck)
        return (struct gpu_condition){GPU_INFO__STATE__busy,
                                      arena_printf(arena, "job %u has left processes that cannot be killed", stuck)};
    const char *missing = why_missing(node, gpu, arena);
    if (missing)
        return (struct gpu_condition){GPU_INFO__STATE__missing, missing};
    if (driver_is_silent(controller, node, gpu))
        return (struct gpu_condition){GPU_INFO__STATE__unresponsive,
                                      text_or(node->health->driver_trouble, "its driver does not answer")};
    const GpuReading *reading = node_reading(node, gpu);
    if (reading && *reading->wear)
        return (struct gpu_condition){GPU_INFO__STATE__drained, reading->wear};
    if (reading && *reading->trouble)
        return (struct gpu_condition){GPU_INFO__STATE__unresponsive, reading->trouble};
    if (reading && reading->n_strays && controller->cluster->settings.gpu_strays == STRAYS_AVOID)
        return (struct gpu_condition){GPU_INFO__STATE__busy, "a process outside any job is on it"};
    if (gpu_is_unwatched(node, gpu) && node_state_is_in_service(node_state_of(controller, node)))
        return (struct gpu_condition){GPU_INFO__STATE__unresponsive, "it has not been read since it was resumed"};
    return (struct gpu_condition){GPU_INFO__STATE__free, ""};
}

const char *gpu_find_failure(const struct live_node *node, const Gpu *gpu, struct arena *arena)
{
    int found = hardware_find_gpu(node->status->hardware, gpu->uuid);
    for (size_t i = 0; *gpu->uuid && i < node->health->n_gpus; i++)
        if (streq(node->health->gpus[i]->uuid, gpu->uuid) && *node->health->gpus[i]->fault)
            return node->health->gpus[i]->fault;
    if (lacks_file(node, gpu->file))
        return arena_printf(arena, "%s is missing", gpu->file);
    return found >= 0 && node->status->hardware->gpus[found]->absent ? "it has vanished" : NULL;
}

uint64_t node_gpus_out(const struct controller *controller, const struct live_node *node)
{
    SCOPED(arena, arena);
    const struct node *declared = node_declared(controller, node);
    uint64_t out = 0;
    for (uint32_t i = 0; i < declared->gpu_count; i++)
        if (gpu_condition(controller, node, &declared->gpus[i], &arena).state != GPU_INFO__STATE__free)
            out |= BIT(i);
    return out;
}

uint64_t node_gpus_held(const struct controller *controller, const struct live_node *node)
{
    uint64_t held = 0;
    VEC_EACH (job, &node->jobs) {
        const NodeAlloc *node_alloc = (*job)->record->node_allocs[node_index_in(node, *job)];
        for (size_t i = 0; i < node_alloc->n_gpus; i++)
            held |= node_gpu_bit(node_declared(controller, node), node_alloc->gpus[i]);
    }
    return held;
}

void node_describe_gpus_out(const struct controller *controller, const struct live_node *node, const char *lead,
                            struct buf *out)
{
    SCOPED(arena, arena);
    EACH_BIT (index, node->gpus_out) {
        const struct gpu *gpu = &node_declared(controller, node)->gpus[index];
        buf_printf(out, "%sGPU %u: ", lead, (uint32_t)index);
        buf_puts_printable(out, gpu_condition(controller, node, gpu, &arena).reason);
    }
}

void node_format_notes(const struct live_node *node, struct buf *out)
{
    SCOPED(arena, arena);
    SCOPED(words, lines);
    buf_puts(out, buf_text(&node->mismatches));
    text_split(&arena, node->health ? node->health->notes : "", "\n", &lines);
    VEC_EACH (line, &lines) {
        buf_printf(out, "%s: ", node->status->name);
        buf_puts_printable(out, *line);
        buf_puts(out, "\n");
    }
}
