/* Nodes and partitions as sinfo and scontrol show them. */
#pragma once

#include "format/columns.h"
#include "model/cluster.pb-c.h"

/* One line of sinfo: nodes that look alike in the chosen fields. */
struct node_row {
    const ClusterInfo *cluster;
    const PartitionInfo *partition; /* NULL for nodes that are in none */
    size_t partition_order;
    VEC(const NodeInfo *) nodes;
};

/* When nodes share a line. Fields with none of these flags are totals. */
enum { SPLITS_ROWS = 1, SPLITS_IF_EXACT = 2, OF_PARTITION = 4 };

extern const struct field_table node_fields;

/* Whether the node is in a state that `sinfo -t` names, such as "idle" or "drain". */
bool node_is_in_state(const NodeInfo *node, const char *state);
bool is_node_state(const char *state);
/* "MIXED+DRAIN" */
void format_node_flags(struct buf *out, const NodeInfo *node);

/* Its value, or "". */
const char *partition_setting(const PartitionInfo *partition, const char *key);

void format_node_record(struct buf *out, const ClusterInfo *cluster, size_t index, bool details, bool one_line);
void format_partition_record(struct buf *out, const PartitionInfo *partition, bool one_line);
