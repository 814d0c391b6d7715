/* gpus: the GPUs of a cluster that Slurm runs, and who has them. */
#pragma once

#include "lib/explain/slurm/records.h"
#include "lib/model/cluster.pb-c.h"

void slurm_list_gpus(const struct slurm_view *view, struct arena *arena, GpuList *list);
