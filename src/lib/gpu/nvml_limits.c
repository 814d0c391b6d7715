#include "lib/gpu/nvml_limits.h"

#include "lib/gpu/nvml_library.h"

/* NVIDIA's guide shows a limit of 8000 MiB that is read back as 8192. */
enum { MOST_ROUNDING = 256 << 20 };

bool nvml_has_limits(void)
{
    return nvml.DeviceSetMemoryLimits_v1 && nvml.DeviceGetMemoryLimits_v1;
}

/* Where no limit is set the getter may say "not supported", so a limit that is lifted is not read back. */
bool nvml_set_limit(const struct card *card, const char *cgroup, struct card_limit limit, struct error *err)
{
    nvmlSetMemoryLimits_v1_t wanted = {.nameSpace = cgroup, .softLimit = limit.soft, .hardLimit = limit.hard};
    nvmlGetMemoryLimits_v1_t kept = {.nameSpace = cgroup};
    nvmlReturn_t result = NVML(DeviceSetMemoryLimits_v1, card->handle, &wanted);
    if (nvml_is_unsupported(result))
        return FAIL_AS(err, ERR_DISABLED, "this card or its driver does not support it");
    if (result == NVML_ERROR_NOT_FOUND)
        return FAIL(err, "the driver needs the dmem controller, which Berth's cgroup has not been given");
    if (!nvml_check(result, err))
        return false;
    if (limit.hard == NVML_DEVICE_MEMORY_LIMIT_MAX)
        return true;
    result = NVML(DeviceGetMemoryLimits_v1, card->handle, &kept);
    if (result || !kept.hardLimit || kept.hardLimit > limit.hard + MOST_ROUNDING)
        return FAIL(err, "the driver takes a limit, and does not keep it");
    return true;
}
