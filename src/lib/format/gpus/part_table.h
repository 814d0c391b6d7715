/* part_table: the second table of `berth gpus`, with a row for each job that has a part of a GPU. */
#pragma once

#include "lib/base/buf.h"
#include "lib/model/cluster.pb-c.h"

/* Nothing if no GPU is divided. Without `all`, a crowded GPU's last jobs share a row. */
void format_part_table(struct buf *out, const GpuList *list, bool all);
