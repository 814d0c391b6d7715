/* job_sizes: what the options of sbatch, srun and salloc imply about counts that they do not give. */
#pragma once

#include "lib/model/job.pb-c.h"
#include "lib/options/options.h"

/* Whether an option says how many tasks there are: in all, or for each node or GPU. */
bool job_sizes_count_tasks(const JobSpec *spec);
/* For sbatch and salloc on a fixed count of nodes, each socket, core and thread that was asked for gets a task. A hint
 * that leaves one thread to a core counts as --threads-per-core=1. */
void job_sizes_imply_tasks(struct parser *parser, JobSpec *spec);
/* Refuses --gpus-per-task where nothing says how many tasks there are. */
bool job_sizes_check_gpus_per_task(struct parser *parser, const JobSpec *spec);
