/* fit: whether a portion of a request fits one node, by counts alone.
 *
 * This is the quick test, which placement makes many times for each node. choose.h then picks the very GPUs and cores.
 */
#pragma once

#include "lib/sched/place/gpus.h"
#include "lib/sched/place/portion.h"

/* In the order in which they are checked. */
enum shortage {
    SHORT_OF_NOTHING,
    SHORT_OF_LAYOUT,
    SHORT_OF_DISK,
    SHORT_OF_GPUS,
    SHORT_OF_SLICES,
    SHORT_OF_COUNTED,
    SHORT_OF_CPUS,
    SHORT_OF_MEMORY,
    /* Only from fit_choose(). */
    SHORT_OF_GPUS_PER_SOCKET,
    SHORT_OF_LINKS,
    SHORT_OF_NEAR_CORES,
};

/* The first count that is too low. If a portion passes, so does any smaller one. */
enum shortage fit_check(const struct fit *fit, struct portion portion);
/* The CPUs that a portion takes from the node. */
uint64_t fit_cpus(const struct fit *fit, struct portion portion);
/* The memory that a portion is entitled to, whether or not the site keeps count of memory. */
uint64_t fit_memory_mb(const struct fit *fit, struct portion portion);

/* ---- What choose.c starts from ---- */

/* Fills in all that the request says of GPUs, for a node on which `free` are. False if there are too few. */
bool fit_describe_gpus(const struct fit *fit, struct portion portion, uint64_t free, struct gpu_search *search);
void fit_describe_cores(const struct fit *fit, struct portion portion, struct cores *cores);
/* False if there is too little. */
bool fit_take_counted(const struct fit *fit, struct portion portion, uint64_t *taken);
