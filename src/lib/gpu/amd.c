/* AMD's cards, from the compute driver's topology in sysfs. */
#include "lib/gpu/amd.h"

#include <inttypes.h>
#include <unistd.h>

#include "lib/base/files.h"
#include "lib/base/sysfs.h"
#include "lib/gpu/amd_clocks.h"
#include "lib/gpu/rsmi.h"

/* From linux/kfd_sysfs.h. The driver weighs a way over XGMI by its hops. */
enum { LINK_XGMI = 11, XGMI_HOP_WEIGHT = 15, XGMI_MB_S = 50000 };

static const char *node_dir(struct arena *arena, uint32_t node)
{
    return sysfs_path(arena, "/sys/class/kfd/kfd/topology/nodes/%u", node);
}

static uint64_t property(const char *text, const char *name)
{
    SCOPED(arena, arena);
    return strtoull(text_field(&arena, text, arena_printf(&arena, "%s ", name)), NULL, 10);
}

/* Those that are not CPUs, in the order in which the runtime numbers them. */
static void list_nodes(struct numbers *nodes)
{
    SCOPED(arena, arena);
    SCOPED(words, names);
    uint32_t node;
    uint64_t id;
    dir_list(&arena, sysfs_path(&arena, "/sys/class/kfd/kfd/topology/nodes"), &names);
    VEC_EACH (name, &names)
        if (parse_u32(*name, &node) && sysfs_number(node_dir(&arena, node), "gpu_id", &id) && id)
            VEC_PUSH(nodes, node);
    VEC_SORT(nodes, compare_u32);
}

static size_t amd_count(void)
{
    SCOPED(numbers, nodes);
    list_nodes(&nodes);
    return nodes.count;
}

static enum presence amd_open(struct error *err)
{
    error_set(err, "the amdgpu driver shows no GPU");
    if (!amd_count())
        return VENDOR_ABSENT;
    rsmi_open();
    return VENDOR_OPEN;
}

static void add_files(struct card *card, struct arena *arena)
{
    SCOPED(words, names);
    card_add_file(card, arena, sysfs_path(arena, "/dev/dri/renderD%u", card->id));
    dir_list(arena, sysfs_path(arena, "/sys/class/drm/renderD%u/device/drm", card->id), &names);
    VEC_EACH (name, &names)
        if (text_after(*name, "card"))
            card_add_file(card, arena, sysfs_path(arena, "/dev/dri/%s", *name));
}

static const char *node_of(const struct card *card)
{
    return card->handle;
}

static bool is_partitioned(const struct numbers *nodes, const char *properties)
{
    SCOPED(arena, arena);
    size_t count = 0;
    VEC_EACH (node, nodes) {
        const char *text = sysfs_text(&arena, node_dir(&arena, *node), "properties");
        count += property(text, "domain") == property(properties, "domain") &&
                 property(text, "location_id") >> 3 == property(properties, "location_id") >> 3;
    }
    return count > 1;
}

/* The partitions of one card have its id, and tell themselves apart by the function in their address. */
static bool amd_identify(size_t index, struct arena *arena, struct cards *cards)
{
    SCOPED(numbers, nodes);
    list_nodes(&nodes);
    const char *node = index < nodes.count ? node_dir(arena, nodes.items[index]) : NULL;
    const char *text = node ? sysfs_text(arena, node, "properties") : "";
    uint64_t location = property(text, "location_id");
    uint64_t id = property(text, "unique_id");
    uint64_t partition = location & 7;
    char *pci = arena_printf(arena, "%04" PRIx64 ":%02" PRIx64 ":%02" PRIx64 ".0", property(text, "domain"),
                             location >> 8 & 0xff, location >> 3 & 0x1f);
    const char *dir = sysfs_path(arena, "/sys/bus/pci/devices/%s", pci);
    if (!property(text, "drm_render_minor") || access(dir, F_OK) != 0)
        return true;
    struct card *card = cards_add(cards, &amd_vendor, index, arena);
    FoundGpu *found = card->found;
    card->handle = (void *)node;
    card->dir = dir;
    card->id = (uint32_t)property(text, "drm_render_minor");
    found->vendor = FOUND_GPU__VENDOR__AMD;
    found->pci = pci;
    found->uuid = id ? arena_printf(arena, "GPU-%016" PRIx64, id) : arena_printf(arena, "PCI-%s", pci);
    found->parent = is_partitioned(&nodes, text) ? found->uuid : "";
    if (partition)
        found->uuid = arena_printf(arena, "%s-%" PRIu64, found->uuid, partition);
    found->model = (char *)text_or(sysfs_text(arena, dir, "product_name"), rsmi_name(arena, card->id));
    found->mem_mb = property(sysfs_text(arena, node, "mem_banks/0/properties"), "size_in_bytes") >> 20;
    add_files(card, arena);
    return true;
}

