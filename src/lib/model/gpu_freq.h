/* The grammar of --gpu-freq and GpuFreqDef. */
#pragma once

#include "lib/base/vec.h"

#define GPU_FREQ_GRAMMAR "low, medium, high, highm1 or MHz; the same after memory=; and verbose, with commas between"

enum speed_kind { SPEED_UNSET, SPEED_LOW, SPEED_MEDIUM, SPEED_HIGH_M1, SPEED_HIGH, SPEED_MHZ };

struct speed {
    enum speed_kind kind;
    uint32_t mhz;
};

struct gpu_freq {
    struct speed core, memory;
    bool verbose;
};

bool gpu_freq_parse(const char *text, struct gpu_freq *freq);
/* The level that comes nearest. There must be at least one, and they must be in ascending order. */
uint32_t speed_resolve(struct speed speed, const struct numbers *levels);
