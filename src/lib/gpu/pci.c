#include "lib/gpu/pci.h"

#include <ctype.h>
#include <limits.h>

#include "lib/base/files.h"
#include "lib/base/ranges.h"
#include "lib/base/sysfs.h"

static const char *dir_of(struct arena *arena, const char *address)
{
    return sysfs_path(arena, "/sys/bus/pci/devices/%s", address);
}

/* The host bridge, each bridge below it, and the device. */
static void list_hops(struct arena *arena, const char *dir, struct words *hops)
{
    char real[PATH_MAX];
    const char *start = realpath(dir, real) ? strstr(real, "/devices/pci") : NULL;
    if (start)
        text_split(arena, start + strlen("/devices/"), "/", hops);
}

/* A switch is an upstream port with a downstream port for each device. */
static Path path_between(const char *dir, const char *other)
{
    SCOPED(arena, arena);
    SCOPED(words, a);
    SCOPED(words, b);
    size_t common = 0;
    list_hops(&arena, dir, &a);
    list_hops(&arena, other, &b);
    if (!a.count || !b.count)
        return PATH__UNKNOWN;
    while (common < MIN(a.count, b.count) && streq(a.items[common], b.items[common]))
        common++;
    if (common > 1)
        return MAX(a.count, b.count) - common <= 2 ? PATH__SWITCH : PATH__SWITCHES;
    bool same_numa = streq(sysfs_text(&arena, dir, "numa_node"), sysfs_text(&arena, other, "numa_node"));
    if (common)
        return PATH__BRIDGE;
    if (same_numa)
        return PATH__NUMA_NODE;
    return PATH__SYSTEM;
}

Path pci_path_between(const char *address, const char *other)
{
    SCOPED(arena, arena);
    return *address && *other ? path_between(dir_of(&arena, address), dir_of(&arena, other)) : PATH__UNKNOWN;
}

/* Cards that can do RDMA, if there are any. */
static Path path_to_nic(const char *dir)
{
    static const char *const classes[] = {"infiniband", "net"};
    SCOPED(arena, arena);
    Path best = PATH__UNKNOWN;
    for (size_t i = 0; i < COUNT(classes) && !best; i++) {
        SCOPED(words, names);
        dir_list(&arena, sysfs_path(&arena, "/sys/class/%s", classes[i]), &names);
        VEC_EACH (name, &names) {
            Path path = path_between(dir, sysfs_path(&arena, "/sys/class/%s/%s/device", classes[i], *name));
            best = MAX(best, path);
        }
    }
    return best;
}

void pci_locate(struct arena *arena, FoundGpu *gpu)
{
    SCOPED(numbers, cpus);
    uint64_t numa;
    if (!*gpu->pci)
        return;
    const char *dir = dir_of(arena, gpu->pci);
    if (ranges_parse(sysfs_text(arena, dir, "local_cpulist"), UINT16_MAX, &cpus)) {
        gpu->near_cpus = arena_copy(arena, cpus.items, cpus.count * sizeof(uint32_t));
        gpu->n_near_cpus = cpus.count;
    }
    if (sysfs_number(dir, "numa_node", &numa)) {
        gpu->home_case = FOUND_GPU__HOME_NUMA;
        gpu->numa = (uint32_t)numa;
    }
    gpu->nic_path = path_to_nic(dir);
}
