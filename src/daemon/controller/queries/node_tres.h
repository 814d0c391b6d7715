/* What a node's CfgTRES and AllocTRES have beyond CPUs, memory and GPUs: its billing, and the generic resources that
 * AccountingStorageTRES names. A site that sets neither weights nor that key pays nothing for them. */
#pragma once

#include "lib/format/node_gres.h"
#include "lib/model/cluster.pb-c.h"

void node_describe_tres(const struct cluster *cluster, uint32_t index, const struct gres_in_use *use, NodeInfo *info,
                        struct arena *arena);
