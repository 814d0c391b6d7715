#include "machines.h"

#include <stdio.h>

// clang-format off
const struct known_machine known_machines[] = {
    {"a cube mesh with single links, like DGX-1 with P100", 2, 20, 2, 2, "00001111", 2,
     .island = 4, .island_links = 1, .more_links = "0-4:1 1-5:1 2-6:1 3-7:1"},
    {"a cube mesh with some double links, like DGX-1 with V100", 2, 20, 2, 2, "00001111", 2,
     .island = 4, .island_links = 1, .more_links = "0-3:1 1-2:1 2-3:1 4-7:1 5-6:1 6-7:1 0-4:2 1-5:2 2-6:1 3-7:1"},
    {"sixteen GPUs on NVSwitch, like DGX-2", 2, 24, 2, 2, "0000000011111111", 2, .island = 16, .island_links = 6},
    {"NVSwitch with GPUs on half the NUMA nodes, like DGX A100", 2, 64, 2, 8, "33117755", 2,
     .island = 8, .island_links = 12},
    {"NVSwitch with a PCIe switch for each GPU, like HGX H100", 2, 56, 2, 2, "00001111", 1,
     .island = 8, .island_links = 18},
    {"four linked GPUs on one socket, in reverse order of NUMA node", 1, 64, 2, 4, "3210", 1,
     .island = 4, .island_links = 4},
    {"two linked triples with four threads to a core, like AC922", 2, 22, 4, 2, "000111", 1,
     .island = 3, .island_links = 2},
    {"four superchips, like quad GH200", 4, 72, 1, 4, "0123", 1, .island = 4, .island_links = 6},
    {"eight cards in bridged pairs", 2, 32, 2, 2, "00001111", 4, .island = 2, .island_links = 12},
    {"six cards, with one bridge across the sockets", 2, 16, 1, 2, "000111", 1, .island = 2, .island_links = 4},
    {"three cards, two of them bridged", 1, 16, 2, 1, "000", 1, .more_links = "1-2:4"},
    {"ten unlinked cards on one socket of two", 2, 12, 2, 2, "0000000000", 5},
    {"four unlinked cards", 2, 24, 1, 2, "0011", 2},
    {"a virtual machine that hides its NUMA nodes", 2, 24, 2, 2, "00001111", 1,
     .island = 8, .island_links = 12, .hides_affinity = true},
    {"eight dies with three XGMI neighbours each, like MI250X", 1, 64, 2, 4, "33110022", 1,
     .island = 2, .island_links = 1, .more_links = "0-2:1 0-6:1 1-3:1 1-5:1 2-4:1 3-7:1 4-6:1 5-7:1", .is_amd = true},
    {"eight GPUs all linked by XGMI, like MI300X", 2, 48, 2, 2, "00001111", 1,
     .island = 8, .island_links = 1, .is_amd = true},
    {"two hives of four, like MI100", 2, 32, 1, 2, "00001111", 1, .island = 4, .island_links = 1, .is_amd = true},
};
// clang-format on

const size_t known_machine_count = COUNT(known_machines);

uint32_t known_machine_gpus(const struct known_machine *machine)
{
    return (uint32_t)strlen(machine->gpu_numa);
}

uint32_t known_machine_links(const struct known_machine *machine, uint32_t a, uint32_t b)
{
    char pair[32];
    uint32_t links = 0;
    if (a != b && machine->island && a / machine->island == b / machine->island)
        links = machine->island_links;
    snprintf(pair, sizeof(pair), "%u-%u:", MIN(a, b), MAX(a, b));
    const char *more = machine->more_links ? strstr(machine->more_links, pair) : NULL;
    return more ? links + (uint32_t)(more[strlen(pair)] - '0') : links;
}

static uint32_t numa_of(const struct known_machine *machine, uint32_t gpu)
{
    return (uint32_t)(machine->gpu_numa[gpu] - '0');
}

