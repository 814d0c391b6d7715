/* A cgroup's control files, whose names differ between the two versions. */
#pragma once

#include "lib/base/error.h"

/* Whether the directory is in the unified hierarchy. */
bool cgroup_is_v2(const char *dir);
/* On failure errno is set too. */
bool cgroup_write(const char *dir, const char *name, const char *text, struct error *err);
