/* efficiency: what seff prints: Slurm's lines on a job's CPUs and memory, and then Berth's on its GPUs. */
#pragma once

#include "lib/format/jobs/job_rows.h"

/* For seff. The row must have its usage. */
void format_efficiency(struct buf *out, const struct job_row *row);
