/* rank: which of two nodes a job should have. */
#pragma once

#include "lib/sched/place/fit.h"

/* Compared in this order; less is better. */
enum rank_key {
    RANK_SLEEP,
    RANK_UNLINKED,
    RANK_MIG_SLICES, /* for a job with several GPUs there */
    RANK_COMPANY,    /* with --gpu-share=spread: how much of its GPU others have */
    RANK_WEIGHT,
    RANK_WRONG_KIND, /* has GPUs and the job wants none; or cannot take an even share of a GPU job */
    RANK_LINKS,
    RANK_CROWDING, /* for a job without GPUs: cores taken that are near free ones */
    RANK_LOAD,     /* only under LLN */
    RANK_STRANDED, /* how much more free GPU would be left with too few CPUs or too little memory */
    RANK_NEWLY_SHARED,
    RANK_LEFT_ON_GPU,
    RANK_OPENS_NODE,
    RANK_BREAKS_PAIRS,
    RANK_FAR_CORES,
    RANK_GROUPS_LOST,
    RANK_FREE_GPUS,
    RANK_FREE_CPUS,
    RANK_KEYS
};

struct rank {
    uint32_t keys[RANK_KEYS];
};

/* The portion must pass fit_check(). `even` is what the node should take, which may be more. */
struct rank rank_of(const struct fit *fit, struct portion portion, struct portion even);
int rank_compare(const struct rank *a, const struct rank *b);
