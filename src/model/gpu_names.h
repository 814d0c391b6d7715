/* What a GPU's name says. */
#pragma once

#include "base/arena.h"

/* "NVIDIA A100-SXM4-80GB" becomes "nvidia_a100-sxm4-80gb", as Slurm detects it. */
const char *gpu_long_type(struct arena *arena, const char *model);
/* "a100", "rtx_4090" or "a100_3g.20gb"; "" if the name has no such part. */
const char *gpu_short_type(struct arena *arena, const char *model);
/* The memory in a name such as "a100_80gb" or "3g.20gb"; 0 if there is none. */
uint64_t gpu_named_memory_mb(const char *name);
