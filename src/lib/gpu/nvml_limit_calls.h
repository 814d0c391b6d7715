/* The part of NVML that came with driver 615. It is declared as NVIDIA's reference has it, and is apart from the rest
 * because the header of CUDA 13.2, with which that is compared, lacks it. */
#pragma once

#define NVML_DEVICE_MEMORY_LIMIT_MAX 0xFFFFFFFFFFFFFFFFULL

typedef struct {
    const char *nameSpace;
    unsigned long long softLimit, hardLimit;
} nvmlSetMemoryLimits_v1_t;

typedef struct {
    const char *nameSpace;
    unsigned long long softLimit, hardLimit, currentUsed;
} nvmlGetMemoryLimits_v1_t;

// clang-format off
#define NVML_LIMIT_CALLS(X)                                                                                            \
    X(DeviceSetMemoryLimits_v1, nvmlDevice_t, nvmlSetMemoryLimits_v1_t *)                                              \
    X(DeviceGetMemoryLimits_v1, nvmlDevice_t, nvmlGetMemoryLimits_v1_t *)
// clang-format on
