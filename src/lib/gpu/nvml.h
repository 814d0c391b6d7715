/* What the files about NVML share. */
#pragma once

#include "lib/gpu/nvml_calls.h"
#include "lib/gpu/nvml_types.h"
#include "lib/gpu/vendor.h"

struct nvml {
#define MEMBER(name, ...) nvmlReturn_t (*name)(__VA_ARGS__);
    NVML_CALLS(MEMBER)
#undef MEMBER
    const char *(*ErrorString)(nvmlReturn_t);
    nvmlEventSet_t events;
};

extern struct nvml nvml;

/* An older driver lacks some of the functions. */
#define NVML(name, ...) (nvml.name ? nvml.name(__VA_ARGS__) : NVML_ERROR_FUNCTION_NOT_FOUND)

/* True for success; otherwise says why not. */
bool nvml_check(nvmlReturn_t result, struct error *err);
bool nvml_is_unsupported(nvmlReturn_t result);

bool nvml_identify(size_t index, struct arena *arena, struct cards *cards);
void nvml_wire(const struct cards *cards, struct card *card, struct arena *arena);

bool nvml_levels(const struct card *card, enum clock clock, uint32_t memory_mhz, struct numbers *levels,
                 struct error *err);
bool nvml_set_clock(const struct card *card, enum clock clock, uint32_t mhz, struct intent *intent, struct error *err);
bool nvml_reset_clocks(const struct card *card, Undo *undo, struct error *err);
