/* cores: chooses CPUs on one node, to suit a set of its GPUs. All counts are of CPUs. */
#pragma once

#include "lib/model/topology.h"

struct cores {
    const struct topology *topology;
    uint32_t need;
    uint32_t grain; /* they are taken in aligned runs of this many */
    uint32_t tasks;
    uint32_t socket_cap; /* the most on one socket */
    bool take_turns;     /* spread them over the sockets, where no GPU says otherwise */
    /* Set by cores_survey(). */
    uint64_t usable[CPU_WORDS];
    uint32_t free[MAX_ZONES];
};

/* Finds the whole runs among the free CPUs. */
void cores_survey(struct cores *cores, const uint64_t *free);
/* How many a job that has these GPUs could get. */
uint32_t cores_available(const struct cores *cores, uint64_t gpus);

/* How well the free cores would serve a set of GPUs. Less is better, in this order. */
struct nearness {
    uint32_t far;     /* near none of the GPUs */
    uint32_t sockets; /* that the GPUs and the cores would lie on */
    uint32_t unfed;   /* lacking from each GPU's even share of near ones */
};

/* False if there are too few. */
bool cores_judge(const struct cores *cores, uint64_t gpus, struct nearness *nearness);

/* Adds the CPUs to `chosen`, keeping clear of `other_gpus` as far as it can. There must be enough. Returns how many are
 * near one of those and none of the job's own. */
uint32_t cores_take(struct cores *cores, uint64_t gpus, uint64_t other_gpus, uint64_t *chosen);
