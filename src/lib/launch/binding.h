/* Working out each task's GPUs and CPUs from --gpu-bind and --cpu-bind. Pure: it reads nothing from the machine.
 *
 * A task's GPUs are settled first, and its CPUs go near them, unless the method says that the GPUs follow the CPUs. */
#pragma once

#include "lib/launch/task_binding.h"

/* One for each of the node allocation's CPUs. */
Cpu **node_alloc_locate_cpus(struct arena *arena, const struct node *node, const NodeAlloc *node_alloc);

/* Takes the texts of the two options, which may be anything. */
bool binding_make(struct binding *binding, const char *cpu_bind, const char *gpu_bind, struct error *err);
/* The first part of that, which needs no `cpus`. Under `closest`, each task is left with all the GPUs. */
bool binding_give_gpus(struct binding *binding, const char *gpu_bind);
