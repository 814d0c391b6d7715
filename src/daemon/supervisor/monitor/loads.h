/* `berth emulate load`: the supervisor plays the driver for a process that wants to work on emulated GPUs.
 *
 * It refuses memory beyond the step's part, the job's part or the card's size. What it grants, the probe then reads
 * from the card as it would a real process's. */
#pragma once

#include "daemon/supervisor/monitor/gpu_claims.h"
#include "daemon/supervisor/procs/proc_tree.h"

/* The error's code is ERR_ACCESS_DENIED if the process is not this job's. */
bool load_begin(const struct run *run, const struct proc_tree *tree, struct gpu_claims *claims, pid_t pid,
                const EmulatedLoad *wanted, struct error *err);
