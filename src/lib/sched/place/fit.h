/* One request on one node: whether it fits, and on what. */
#pragma once

#include "lib/sched/place/gpus.h"
#include "lib/sched/place/pool.h"

/* One node's part of a request. */
struct portion {
    uint32_t tasks;
    uint32_t job_gpus; /* its part of request.job_gpus */
};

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

struct fit {
    const struct cluster *cluster;
    const struct request *request;
    const struct node *node;
    const struct pool *free;
};

/* The first count that is too low. If a portion passes, so does any smaller one. */
enum shortage fit_check(const struct fit *fit, struct portion portion);
/* The CPUs that a portion takes from the node. */
uint64_t fit_cpus(const struct fit *fit, struct portion portion);
/* The memory that a portion is entitled to, whether or not the site keeps count of memory. */
uint64_t fit_memory_mb(const struct fit *fit, struct portion portion);

/* ---- For fit.c, choose.c and slices.c ---- */

/* Fills in all that the request says of GPUs, for a node on which `free` are. False if there are too few. */
bool fit_describe_gpus(const struct fit *fit, struct portion portion, uint64_t free, struct gpu_search *search);
void fit_describe_cores(const struct fit *fit, struct portion portion, struct cores *cores);
/* The GPUs of a type that have the memory that was asked for. */
uint64_t fit_gpus_of_type(const struct fit *fit, uint32_t type);
/* False if there is too little. */
bool fit_take_counted(const struct fit *fit, struct portion portion, uint64_t *taken);
/* Returns the GPUs that the slices come from, or 0 if there are too few. With no `cores`, nearness is ignored. */
uint64_t fit_take_slices(const struct fit *fit, struct portion portion, const struct cores *cores, uint32_t *taken);
