/* One of the kernel's cpufreq policies: a folder in /sys that sets the clock of one CPU, or of several together.
 * Documentation/admin-guide/pm/cpufreq.rst in Linux describes its files. */
#pragma once

#include "lib/base/text.h"
#include "lib/launch/cpu_freq.h"
#include "lib/node/cpu_ledger.pb-c.h"

/* The folder, with links followed; or NULL if no driver sets that CPU's clock. */
const char *cpu_policy_find(struct arena *arena, uint32_t cpu_os);
/* Appends all the CPUs whose clock it sets. */
void cpu_policy_list_cpus(const char *dir, struct numbers *cpus_os);
bool cpu_policy_has_governor(const char *dir, enum cpu_governor governor);

/* What a request comes to there. Frequencies go to the nearest that it has. The texts are the arena's. */
bool cpu_policy_plan(struct arena *arena, const char *dir, const struct cpu_freq *freq, CpuSettings *wanted,
                     struct error *err);
/* Adds to `before` the present value of each file that `wanted` would change, unless it has one. */
bool cpu_policy_remember(struct arena *arena, const char *dir, const CpuSettings *wanted, CpuSettings *before,
                         struct error *err);
/* Goes on past a failure. */
bool cpu_policy_write(const char *dir, const CpuSettings *settings, struct error *err);
