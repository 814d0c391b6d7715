/* numbering: from the operating system's CPU numbers to a node's logical cores.
 *
 * hwloc says which thread each number stands for. nvidia-smi gives only a list of numbers for each GPU. Such a list is
 * believed only if one of the common ways of numbering turns it into whole sockets, or an even part of one. */
#pragma once

#include "lib/conf/problems.h"
#include "lib/model/topology.h"

/* The cores near each GPU that was found; none where that cannot be told. */
struct found_cores {
    uint64_t near[NODE_MAX_GPUS][CPU_WORDS];
};

/* Fills in the wiring's OS numbers and NUMA nodes, and `cores`. Whatever cannot be trusted gets a warning. */
void numbering_apply(const struct node *node, const Hardware *hardware, struct wiring *wiring,
                     struct found_cores *cores, struct problems *problems);

/* The cores that a list would mean if it held the operating system's numbers. False if there is no telling. */
bool numbering_read(const struct node *node, const struct numbers *cpus, uint64_t *cores);
