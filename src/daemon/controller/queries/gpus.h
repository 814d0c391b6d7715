/* Every GPU of the cluster, for `berth gpus`.
 *
 * Figures travel only when they are asked for. A request for fresh ones waits until every node has sent them. */
#pragma once

#include "daemon/controller/auth/call.h"

struct gpu_samples *gpu_samples_new(void);
void gpu_samples_free(struct gpu_samples *gpu_samples);

bool authorize_list_gpus(const struct call *call);
bool handle_list_gpus(const struct call *call);
