/* node_lists: the nodes that an administrator names while the cluster runs, by host list, by NodeSet or as ALL. */
#pragma once

#include "lib/base/error.h"
#include "lib/model/cluster.h"

/* Appends their indexes, in the order written. A name that is no node's fails, but the others are still appended. */
bool node_list_read(const struct cluster *cluster, const char *list, struct numbers *nodes, struct error *err);

/* One entry of SuspendExcNodes, such as "n[10-20]:4". */
struct node_group {
    struct numbers nodes;
    uint32_t count; /* UNLIMITED if it has none */
};

struct node_groups {
    struct node_group *items;
    size_t count, capacity;
};

void node_groups_done(struct node_groups *groups);
/* Like node_list_read(), it appends all that it can even if it fails. */
bool node_groups_read(const struct cluster *cluster, const char *text, struct node_groups *groups, struct error *err);
