/* choose: the very CPUs and GPUs that one node gives to a portion of a request. */
#pragma once

#include "lib/sched/place/fit.h"

struct choice {
    struct pool pool;
    uint64_t gpus;              /* whole or in part; for an exclusive job, the best set of the size that it asked for */
    uint32_t score, best_score; /* of their links; and of the best such set on the empty node */
    uint32_t far_cpus;          /* from the job's GPUs */
    uint32_t crowding_cpus;     /* near free GPUs, and none of the job's */
};

/* Whether fit_choose() can fail. Where it does, a larger or a smaller portion may still pass. */
bool fit_is_choosy(const struct fit *fit);
/* Chooses the very CPUs and GPUs for a portion that passes fit_check(). */
enum shortage fit_choose(const struct fit *fit, struct portion portion, struct choice *choice);
