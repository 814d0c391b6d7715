/* Which of a job's GPUs and CPUs on one node a step gets. */
#pragma once

#include "model/cluster.h"
#include "model/job.pb-c.h"

/* Bits and indexes are those of the share's own lists. */
struct step_source {
    const struct node *node;
    const Share *share;
    uint64_t free_gpus;
    const uint64_t *busy_cpus;
};

/* The best-linked ones, ordered so that each task's `per_task` are well linked too. */
void step_pick_gpus(const struct step_source *source, uint32_t count, uint32_t per_task, StepShare *part);
/* Picks part->cpus of them, near the step's GPUs. */
void step_pick_cpus(const struct step_source *source, const Step *step, uint32_t tasks, StepShare *part);