static const char *pcie_path(const struct known_machine *machine, uint32_t a, uint32_t b)
{
    if (machine->hides_affinity)
        return "PHB";
    if (numa_of(machine, a) != numa_of(machine, b))
        return "SYS";
    return a / machine->gpus_per_switch == b / machine->gpus_per_switch ? "PIX" : "NODE";
}

/* Linux numbers the first thread of every core before any second thread. */
static void format_cpus(struct buf *out, const struct known_machine *machine, uint32_t numa)
{
    uint32_t all_cores = machine->sockets * machine->cores;
    uint32_t each = all_cores / machine->numa_nodes;
    for (uint32_t thread = 0; thread < machine->threads; thread++) {
        uint32_t first = thread * all_cores + numa * each;
        buf_printf(out, "%s%u-%u", thread ? "," : "\t", first, first + each - 1);
    }
}

static void format_nvidia(struct buf *out, const struct known_machine *machine)
{
    uint32_t gpus = known_machine_gpus(machine);
    for (uint32_t gpu = 0; gpu < gpus; gpu++)
        buf_printf(out, "\tGPU%u", gpu);
    buf_puts(out, "\tCPU Affinity\tNUMA Affinity\n");
    for (uint32_t a = 0; a < gpus; a++) {
        buf_printf(out, "GPU%u", a);
        for (uint32_t b = 0; b < gpus; b++) {
            if (known_machine_links(machine, a, b))
                buf_printf(out, "\tNV%u", known_machine_links(machine, a, b));
            else
                buf_printf(out, "\t%s", a == b ? " X " : pcie_path(machine, a, b));
        }
        if (machine->hides_affinity) {
            buf_puts(out, "\t\tN/A\n");
        } else {
            format_cpus(out, machine, numa_of(machine, a));
            buf_printf(out, "\t%u\n", numa_of(machine, a));
        }
    }
}

/* Of XGMI links, on the shortest way; 0 if there is none of three or fewer. */
static uint32_t count_hops(const struct known_machine *machine, uint32_t from, uint32_t to)
{
    uint32_t gpus = known_machine_gpus(machine);
    uint32_t reached = 1U << from;
    for (uint32_t hops = 1; hops <= 3; hops++) {
        uint32_t before = reached;
        for (uint32_t a = 0; a < gpus; a++)
            for (uint32_t b = 0; b < gpus; b++)
                if (before & 1U << a && known_machine_links(machine, a, b))
                    reached |= 1U << b;
        if (reached & 1U << to)
            return hops;
    }
    return 0;
}

static void format_amd(struct buf *out, const struct known_machine *machine)
{
    enum { XGMI_HOP_WEIGHT = 15, PCIE_WEIGHT = 72 };
    uint32_t gpus = known_machine_gpus(machine);
    buf_puts(out, "======== Weight between two GPUs ========\n");
    for (uint32_t gpu = 0; gpu < gpus; gpu++)
        buf_printf(out, "   GPU%u", gpu);
    for (uint32_t a = 0; a < gpus; a++) {
        buf_printf(out, "\nGPU%u", a);
        for (uint32_t b = 0; b < gpus; b++) {
            uint32_t hops = count_hops(machine, a, b);
            uint32_t weight = hops ? hops * XGMI_HOP_WEIGHT : PCIE_WEIGHT;
            buf_printf(out, "   %u", a == b ? 0 : weight);
        }
    }
    buf_puts(out, "\n======== Numa Nodes ========\n");
    for (uint32_t gpu = 0; gpu < gpus; gpu++)
        buf_printf(out, "GPU[%u]\t\t: (Topology) Numa Node: %u\n", gpu, numa_of(machine, gpu));
}

void known_machine_format(struct buf *out, const struct known_machine *machine)
{
    if (machine->is_amd)
        format_amd(out, machine);
    else
        format_nvidia(out, machine);
}
