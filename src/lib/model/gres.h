/* The grammar of generic resources: "gpu:a100:2,bandwidth:4G". */
#pragma once

#include "lib/base/text.h"
#include "lib/model/job.pb-c.h"

struct gres {
    const char *name, *type; /* the type may be "" */
    uint64_t count;
    bool no_consume;
};

struct gres_list {
    struct gres *items;
    size_t count, capacity;
};

void gres_list_done(struct gres_list *list);

/* Appends each "[gres/]name[:type][:count]". With `implied_name`, entries are "[type:]count", as for --gpus.
 * A missing count is 1. */
bool gres_parse(struct arena *arena, const char *text, const char *implied_name, struct gres_list *list);

/* How many GPUs, of any type, the text asks for. 0 if it cannot be read. */
uint64_t gres_count_gpus(const char *text, const char *implied_name);

/* Whether it asks for whole GPUs, shards or MPS. */
bool spec_counts_gpus(const JobSpec *spec);
/* Whether it asks for a part of a GPU, by a fraction or by memory. */
bool spec_asks_gpu_part(const JobSpec *spec);
/* Whether --gpu-mem is all that it says of GPUs, so that it gets that much of one on each node. */
bool spec_asks_only_gpu_memory(const JobSpec *spec);

/* "shard:3(3/8,0/8)": the total, and then how much of each of a node's GPUs. */
void gres_format_slices(struct buf *out, const char *name, const uint32_t *used, const uint32_t *all, size_t count);
