/* gpu_lines: writes the lines of gres.conf for a node's GPUs. GPUs and nodes that come out alike share a line. */
#pragma once

#include "cmd/doctor/exam.h"

/* A GPU's right value of a key: NULL if it is not known, and "" for none. */
typedef const char *gpu_value(struct exam *exam, const struct node *node, uint32_t gpu);

/* Sets the key for all GPUs of a line, splitting it where they differ. With no `key`, it only drops the devices that no
 * node offers. With no `line`, it adds lines for the node's GPUs that have none. */
void fix_gpu_line(struct exam *exam, struct finding *finding, const struct node *node, const struct origin *line,
                  const char *key, gpu_value *value);
/* All that is known of the GPUs that have no line. */
void format_gpu_lines(struct buf *out, struct exam *exam, const struct node *node);

/* Two gpu_values: Cores=, rounded up to whole sockets as Slurm demands; and Links=. */
const char *gpu_near_sockets(struct exam *exam, const struct node *node, uint32_t gpu);
const char *gpu_true_links(struct exam *exam, const struct node *node, uint32_t gpu);
