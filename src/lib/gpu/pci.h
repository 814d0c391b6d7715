/* Where a card sits on the PCI tree, according to sysfs. */
#pragma once

#include "lib/base/arena.h"
#include "lib/model/hardware.pb-c.h"

/* Fills in the near CPUs, the NUMA node and the way to a network card, from the GPU's PCI address. */
void pci_locate(struct arena *arena, FoundGpu *gpu);
Path pci_path_between(const char *address, const char *other);
