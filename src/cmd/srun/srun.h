/* srun: gets a job if it is in none, then a step, and runs the step's tasks. */
#pragma once

#include <stddef.h>

/* srun for `berth shell`. In a job that exists, SLURM_JOB_NAME is then the step's name and not the job's. */
int srun_shell(const char *const *words, size_t count);
