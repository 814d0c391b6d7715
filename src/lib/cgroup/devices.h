/* Denying devices: by a list in version 1, and by a small BPF program in version 2. All others stay open. */
#pragma once

#include "lib/cgroup/cgroup.h"

/* Denies each device that one of the files stands for, on top of what the parent denies. A file that is not there, and
 * whose name does not tell its device, is appended to `absent`. Does nothing without CGROUP_DEVICES. */
bool cgroup_deny(const struct cgroup *group, const struct words *files, struct words *absent, struct error *err);
