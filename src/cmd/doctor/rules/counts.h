/* counts: whether slurm.conf, gres.conf and the hardware agree on how many GPUs a node has. */
#pragma once

#include "cmd/doctor/fixes/gpu_lines.h"

void check_gpu_counts(struct exam *exam, const struct node *node);
/* Rewrites the node's Gres= with those types, and with that many GPUs unless `total` is 0. */
void fix_node_gres(struct exam *exam, struct finding *finding, const struct node *node, gpu_value *type,
                   uint64_t total);