static void read_link(const struct cards *cards, const struct card *card, const char *text)
{
    SCOPED(arena, arena);
    const char *peer = node_dir(&arena, (uint32_t)property(text, "node_to"));
    uint64_t hops = property(text, "weight") / XGMI_HOP_WEIGHT;
    for (size_t i = 0; i < cards->count && property(text, "type") == LINK_XGMI; i++) {
        if (cards->items[i].vendor != card->vendor || !streq(node_of(&cards->items[i]), peer))
            continue;
        if (hops <= 1)
            card->found->links[i] = (uint32_t)MAX(1, property(text, "max_bandwidth") / XGMI_MB_S);
        else
            card->found->paths[i] = hops == 2 ? PATH__TWO_HOPS : PATH__MANY_HOPS;
    }
}

static void amd_wire(const struct cards *cards, struct card *card, struct arena *arena)
{
    SCOPED(words, names);
    const char *dir = path_join(arena, node_of(card), "io_links");
    dir_list(arena, dir, &names);
    VEC_EACH (name, &names)
        read_link(cards, card, sysfs_text(arena, path_join(arena, dir, *name), "properties"));
}

static uint32_t sensor(const char *dir, const char *name, uint32_t unit)
{
    uint64_t value;
    return *dir && sysfs_number(dir, name, &value) ? (uint32_t)(value / unit) : 0;
}

static void list_processes(const struct card *card, struct numbers *pids)
{
    SCOPED(arena, arena);
    SCOPED(words, names);
    const char *dir = sysfs_path(&arena, "/sys/class/kfd/kfd/proc");
    const char *file = arena_printf(&arena, "vram_%s", sysfs_text(&arena, node_of(card), "gpu_id"));
    uint32_t pid;
    uint64_t bytes;
    dir_list(&arena, dir, &names);
    VEC_EACH (name, &names)
        if (parse_u32(*name, &pid) && sysfs_number(path_join(&arena, dir, *name), file, &bytes) && bytes)
            VEC_PUSH(pids, pid);
}

/* These cannot be put down to one partition of a card. */
static void observe_whole(const struct card *card, const char *sensors, struct observation *seen)
{
    GpuReading *reading = &seen->reading;
    uint64_t value;
    if (sysfs_number(card->dir, "gpu_busy_percent", &value)) {
        reading->timed_case = GPU_READING__TIMED_PERCENT;
        reading->percent = (uint32_t)value;
    }
    if (sysfs_number(card->dir, "mem_info_vram_used", &value)) {
        reading->sized_case = GPU_READING__SIZED_USED_MB;
        reading->used_mb = value >> 20;
    }
    reading->power_limit_mw = sensor(sensors, "power1_cap", 1000);
    reading->power_mw = sensor(sensors, "power1_average", 1000);
    if (!reading->power_mw)
        reading->power_mw = sensor(sensors, "power1_input", 1000);
    seen->metered = rsmi_energy(card->id, &seen->energy_mj);
}

static void amd_observe(const struct card *card, struct observation *seen)
{
    SCOPED(arena, arena);
    const char *sensors = amd_sensors(&arena, card);
    seen->lost = access(card->dir, F_OK) != 0;
    if (seen->lost)
        return;
    seen->reading.core_mhz = sensor(sensors, "freq1_input", 1000000);
    seen->reading.memory_mhz = sensor(sensors, "freq2_input", 1000000);
    if (!*card->found->parent)
        observe_whole(card, sensors, seen);
    const char *errors = text_field(&arena, sysfs_text(&arena, card->dir, "ras/umc_err_count"), "ue:");
    seen->counts_errors = scan_number(&errors, UINT64_MAX, &seen->errors);
    list_processes(card, &seen->pids);
}

const struct vendor amd_vendor = {
    .name = "rsmi",
    .open = amd_open,
    .count = amd_count,
    .identify = amd_identify,
    .wire = amd_wire,
    .close = rsmi_close,
    .observe = amd_observe,
    .next_event = NULL,
    .levels = amd_levels,
    .set_clock = amd_set_clock,
    .reset_clocks = amd_reset_clocks,
    .power_range = amd_power_range,
    .set_power = amd_set_power,
};
