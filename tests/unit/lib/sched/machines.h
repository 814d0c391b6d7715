/* Machines modelled on well-known GPU servers, so that placement is tested on such wiring without any captured file.
 *
 * Each is described by the few facts that its maker publishes. The description is turned into the text that the
 * vendor's tool would print, so a test reads it as Berth reads a site's hardware file. */
#pragma once

#include "lib/base/buf.h"

struct known_machine {
    const char *name;
    uint32_t sockets, cores, threads; /* the second on each socket, and the third on each core */
    uint32_t numa_nodes;              /* which divide the cores evenly */
    const char *gpu_numa;             /* a digit for each GPU: its NUMA node */
    uint32_t gpus_per_switch;         /* neighbours that share a PCIe switch */
    /* The GPUs lie in islands of `island` neighbours, in which each pair has `island_links` links. */
    uint32_t island, island_links;
    const char *more_links; /* such as "0-4:2 1-5:2"; or NULL */
    bool is_amd;
    bool hides_affinity; /* as a virtual machine does */
};

extern const struct known_machine known_machines[];
extern const size_t known_machine_count;

uint32_t known_machine_gpus(const struct known_machine *machine);
/* NVLinks, or 1 for a direct XGMI link. */
uint32_t known_machine_links(const struct known_machine *machine, uint32_t a, uint32_t b);
/* As `nvidia-smi topo -m` or `rocm-smi --showtopo` would. */
void known_machine_format(struct buf *out, const struct known_machine *machine);
