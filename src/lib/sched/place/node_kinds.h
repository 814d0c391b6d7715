/* node_kinds: what placement can see of a node, and which nodes look the same to it.
 *
 * A search need try only a few of a thousand idle nodes that are alike. That is right only if "alike" covers every fact
 * that placement uses. So one function in this module copies those facts into a blank node. Nodes are of one kind if
 * their copies are equal, and placement is given the copy in place of the node. A fact that is left out is then zero to
 * placement, which a test notices at once; it cannot make two different nodes pass for twins.
 *
 * A node's name, features and place in the network are not among the facts. Names and features are settled when a
 * demand's nodes are listed, and a request that heeds the network never treats nodes as twins.
 *
 * Assumes: the cluster's nodes do not change. Emptied by: node_kinds_renew(). */
#pragma once

#include "lib/model/cluster.h"

struct node_kinds;

struct node_kinds *node_kinds_new(const struct cluster *cluster);
/* The cluster has as many nodes as before. The array of node_kinds_nodes() keeps its address. */
void node_kinds_renew(struct node_kinds *kinds, const struct cluster *cluster);
void node_kinds_free(struct node_kinds *kinds);

uint32_t node_kinds_count(const struct node_kinds *kinds);
/* Below node_kinds_count(). */
uint32_t node_kinds_kind_of(const struct node_kinds *kinds, uint32_t node);
/* For each node of the cluster, the copy that placement is to see. */
const struct node *const *node_kinds_nodes(const struct node_kinds *kinds);

/* Asserts that no node has changed. */
void node_kinds_check(const struct node_kinds *kinds, const struct cluster *cluster);
