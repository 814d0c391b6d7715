/* For a node that was drained because it could not start a job: tries what a launch needs, without a job. */
#pragma once

#include "daemon/supervisor/core/run.h"

/* It may kill this process, after a minute, if a name service hangs. */
bool trial_passes(const struct local_node *node, const Trial *trial);
