/* gpu_table: the table of `berth gpus`, and the words and counts that every view of the GPUs shares. */
#pragma once

#include "lib/base/buf.h"
#include "lib/model/cluster.pb-c.h"

/* `in_full` adds each GPU's file, PCI address and UUID, and names every job that has a part of one. */
void format_gpu_table(struct buf *out, const GpuList *list, int64_t now, bool in_full);

/* "1,2(x2),3(x1)": the other GPUs, from the best linked down. */
void format_gpu_links(struct buf *out, const GpuInfo *gpu);

struct gpu_tally {
    const char *type;
    uint32_t free, all;
};

struct gpu_tallies {
    struct gpu_tally *items; /* in order of first appearance */
    size_t count, capacity;
};

void gpu_tallies_count(struct gpu_tallies *tallies, const GpuList *list);
void gpu_tallies_done(struct gpu_tallies *tallies);
const char *gpu_state_name(const GpuInfo *gpu);
/* For how long a job has had it and run nothing on it: 0 if it is busy, and -1 if there is no job or no telling. */
int64_t gpu_idle_s(const GpuInfo *gpu, int64_t now);
