/* origins: which line of the config gave a job a value that its user never typed. */
#pragma once

#include "lib/explain/shortage.h"
#include "lib/sched/sched.h"

/* Adds a detail for each such value that bears on why the job waits. `resources` has a bit for each that is short. */
void explain_origins(const struct shape *shape, const JobSpec *spec, unsigned resources, Explanation *explanation);
/* "DefMemPerCPU=4000 at FILE:LINE". False, with nothing added, if the job named an amount or there is no default. */
bool format_memory_default(struct buf *out, const struct cluster *cluster, const struct partition *partition,
                           const JobSpec *spec, MemoryBasis basis);
