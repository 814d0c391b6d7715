/* --cpu-freq and CpuFreqDef: which steps have their CPUs' clocks set. lib/node/cpu_ledger.h sets them.
 *
 * As in Slurm, nothing is set unless tasks are held to their CPUs. That also leaves out an emulated node. */
#pragma once

#include "daemon/supervisor/core/run.h"

/* `asked` is the step's --cpu-freq, or "". `cpus` are of the node allocation's, or NULL for all. A request is only a
 * wish: if it cannot be met, a warning for the user is appended, and the step goes on. */
void cpu_clocks_begin(const struct run *run, uint32_t step_id, const char *asked, const uint64_t *cpus,
                      struct buf *warning);
/* Does nothing for a step that has not begun. */
void cpu_clocks_end(const struct run *run, uint32_t step_id, const char *asked);
/* For when the job is suspended or resumed. Another job may have its CPUs in between. */
void cpu_clocks_pause(const struct run *run, bool is_paused);
