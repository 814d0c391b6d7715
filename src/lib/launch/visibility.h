/* How a process is told which GPUs are its own. */
#pragma once

#include "lib/base/env.h"
#include "lib/model/cluster.h"
#include "lib/model/job.pb-c.h"

struct visibility {
    const NodeAlloc *node_alloc;
    const StepAlloc *step;  /* that the process is in; or NULL */
    Device *const *devices; /* all the node's; none if they are emulated */
    size_t device_count;
    bool is_confined;
    uint64_t open;         /* if confined, the node allocation's GPUs that the process can open */
    bool hides_unoffered;  /* so are all the GPUs that the config does not offer */
    uint32_t imex_channel; /* that it can open; or 0 */
    const char *mps_dir;   /* with the pipes of the MPS daemon that serves it; or NULL */
};

/* The number by which a job knows it, where nothing is confined or detected. */
static inline uint32_t gpu_shown_number(const Gpu *gpu)
{
    return gpu->numbering_case ? gpu->shown : gpu->visible;
}

/* The part of its GPU that the job has under MPS, or that one of its steps has; 0 for any other job. `part` may be
 * NULL. */
uint32_t mps_percentage(const NodeAlloc *node_alloc, const StepAlloc *part);

/* One for each of the node's GPUs. */
Device **node_alloc_list_devices(struct arena *arena, const struct node *node, const NodeAlloc *node_alloc);
/* Appends the device files that a confined process must not open. */
void visibility_list_denied(const struct visibility *view, struct words *files);
/* Points a process at some of the node allocation's GPUs. Bit i of `gpus` is node_alloc->gpus[i]. MPS's variables and
 * the frameworks' are set only where they are missing. */
void visibility_set(struct env *env, const struct visibility *view, uint64_t gpus);
/* The same for the MPS daemon that is to serve the job's GPU. */
void visibility_set_for_mps(struct env *env, const struct visibility *view);
