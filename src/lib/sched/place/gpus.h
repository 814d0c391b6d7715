/* gpus: chooses GPUs on one node.
 *
 * Of several GPUs, as many as can be are whole cards and not MIG slices. Sets are then compared by their links, then by
 * the cores near them, then by the groups that they leave whole, then by the way to a network card; the lowest numbers
 * win a tie. Up to MAX_EXACT_GPUS every set is tried. */
#pragma once

#include "lib/model/request.h"
#include "lib/sched/place/cores.h"

struct gpu_quota {
    uint64_t gpus;
    uint32_t count;
};

struct gpu_search {
    const struct topology *topology;
    const struct cores *cores; /* NULL to ignore them */
    uint64_t free, among;      /* the second is the part of the first that is of the right type and size */
    uint64_t mig_gpus;         /* the slices, which a set of several avoids; 0 if it names its types */
    uint32_t count;

    uint32_t per_socket; /* on each socket that has any; 0 for no rule */
    bool ignore_links, near_nic;

    uint32_t least_score;
    uint32_t max_sockets; /* unless this is 0, the GPUs must lie on no more, and every core must be near them */

    size_t quota_count;
    struct gpu_quota quotas[2 * MAX_GPU_TYPES_ASKED + 3]; /* where several types are asked for; one is spare */
};

/* 0 if no set will do. */
uint64_t gpus_choose(const struct gpu_search *search);
