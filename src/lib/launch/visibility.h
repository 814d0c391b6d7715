/* How a process is told which GPUs are its own. */
#pragma once

#include "lib/base/env.h"
#include "lib/model/cluster.h"
#include "lib/model/job.pb-c.h"

struct visibility {
    const NodeAlloc *node_alloc;
    Device *const *devices; /* all the node's; none if they are emulated */
    size_t device_count;
    bool is_confined;
    uint64_t open;        /* if confined, the node allocation's GPUs that the process can open */
    bool hides_unoffered; /* so are all the GPUs that the config does not offer */
};

/* The number by which a job knows it, where nothing is confined or detected. */
static inline uint32_t gpu_shown_number(const Gpu *gpu)
{
    return gpu->numbering_case ? gpu->shown : gpu->visible;
}

/* One for each of the node's GPUs. */
Device **node_alloc_list_devices(struct arena *arena, const struct node *node, const NodeAlloc *node_alloc);
/* Appends the device files that a confined process must not open. */
void visibility_list_denied(const struct visibility *view, struct words *files);
/* Points a process at some of the node allocation's GPUs. Bit i of `gpus` is node_alloc->gpus[i]. */
void visibility_set(struct env *env, const struct visibility *view, uint64_t gpus);
