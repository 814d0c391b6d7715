/* Setting CPUs' clocks for steps, so that they are put back whatever is killed.
 *
 * All of a node's supervisors share one file, under a lock. It has what each policy was before, and is written before
 * the policy is changed. Where steps overlap the latest one counts, and the last to end restores what the first found.
 * A hold ends with its supervisor, at the next call by anyone. No setting outlasts a boot, so the file is not flushed.
 */
#pragma once

#include "lib/base/vec.h"
#include "lib/launch/cpu_freq.h"

/* For a step of the calling supervisor's. Both lists have the system's numbers, in order. A policy that also sets a CPU
 * outside `job_cpus` is left alone. It goes on past a failure, and the step must be released in any case. */
bool cpu_ledger_hold(const char *node_dir, uint32_t step_id, const struct cpu_freq *freq, const struct numbers *cpus,
                     const struct numbers *job_cpus, struct error *err);
/* What cannot be put back is logged, and tried again at each later call. */
void cpu_ledger_release(const char *node_dir, uint32_t step_id);
/* While the calling supervisor's job is suspended, its holds do not count. */
void cpu_ledger_pause(const char *node_dir, bool is_paused);
/* Only ends the holds of supervisors that have gone. */
void cpu_ledger_settle(const char *node_dir);
