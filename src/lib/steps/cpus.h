/* cpus: which of a job's CPUs on one node a step gets. */
#pragma once

#include "lib/steps/gres.h"

/* Picks part->cpus of them, near the GPUs that its tasks will have under `gpu_bind`. */
void step_pick_cpus(const struct step_source *source, const Step *step, const char *gpu_bind, uint32_t tasks,
                    StepAlloc *part);
