#include "lib/gpu/nvml_cards.h"

#include "lib/base/sysfs.h"
#include "lib/gpu/nvml_events.h"
#include "lib/gpu/nvml_library.h"
#include "lib/gpu/nvml_links.h"
#include "lib/gpu/nvml_processes.h"
#include "lib/gpu/nvml_types.h"

/* It is the last of the cards, unless this fails. */
static nvmlReturn_t add_card(const struct vendor *vendor, size_t index, nvmlDevice_t handle, struct arena *arena,
                             struct cards *cards)
{
    char uuid[NVML_DEVICE_UUID_V2_BUFFER_SIZE], name[NVML_DEVICE_NAME_V2_BUFFER_SIZE];
    nvmlMemory_t memory;
    nvmlComputeMode_t mode;
    nvmlReturn_t sized = NVML(DeviceGetMemoryInfo, handle, &memory);
    nvmlReturn_t result = sized == NVML_ERROR_GPU_IS_LOST ? sized : NVML(DeviceGetUUID, handle, uuid, sizeof(uuid));
    if (result)
        return result;
    struct card *card = cards_add(cards, vendor, index, arena);
    card->handle = card->whole = handle;
    card->found->uuid = arena_strdup(arena, uuid);
    card->found->model = arena_strdup(arena, NVML(DeviceGetName, handle, name, sizeof(name)) ? "" : name);
    card->found->mem_mb = sized ? 0 : memory.total >> 20;
    card->is_watchable = nvml_can_list_processes(card);
    card->found->takes_one_process =
        !NVML(DeviceGetComputeMode, handle, &mode) && mode == NVML_COMPUTEMODE_EXCLUSIVE_PROCESS;
    return NVML_SUCCESS;
}

static void add_capability(struct card *slice, struct arena *arena, const char *minors, const char *instance)
{
    uint32_t minor;
    if (parse_u32(text_field(arena, minors, arena_printf(arena, "gpu%u/%s/access ", slice->id, instance)), &minor))
        card_add_file(slice, arena, sysfs_path(arena, "/dev/nvidia-caps/nvidia-cap%u", minor));
}

static nvmlReturn_t add_slice(const struct card *card, nvmlDevice_t handle, struct arena *arena, struct cards *cards)
{
    const char *minors = sysfs_text(arena, sysfs_path(arena, "/proc/driver/nvidia-caps"), "mig-minors");
    unsigned gpu_instance = 0, compute_instance = 0;
    nvmlReturn_t result = NVML(DeviceGetGpuInstanceId, handle, &gpu_instance);
    if (!result)
        result = NVML(DeviceGetComputeInstanceId, handle, &compute_instance);
    if (!result)
        result = add_card(card->vendor, card->index, handle, arena, cards);
    if (result)
        return result;
    struct card *slice = &cards->items[cards->count - 1];
    slice->whole = card->handle;
    slice->id = card->id;
    slice->instance = (struct instance){gpu_instance, compute_instance};
    slice->found->parent = card->found->uuid;
    slice->found->pci = card->found->pci;
    slice->found->files = card->found->files;
    slice->found->n_files = card->found->n_files;
    add_capability(slice, arena, minors, arena_printf(arena, "gi%u", gpu_instance));
    add_capability(slice, arena, minors, arena_printf(arena, "gi%u/ci%u", gpu_instance, compute_instance));
    return NVML_SUCCESS;
}

/* Replaces the last of the cards. A number that has no slice is a hole, not the end. */
static nvmlReturn_t add_slices(struct arena *arena, struct cards *cards)
{
    struct card card = cards->items[--cards->count];
    unsigned most = 0;
    nvmlReturn_t result = NVML(DeviceGetMaxMigDeviceCount, card.handle, &most);
    for (unsigned i = 0; i < most && !result; i++) {
        nvmlDevice_t handle;
        result = NVML(DeviceGetMigDeviceHandleByIndex, card.handle, i, &handle);
        if (result == NVML_ERROR_NOT_FOUND)
            result = NVML_SUCCESS;
        else if (result == NVML_SUCCESS)
            result = add_slice(&card, handle, arena, cards);
    }
    return result;
}

static nvmlReturn_t locate(struct card *card, struct arena *arena)
{
    nvmlPciInfo_t pci;
    nvmlReturn_t result = NVML(DeviceGetPciInfo_v3, card->handle, &pci);
    if (!result)
        card->found->pci = nvml_address(arena, &pci);
    else if (!nvml_is_unsupported(result))
        return result;
    result = NVML(DeviceGetMinorNumber, card->handle, &card->id);
    if (!result)
        card_add_file(card, arena, sysfs_path(arena, "/dev/nvidia%u", card->id));
    return nvml_is_unsupported(result) ? NVML_SUCCESS : result;
}

/* A card that this process may not open, as in a container, is not there for its jobs either. */
bool nvml_identify(const struct vendor *vendor, size_t index, struct arena *arena, struct cards *cards)
{
    nvmlDevice_t handle = NULL;
    unsigned mode = 0, next_mode;
    size_t before = cards->count;
    nvmlReturn_t result = NVML(DeviceGetHandleByIndex_v2, (unsigned)index, &handle);
    bool hidden = result == NVML_ERROR_NO_PERMISSION;
    if (!result)
        result = add_card(vendor, index, handle, arena, cards);
    if (!result)
        result = locate(&cards->items[before], arena);
    if (!result) {
        nvml_events_watch(index, handle);
        result = NVML(DeviceGetMigMode, handle, &mode, &next_mode);
        if (nvml_is_unsupported(result))
            result = NVML_SUCCESS;
        else if (!result && mode == NVML_DEVICE_MIG_ENABLE)
            result = add_slices(arena, cards);
    }
    if (result)
        cards->count = before;
    else if (mode != NVML_DEVICE_MIG_ENABLE)
        cards->items[before].links_up = nvml_read_links(handle).up;
    return !result || hidden || result == NVML_ERROR_GPU_IS_LOST;
}
