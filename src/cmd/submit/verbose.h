/* verbose: what sbatch, srun and salloc say under -v. Tools read a job's and a step's ids from these lines, so they
 * are in Slurm's words. Each verbose_ function says nothing without -v. */
#pragma once

#include "lib/options/job_options.h"

void verbose_options(const struct parser *parser);
void verbose_submitted(const struct job_options *options, uint32_t job_id);
void verbose_launch(const struct job_options *options, const Job *job, const Step *step);

void say_nodes_are_ready(const Job *job);
