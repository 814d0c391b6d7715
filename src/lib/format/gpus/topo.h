/* topo: `berth topo`: a drawing of one node's sockets, GPUs and links. */
#pragma once

#include "lib/base/buf.h"
#include "lib/model/cluster.pb-c.h"

void format_topo(struct buf *out, const NodeInfo *node, const GpuList *list);
