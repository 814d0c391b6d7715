/* joined: the nodes that have joined a running cluster. A config may name them, though they have no line in it. */
#pragma once

#include "lib/base/arena.h"
#include "lib/model/network.pb-c.h"

/* NULL unless a cluster is running on that slurm.conf. */
const Network *joined_find(struct arena *arena, const char *path);
