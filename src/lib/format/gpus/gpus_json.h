/* gpus_json: `berth gpus --json`. What is not known is null. */
#pragma once

#include "lib/base/buf.h"
#include "lib/model/cluster.pb-c.h"

void format_gpu_json(struct buf *out, const GpuList *list, int64_t now);
