/* node_record: a node or a partition as `scontrol show` prints it, in Slurm's keys and order. */
#pragma once

#include "lib/base/buf.h"
#include "lib/model/cluster.pb-c.h"

void format_node_record(struct buf *out, const ClusterInfo *cluster, size_t index, bool details, bool one_line);
void format_partition_record(struct buf *out, const PartitionInfo *partition, bool one_line);
void format_node_partitions(struct buf *out, const ClusterInfo *cluster, size_t index);
void format_node_tres(struct buf *out, const NodeInfo *node, bool allocated);
