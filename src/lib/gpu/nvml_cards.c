#include "lib/gpu/nvml_cards.h"

#include <limits.h>

#include "lib/base/sysfs.h"
#include "lib/gpu/nvml_library.h"
#include "lib/gpu/nvml_types.h"

/* As sysfs writes it. NVML's own text has capitals and a longer domain. */
static char *address_of(struct arena *arena, const nvmlPciInfo_t *pci)
{
    const char *function = memchr(pci->busId, '.', sizeof(pci->busId) - 1);
    return arena_printf(arena, "%04x:%02x:%02x.%c", pci->domain, pci->bus, pci->device, function ? function[1] : '0');
}

/* It is the last of the cards, unless this fails. */
static nvmlReturn_t add_card(const struct vendor *vendor, size_t index, nvmlDevice_t handle, struct arena *arena,
                             struct cards *cards)
{
    char uuid[NVML_DEVICE_UUID_V2_BUFFER_SIZE], name[NVML_DEVICE_NAME_V2_BUFFER_SIZE];
    nvmlMemory_t memory;
    nvmlReturn_t sized = NVML(DeviceGetMemoryInfo, handle, &memory);
    nvmlReturn_t result = sized == NVML_ERROR_GPU_IS_LOST ? sized : NVML(DeviceGetUUID, handle, uuid, sizeof(uuid));
    if (result)
        return result;
    struct card *card = cards_add(cards, vendor, index, arena);
    card->handle = card->whole = handle;
    card->found->uuid = arena_strdup(arena, uuid);
    card->found->model = arena_strdup(arena, NVML(DeviceGetName, handle, name, sizeof(name)) ? "" : name);
    card->found->mem_mb = sized ? 0 : memory.total >> 20;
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
        card->found->pci = address_of(arena, &pci);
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
        result = NVML(DeviceGetMigMode, handle, &mode, &next_mode);
        if (nvml_is_unsupported(result))
            result = NVML_SUCCESS;
        else if (!result && mode == NVML_DEVICE_MIG_ENABLE)
            result = add_slices(arena, cards);
    }
    if (result)
        cards->count = before;
    return !result || hidden || result == NVML_ERROR_GPU_IS_LOST;
}

/* Inside a cpuset this is cut short, so sysfs is asked first. */
static void ask_affinity(const struct card *card, struct arena *arena)
{
    enum { WORDS = 128, WORD_BITS = sizeof(long) * CHAR_BIT };
    unsigned long words[WORDS] = {0};
    SCOPED(numbers, cpus);
    if (card->found->n_near_cpus || NVML(DeviceGetCpuAffinity, card->whole, WORDS, words))
        return;
    for (uint32_t cpu = 0; cpu < WORDS * WORD_BITS; cpu++)
        if (words[cpu / WORD_BITS] >> cpu % WORD_BITS & 1)
            VEC_PUSH(&cpus, cpu);
    card->found->near_cpus = arena_copy(arena, cpus.items, cpus.count * sizeof(uint32_t));
    card->found->n_near_cpus = cpus.count;
}

/* Returns how many links lead to a switch, and counts the others in `links`. In a virtual machine, a switch may show
 * only as a peer with no address. */
static uint32_t follow_links(const struct cards *cards, const struct card *card, uint32_t *links)
{
    SCOPED(arena, arena);
    uint32_t switched = 0;
    for (unsigned link = 0; link < NVML_NVLINK_MAX_LINKS && card->handle == card->whole; link++) {
        nvmlEnableState_t state;
        nvmlIntNvLinkDeviceType_t type;
        nvmlPciInfo_t pci = {0};
        if (NVML(DeviceGetNvLinkState, card->handle, link, &state) || state != NVML_FEATURE_ENABLED)
            continue;
        bool typed = !NVML(DeviceGetNvLinkRemoteDeviceType, card->handle, link, &type);
        bool named = !NVML(DeviceGetNvLinkRemotePciInfo_v2, card->handle, link, &pci) && *pci.busId &&
                     !strcasestr(pci.busId, "ffff:ff:ff");
        switched += (typed && type == NVML_NVLINK_DEVICE_TYPE_SWITCH) || !named;
        for (size_t i = 0; named && i < cards->count; i++)
            links[i] += streq(cards->items[i].found->pci, address_of(&arena, &pci)) && !*cards->items[i].found->parent;
    }
    return switched;
}

static Path path_of(nvmlGpuTopologyLevel_t level)
{
    if (level <= NVML_TOPOLOGY_SINGLE)
        return PATH__SWITCH;
    if (level == NVML_TOPOLOGY_MULTIPLE)
        return PATH__SWITCHES;
    if (level == NVML_TOPOLOGY_HOSTBRIDGE)
        return PATH__BRIDGE;
    if (level == NVML_TOPOLOGY_NODE)
        return PATH__NUMA_NODE;
    return PATH__SYSTEM;
}

/* One kind of event that the card lacks would make the whole call fail. */
static void watch_events(const struct card *card)
{
    unsigned long long kinds;
    if (nvml.events && !NVML(DeviceGetSupportedEventTypes, card->whole, &kinds) &&
        kinds & nvmlEventTypeXidCriticalError)
        NVML(DeviceRegisterEvents, card->whole, nvmlEventTypeXidCriticalError, nvml.events);
}

/* Two cards that meet at switches have as many links as the one with fewer. Only cards that have answered already are
 * asked about, so that a hang is this one's. */
void nvml_wire(const struct cards *cards, struct card *card, struct arena *arena)
{
    size_t own = (size_t)(card - cards->items);
    card->switch_links = follow_links(cards, card, card->found->links);
    ask_affinity(card, arena);
    watch_events(card);
    for (size_t i = 0; i < own; i++) {
        const struct card *other = &cards->items[i];
        nvmlGpuTopologyLevel_t level;
        if (other->vendor != card->vendor || other->whole == card->whole)
            continue;
        if (!NVML(DeviceGetTopologyCommonAncestor, card->whole, other->whole, &level))
            card->found->paths[i] = other->found->paths[own] = path_of(level);
        card->found->links[i] += MIN(card->switch_links, other->switch_links);
        other->found->links[own] += MIN(card->switch_links, other->switch_links);
    }
}
