/* slurm: `berth why` and `berth gpus` for a cluster that Slurm runs. This header brings in both. */
#pragma once

#include "lib/explain/slurm/gpus.h"
#include "lib/explain/slurm/why.h"
