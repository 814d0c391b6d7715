/* nvml_library: NVIDIA's management library, loaded at run time so that Berth builds and runs without it.
 *
 * Call its functions only through NVML(), which answers for those that an older driver lacks. */
#pragma once

#include "lib/gpu/nvml_calls.h"
#include "lib/gpu/nvml_limit_calls.h"
#include "lib/gpu/nvml_types.h"
#include "lib/gpu/vendor.h"

struct nvml {
#define MEMBER(name, ...) nvmlReturn_t (*name)(__VA_ARGS__);
    NVML_CALLS(MEMBER)
    NVML_LIMIT_CALLS(MEMBER)
#undef MEMBER
    const char *(*ErrorString)(nvmlReturn_t);
};

extern struct nvml nvml;

/* An older driver lacks some of the functions. */
#define NVML(name, ...) (nvml.name ? nvml.name(__VA_ARGS__) : NVML_ERROR_FUNCTION_NOT_FOUND)

/* Finds the functions. False if there is no such library. */
bool nvml_load(struct error *err);
/* The library is never unloaded, so only a new process can follow a change. */
enum library_change nvml_check_library(void);
/* Words for NVML_ERROR_LIB_RM_VERSION_MISMATCH, with both versions. */
void nvml_describe_mismatch(struct error *err);

/* True for success; otherwise says why not. */
bool nvml_check(nvmlReturn_t result, struct error *err);
bool nvml_is_unsupported(nvmlReturn_t result);
/* As sysfs writes it. NVML's own text has capitals and a longer domain. */
char *nvml_address(struct arena *arena, const nvmlPciInfo_t *pci);
