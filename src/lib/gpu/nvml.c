#include "lib/gpu/nvml.h"

#include <unistd.h>

#include "lib/gpu/nvml_cards.h"
#include "lib/gpu/nvml_clocks.h"
#include "lib/gpu/nvml_library.h"
#include "lib/gpu/nvml_types.h"

static enum presence nvml_open(struct error *err)
{
    if (!nvml_load(err))
        return VENDOR_ABSENT;
    nvmlReturn_t result = NVML(Init_v2);
    if (!nvml_check(result, err))
        return result == NVML_ERROR_DRIVER_NOT_LOADED ? VENDOR_ABSENT : VENDOR_BROKEN;
    if (NVML(EventSetCreate, &nvml.events))
        nvml.events = NULL;
    return VENDOR_OPEN;
}

static void nvml_close(void)
{
    if (nvml.events)
        NVML(EventSetFree, nvml.events);
    nvml.events = NULL;
    NVML(Shutdown);
}

static size_t nvml_count(void)
{
    unsigned count;
    return NVML(DeviceGetCount_v2, &count) ? SIZE_MAX : count;
}

/* A process that also draws is a desktop program, which keeps no job from the card. */
static void list_processes(const struct card *card, struct numbers *pids)
{
    enum { MAX_PROCESSES = 1024 };
    nvmlProcessInfo_t *computing = xcalloc(2 * MAX_PROCESSES, sizeof(*computing));
    nvmlProcessInfo_t *drawing = computing + MAX_PROCESSES;
    unsigned computers = MAX_PROCESSES;
    unsigned drawers = MAX_PROCESSES;
    if (NVML(DeviceGetComputeRunningProcesses_v3, card->handle, &computers, computing))
        computers = 0;
    if (!computers || NVML(DeviceGetGraphicsRunningProcesses_v3, card->handle, &drawers, drawing))
        drawers = 0;
    for (unsigned i = 0; i < computers; i++) {
        bool draws = false;
        for (unsigned j = 0; j < drawers; j++)
            if (drawing[j].pid == computing[i].pid)
                draws = true;
        if (!draws)
            VEC_PUSH(pids, computing[i].pid);
    }
    free(computing);
}

#define NEEDS_RESET "its driver says that it must be reset"

static void ask_verdict(nvmlDevice_t whole, struct observation *seen)
{
    nvmlFieldValue_t field = {.fieldId = NVML_FI_DEV_GET_GPU_RECOVERY_ACTION};
    unsigned corrected, uncorrected, pending, failed;
    if (!NVML(DeviceGetRemappedRows, whole, &corrected, &uncorrected, &pending, &failed) && failed)
        seen->verdict = "it has bad memory that it can no longer replace";
    if (NVML(DeviceGetFieldValues, whole, 1, &field) || field.nvmlReturn)
        return;
    if (field.value.uiVal == NVML_GPU_RECOVERY_ACTION_NODE_REBOOT)
        seen->verdict = "its driver says that the machine must be restarted";
    if (field.value.uiVal == NVML_GPU_RECOVERY_ACTION_GPU_RESET)
        seen->verdict = NEEDS_RESET;
    if (field.value.uiVal == NVML_GPU_RECOVERY_ACTION_DRAIN_AND_RESET)
        seen->wear = "its driver says that it must be reset once it is idle";
}

/* The power of a card cannot be put down to one of its slices. */
static void observe_whole(const struct card *card, struct observation *seen)
{
    GpuReading *reading = &seen->reading;
    nvmlUtilization_t rates;
    unsigned long long energy;
    unsigned power;
    nvmlReturn_t result = NVML(DeviceGetUtilizationRates, card->handle, &rates);
    if (result == NVML_ERROR_RESET_REQUIRED)
        seen->verdict = NEEDS_RESET;
    if (!result) {
        reading->timed_case = GPU_READING__TIMED_PERCENT;
        reading->percent = rates.gpu;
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
    unsigned long long used_bytes, errors;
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
    seen->counts_errors =
        !NVML(DeviceGetTotalEccErrors, card->whole, NVML_MEMORY_ERROR_TYPE_UNCORRECTED, NVML_VOLATILE_ECC, &errors);
    seen->errors = seen->counts_errors ? errors : 0;
    ask_verdict(card->whole, seen);
    list_processes(card, &seen->pids);
}

static bool nvml_next_event(void **whole, uint32_t *xid)
{
    nvmlEventData_t event = {0};
    if (!nvml.events || NVML(EventSetWait_v2, nvml.events, &event, 0))
        return false;
    *whole = event.device;
    *xid = (uint32_t)event.eventData;
    return true;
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
    .open = nvml_open,
    .count = nvml_count,
    .identify = identify,
    .wire = nvml_wire,
    .close = nvml_close,
    .observe = nvml_observe,
    .next_event = nvml_next_event,
    .levels = nvml_levels,
    .set_clock = nvml_set_clock,
    .reset_clocks = nvml_reset_clocks,
    .power_range = nvml_power_range,
    .set_power = nvml_set_power,
};
