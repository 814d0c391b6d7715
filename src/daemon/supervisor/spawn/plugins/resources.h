/* What a process may use: its cgroups, its place in line for the OOM killer, its resource limits and its CPUs. */
#pragma once

#include "daemon/supervisor/spawn/stages.h"

extern const struct spawn_plugin cgroup_plugin;
extern const struct spawn_plugin oom_score_plugin;
extern const struct spawn_plugin rlimit_plugin;
extern const struct spawn_plugin affinity_plugin;
