/* Which NVIDIA cards and slices there are, and how they are linked. */
#include <limits.h>

#include "hw/nvml.h"
#include "hw/sysfs.h"

/* As sysfs writes it. NVML's own text has capitals and a longer domain. */
static char *address_of(struct arena *arena, const nvmlPciInfo_t *pci)
{
    const char *function = memchr(pci->busId, '.', sizeof(pci->busId) - 1);
    return arena_printf(arena, "%04x:%02x:%02x.%c", pci->domain, pci->bus, pci->device, function ? function[1] : '0');
}

/* NULL if it does not answer. */
static struct card *add_card(size_t index, nvmlDevice_t handle, struct arena *arena, struct cards *cards)
{
    char uuid[NVML_DEVICE_UUID_V2_BUFFER_SIZE], name[NVML_DEVICE_NAME_V2_BUFFER_SIZE];
    nvmlMemory_t memory;
    nvmlReturn_t result = NVML(DeviceGetMemoryInfo, handle, &memory);
    if (result == NVML_ERROR_GPU_IS_LOST || NVML(DeviceGetUUID, handle, uuid, sizeof(uuid)))
        return NULL;
    struct card *card = cards_add(cards, &nvml_vendor, index, arena);
    card->handle = card->whole = handle;
    card->found->uuid = arena_strdup(arena, uuid);
    card->found->model = arena_strdup(arena, NVML(DeviceGetName, handle, name, sizeof(name)) ? "" : name);
    card->found->mem_mb = result ? 0 : memory.total >> 20;
    return card;
}

static void add_capability(struct card *slice, struct arena *arena, const char *minors, const char *instance)
{
    uint32_t minor;
    if (parse_u32(text_field(arena, minors, arena_printf(arena, "gpu%u/%s/access ", slice->id, instance)), &minor))
        card_add_file(slice, arena, sysfs_path(arena, "/dev/nvidia-caps/nvidia-cap%u", minor));
}

/* A number that has no slice is a hole, not the end. */
static void add_slices(const struct card *card, struct arena *arena, struct cards *cards)
{
    const char *minors = sysfs_text(arena, sysfs_path(arena, "/proc/driver/nvidia-caps"), "mig-minors");
    unsigned most, gpu_instance, compute_instance;
    if (NVML(DeviceGetMaxMigDeviceCount, card->handle, &most))
        return;
    for (unsigned i = 0; i < most; i++) {
        nvmlDevice_t handle;
        if (NVML(DeviceGetMigDeviceHandleByIndex, card->handle, i, &handle) ||
            NVML(DeviceGetGpuInstanceId, handle, &gpu_instance) ||
            NVML(DeviceGetComputeInstanceId, handle, &compute_instance))
            continue;
        struct card *slice = add_card(card->index, handle, arena, cards);
        if (!slice)
            continue;
        slice->whole = card->handle;
        slice->id = card->id;
        slice->found->parent = card->found->uuid;
        slice->found->pci = card->found->pci;
        slice->found->files = card->found->files;
        slice->found->n_files = card->found->n_files;
        add_capability(slice, arena, minors, arena_printf(arena, "gi%u", gpu_instance));
        add_capability(slice, arena, minors, arena_printf(arena, "gi%u/ci%u", gpu_instance, compute_instance));
    }
}

void nvml_identify(size_t index, struct arena *arena, struct cards *cards)
{
    nvmlDevice_t handle;
    nvmlPciInfo_t pci;
    unsigned mode, next_mode;
    struct card *card =
        NVML(DeviceGetHandleByIndex_v2, (unsigned)index, &handle) ? NULL : add_card(index, handle, arena, cards);
    if (!card)
        return;
    if (!NVML(DeviceGetPciInfo_v3, handle, &pci))
        card->found->pci = address_of(arena, &pci);
    if (!NVML(DeviceGetMinorNumber, handle, &card->id))
        card_add_file(card, arena, sysfs_path(arena, "/dev/nvidia%u", card->id));
    if (!NVML(DeviceGetMigMode, handle, &mode, &next_mode) && mode == NVML_DEVICE_MIG_ENABLE) {
        struct card whole = cards->items[--cards->count];
        add_slices(&whole, arena, cards);
    }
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
        for (size_t i = 0; links && named && i < cards->count; i++)
            links[i] += streq(cards->items[i].found->pci, address_of(&arena, &pci)) && !*cards->items[i].found->parent;
    }
    return switched;
}

static Path path_of(nvmlGpuTopologyLevel_t level)
{
    return level <= NVML_TOPOLOGY_SINGLE       ? PATH__SWITCH
           : level == NVML_TOPOLOGY_MULTIPLE   ? PATH__SWITCHES
           : level == NVML_TOPOLOGY_HOSTBRIDGE ? PATH__BRIDGE
           : level == NVML_TOPOLOGY_NODE       ? PATH__NUMA_NODE
                                               : PATH__SYSTEM;
}

/* One kind of event that the card lacks would make the whole call fail. */
static void watch_events(const struct card *card)
{
    unsigned long long kinds;
    if (nvml.events && !NVML(DeviceGetSupportedEventTypes, card->whole, &kinds) &&
        kinds & nvmlEventTypeXidCriticalError)
        NVML(DeviceRegisterEvents, card->whole, nvmlEventTypeXidCriticalError, nvml.events);
}

/* Two cards that meet at switches have as many links as the one with fewer. */
void nvml_wire(const struct cards *cards, const struct card *card, struct arena *arena)
{
    FoundGpu *found = card->found;
    uint32_t switched = follow_links(cards, card, found->links);
    ask_affinity(card, arena);
    watch_events(card);
    for (size_t i = 0; i < cards->count; i++) {
        const struct card *other = &cards->items[i];
        nvmlGpuTopologyLevel_t level;
        if (other->vendor != card->vendor || other->whole == card->whole)
            continue;
        if (!NVML(DeviceGetTopologyCommonAncestor, card->whole, other->whole, &level))
            found->paths[i] = path_of(level);
        uint32_t theirs = switched ? follow_links(cards, other, NULL) : 0;
        found->links[i] += MIN(switched, theirs);
    }
}
