/* A node's generic resources, as `scontrol show node` and sinfo give them. */
#pragma once

#include "lib/model/cluster.h"

struct gres_in_use {
    uint64_t gpus;                /* bit i is the node's i-th GPU */
    const uint32_t *free_slices;  /* of each GPU */
    const uint64_t *free_counted; /* of each of the cluster's counted kinds */
};

/* "gpu:a100:2(IDX:0-1)" for each type that the node has. */
void node_gres_format_gpus(struct buf *out, const struct cluster *cluster, const struct node *node, uint64_t gpus);
const char *node_gres_used(struct arena *arena, const struct cluster *cluster, const struct node *node,
                           const struct gres_in_use *use);
/* As slurm.conf has them, each kind of GPU followed by the sockets that it is near. */
const char *node_gres_offered(struct arena *arena, const struct cluster *cluster, const struct node *node);
