/* AMD's cards, from the compute driver's topology in sysfs. */
#include "lib/gpu/amd.h"

#include <inttypes.h>
#include <unistd.h>

#include "lib/base/files.h"
#include "lib/base/sysfs.h"
#include "lib/gpu/amd_clocks.h"
#include "lib/gpu/amdsmi.h"
#include "lib/gpu/rsmi.h"
#include "lib/model/gpu_names.h"

/* From linux/kfd_sysfs.h. The driver weighs a way over XGMI by its hops. */
#define PROCESSES "/sys/class/kfd/kfd/proc"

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
    if (!rsmi_open())
        amdsmi_open();
    return VENDOR_OPEN;
}

static void amd_close(void)
{
    rsmi_close();
    amdsmi_close();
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

/* The partitions of a card have its address, with their own number added in place of the function. */
static const char *address_of(struct arena *arena, const char *properties)
{
    uint64_t location = property(properties, "location_id");
    const char *slot = arena_printf(arena, "%04" PRIx64 ":%02" PRIx64 ":%02" PRIx64, property(properties, "domain"),
                                    location >> 8 & 0xff, location >> 3 & 0x1f);
    const char *own = arena_printf(arena, "%s.%" PRIu64, slot, location & 7);
    const char *render_node =
        sysfs_path(arena, "/sys/bus/pci/devices/%s/drm/renderD%" PRIu64, own, property(properties, "drm_render_minor"));
    return access(render_node, F_OK) == 0 ? own : arena_printf(arena, "%s.0", slot);
}

/* Returns how many nodes the card has, and gives the properties of its first. */
static size_t count_partitions(struct arena *arena, const struct numbers *nodes, const char *pci, const char **first)
{
    SCOPED(arena, scratch);
    size_t count = 0;
    VEC_EACH (node, nodes) {
        const char *text = sysfs_text(&scratch, node_dir(&scratch, *node), "properties");
        if (streq(address_of(&scratch, text), pci) && count++ == 0)
            *first = arena_strdup(arena, text);
    }
    return count;
}

static char *uuid_of(struct arena *arena, const char *properties, const char *pci)
{
    uint64_t id = property(properties, "unique_id");
    return id ? arena_printf(arena, "GPU-%016" PRIx64, id) : arena_printf(arena, "PCI-%s", pci);
}

/* The driver has no word for it. It gives only such GPUs a sensor for the north bridge, and old ones share the CPU's
 * node. The list of chips serves where there are no sensors. */
static bool is_built_in(const struct card *card, const char *properties)
{
    enum { GFX_9_4 = 904, GFX_11_5 = 1105 };
    SCOPED(arena, arena);
    const char *sensors = amd_sensors(&arena, card);
    const char *chip = text_field(&arena, properties, "gfx_target_version ");
    uint64_t family = property(properties, "gfx_target_version") / 100;
    if (family == GFX_9_4) /* an MI300A is part of its CPU, and is meant for work */
        return false;
    if (property(properties, "cpu_cores_count") ||
        (*sensors && streq(sysfs_text(&arena, sensors, "in1_label"), "vddnb")))
        return true;
    return list_has("80001,90002,90012,100103,100303,100305,100306,100307,110003", chip) || family == GFX_11_5;
}

/* From libdrm's list, whose lines are such as "744C,\tC8,\tAMD Radeon RX 7900 XTX". It is there without ROCm. */
static const char *listed_name(struct arena *arena, const char *dir)
{
    SCOPED(arena, scratch);
    const char *key = arena_printf(&scratch, "%04lX,\t%02lX,", strtoul(sysfs_text(&scratch, dir, "device"), NULL, 16),
                                   strtoul(sysfs_text(&scratch, dir, "revision"), NULL, 16));
    return text_field(arena, sysfs_text(&scratch, sysfs_path(&scratch, "/usr/share/libdrm"), "amdgpu.ids"), key);
}

static bool amd_identify(size_t index, struct arena *arena, struct cards *cards)
{
    SCOPED(numbers, nodes);
    list_nodes(&nodes);
    const char *node = index < nodes.count ? node_dir(arena, nodes.items[index]) : NULL;
    const char *text = node ? sysfs_text(arena, node, "properties") : "";
    const char *pci = address_of(arena, text);
    const char *dir = sysfs_path(arena, "/sys/bus/pci/devices/%s", pci);
    if (!property(text, "drm_render_minor") || access(dir, F_OK) != 0)
        return true;
    const char *first = text;
    size_t partitions = count_partitions(arena, &nodes, pci, &first);
    uint64_t function = property(text, "location_id") & 7;
    struct card *card = cards_add(cards, &amd_vendor, index, arena);
    FoundGpu *found = card->found;
    card->handle = (void *)node;
    card->dir = dir;
    card->id = (uint32_t)property(text, "drm_render_minor");
    found->vendor = FOUND_GPU__VENDOR__AMD;
    found->pci = (char *)pci;
    found->uuid = uuid_of(arena, text, pci);
    if (function)
        found->uuid = arena_printf(arena, "%s-%" PRIu64, found->uuid, function);
    /* The library has a name only for a card's first partition. */
    const char *model = sysfs_text(arena, dir, "product_name");
    if (!*model)
        model = rsmi_name(arena, (uint32_t)property(first, "drm_render_minor"));
    if (!*model)
        model = listed_name(arena, dir);
    if (partitions > 1) {
        found->parent = uuid_of(arena, first, pci);
        model = gpu_partition_model(arena, model, sysfs_text(arena, dir, "current_compute_partition"), partitions);
    }
    found->model = (char *)model;
    found->mem_mb = property(sysfs_text(arena, node, "mem_banks/0/properties"), "size_in_bytes") >> 20;
    card->is_watchable = access(sysfs_path(arena, PROCESSES), R_OK) == 0;
    found->built_in = is_built_in(card, text);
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

static void list_processes(const struct card *card, struct observation *seen)
{
    SCOPED(arena, arena);
    SCOPED(words, names);
    const char *dir = sysfs_path(&arena, PROCESSES);
    const char *file = arena_printf(&arena, "vram_%s", sysfs_text(&arena, node_of(card), "gpu_id"));
    uint32_t pid;
    uint64_t bytes;
    seen->lists_processes = dir_list(&arena, dir, &names);
    VEC_EACH (name, &names)
        if (parse_u32(*name, &pid) && sysfs_number(path_join(&arena, dir, *name), file, &bytes) && bytes)
            VEC_PUSH(&seen->processes, (struct gpu_process){.pid = pid, .is_sized = true, .bytes = bytes});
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
    if (sysfs_number(card->dir, "mem_busy_percent", &value)) {
        reading->streamed_case = GPU_READING__STREAMED_MEMORY_PERCENT;
        reading->memory_percent = (uint32_t)value;
    }
    if (sysfs_number(card->dir, "mem_info_vram_used", &value)) {
        reading->sized_case = GPU_READING__SIZED_USED_MB;
        reading->used_mb = value >> 20;
    }
    reading->power_limit_mw = sensor(sensors, "power1_cap", 1000);
    reading->power_mw = sensor(sensors, "power1_average", 1000);
    if (!reading->power_mw)
        reading->power_mw = sensor(sensors, "power1_input", 1000);
    seen->metered = rsmi_energy(card->id, &seen->energy_mj) || amdsmi_energy(card->found->pci, &seen->energy_mj);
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
    list_processes(card, seen);
}

const struct vendor amd_vendor = {
    .name = "rsmi",
    .open = amd_open,
    .count = amd_count,
    .identify = amd_identify,
    .wire = amd_wire,
    .close = amd_close,
    .observe = amd_observe,
    .next_event = NULL,
    .levels = amd_levels,
    .set_clock = amd_set_clock,
    .reset_clocks = amd_reset_clocks,
    .power_range = amd_power_range,
    .set_power = amd_set_power,
};
