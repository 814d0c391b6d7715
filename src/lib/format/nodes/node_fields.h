/* node_fields: the fields of sinfo. */
#pragma once

#include "lib/format/columns.h"
#include "lib/format/nodes/node_states.h"
#include "lib/model/cluster.pb-c.h"

/* One line of sinfo: nodes that look alike in the chosen fields. */
struct node_row {
    const ClusterInfo *cluster;
    const PartitionInfo *partition; /* NULL for nodes that are in none */
    size_t partition_order;
    VEC(const NodeInfo *) nodes;
};

/* A blank node if it has none. */
const NodeInfo *node_row_first(const struct node_row *row);

struct bounds {
    uint64_t least, most;
};

/* Of the member at `offset`, which is a uint64_t if `wide` and else a uint32_t. */
struct bounds node_row_bounds(const struct node_row *row, size_t offset, bool wide);

struct state_counts {
    uint64_t busy, idle, total;
};

struct state_counts node_row_cpus(const struct node_row *row);
struct state_counts node_row_nodes(const struct node_row *row);

/* When nodes share a line. Fields with none of these flags are totals. */
enum { SPLITS_ROWS = 1, SPLITS_IF_EXACT = 2, OF_PARTITION = 4 };

extern const struct field_table node_fields;

/* Its value, or "". */
const char *partition_setting(const PartitionInfo *partition, const char *key);
