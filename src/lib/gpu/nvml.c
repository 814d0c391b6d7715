#include "lib/gpu/nvml.h"

#include "lib/base/files.h"
#include "lib/base/sysfs.h"
#include "lib/gpu/nvml_cards.h"
#include "lib/gpu/nvml_clocks.h"
#include "lib/gpu/nvml_events.h"
#include "lib/gpu/nvml_health.h"
#include "lib/gpu/nvml_library.h"
#include "lib/gpu/nvml_limits.h"
#include "lib/gpu/nvml_links.h"
#include "lib/gpu/nvml_processes.h"
#include "lib/gpu/nvml_types.h"

static enum presence nvml_open(struct error *err)
{
    if (!nvml_load(err))
        return VENDOR_ABSENT;
    nvmlReturn_t result = NVML(Init_v2);
    if (result == NVML_ERROR_LIB_RM_VERSION_MISMATCH) {
        nvml_describe_mismatch(err);
        return VENDOR_BROKEN;
    }
    if (!nvml_check(result, err))
        return result == NVML_ERROR_DRIVER_NOT_LOADED ? VENDOR_ABSENT : VENDOR_BROKEN;
    nvml_events_open();
    return VENDOR_OPEN;
}

static void nvml_close(void)
{
    nvml_events_close();
    nvml_forget_processes();
    NVML(Shutdown);
}

static void list_files(struct arena *arena, struct words *files)
{
    SCOPED(words, names);
    struct error err;
    uint32_t minor;
    if (!nvml_load(&err))
        return;
    dir_list(arena, sysfs_path(arena, "/dev"), &names);
    VEC_EACH (name, &names)
        if (text_after(*name, "nvidia") && parse_u32(text_after(*name, "nvidia"), &minor))
            VEC_PUSH(files, sysfs_path(arena, "/dev/%s", *name));
}

static size_t nvml_count(void)
{
    unsigned count;
    return NVML(DeviceGetCount_v2, &count) ? SIZE_MAX : count;
}

/* The power of a card cannot be put down to one of its slices. */
static void observe_whole(const struct card *card, struct observation *seen)
{
    GpuReading *reading = &seen->reading;
    nvmlUtilization_t rates = {0};
    unsigned long long energy;
    unsigned power;
    nvmlReturn_t result = NVML(DeviceGetUtilizationRates, card->handle, &rates);
    if (result == NVML_ERROR_RESET_REQUIRED)
        seen->verdict = NEEDS_RESET;
    if (!result) {
        reading->timed_case = GPU_READING__TIMED_PERCENT;
        reading->percent = rates.gpu;
        reading->streamed_case = GPU_READING__STREAMED_MEMORY_PERCENT;
        reading->memory_percent = rates.memory;
    }
    reading->power_mw = NVML(DeviceGetPowerUsage, card->handle, &power) ? 0 : power;
    reading->power_limit_mw = NVML(DeviceGetPowerManagementLimit, card->handle, &power) ? 0 : power;
    seen->metered = !NVML(DeviceGetTotalEnergyConsumption, card->handle, &energy);
    seen->energy_mj = seen->metered ? energy : 0;
}

/* The call's first version counts what the driver keeps for itself as used. An older driver has no other. */
static nvmlReturn_t read_used_memory(nvmlDevice_t handle, unsigned long long *bytes)
{
    nvmlMemory_v2_t memory = {.version = nvmlMemory_v2};
    nvmlReturn_t result = NVML(DeviceGetMemoryInfo_v2, handle, &memory);
    *bytes = memory.used;
    if (result == NVML_ERROR_FUNCTION_NOT_FOUND) {
        nvmlMemory_t with_reserve = {0};
        result = NVML(DeviceGetMemoryInfo, handle, &with_reserve);
        *bytes = with_reserve.used;
    }
    return result;
}

static void nvml_observe(const struct card *card, struct observation *seen)
{
    GpuReading *reading = &seen->reading;
    unsigned long long used_bytes;
    unsigned mhz;
    nvmlReturn_t result = read_used_memory(card->handle, &used_bytes);
    seen->lost = result == NVML_ERROR_GPU_IS_LOST;
    if (seen->lost)
        return;
    seen->verdict = result == NVML_ERROR_RESET_REQUIRED ? NEEDS_RESET : NULL;
    if (!result) {
        reading->sized_case = GPU_READING__SIZED_USED_MB;
        reading->used_mb = used_bytes >> 20;
    }
    reading->core_mhz = NVML(DeviceGetClockInfo, card->whole, NVML_CLOCK_GRAPHICS, &mhz) ? 0 : mhz;
    reading->memory_mhz = NVML(DeviceGetClockInfo, card->whole, NVML_CLOCK_MEM, &mhz) ? 0 : mhz;
    if (card->handle == card->whole)
        observe_whole(card, seen);
    nvml_observe_health(card, seen);
    nvml_observe_processes(card, seen);
}

static bool nvml_power_range(const struct card *card, uint32_t *least_mw, uint32_t *now_mw, struct error *err)
{
    unsigned most;
    if (!nvml_check(NVML(DeviceGetPowerManagementLimit, card->handle, now_mw), err))
        return false;
    return nvml_check(NVML(DeviceGetPowerManagementLimitConstraints, card->handle, least_mw, &most), err);
}

static bool nvml_set_power(const struct card *card, uint32_t mw, struct error *err)
{
    return nvml_check(NVML(DeviceSetPowerManagementLimit, card->handle, mw), err);
}

static bool identify(size_t index, struct arena *arena, struct cards *cards)
{
    return nvml_identify(&nvml_vendor, index, arena, cards);
}

const struct vendor nvml_vendor = {
    .name = "nvml",
    .silence_is_loss = true,
    .open = nvml_open,
    .count = nvml_count,
    .identify = identify,
    .wire = nvml_wire,
    .close = nvml_close,
    .list_files = list_files,
    .check_library = nvml_check_library,
    .observe = nvml_observe,
    .next_event = nvml_events_next,
    .levels = nvml_levels,
    .set_clock = nvml_set_clock,
    .reset_clocks = nvml_reset_clocks,
    .power_range = nvml_power_range,
    .set_power = nvml_set_power,
    .has_limits = nvml_has_limits,
    .set_limit = nvml_set_limit,
};
