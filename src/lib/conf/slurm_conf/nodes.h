/* nodes: the NodeName, NodeSet and DownNodes lines, and the nodes that have joined without a line.
 *
 * Add every node, then call nodes_index(). After that the nodes are in natural order of name, keep their addresses and
 * can be named in lists. */
#pragma once

#include "lib/conf/loader.h"

/* What a node is before any NodeName=DEFAULT line. */
struct node nodes_defaults(struct loader *loader);
/* A DEFAULT line changes `defaults`, and adds no node. */
void nodes_add(struct loader *loader, struct node *defaults, const struct line *line);
/* Call after the last NodeName line. */
void nodes_add_joined(struct loader *loader);
void node_set_add(struct loader *loader, const struct line *line);

void nodes_index(struct loader *loader);

/* The indexes of the nodes that a list of hosts, node sets and ALL names, in ascending order. */
void nodes_resolve(struct loader *loader, const struct origin *entry, struct numbers *indexes);
void nodes_mark_down(struct loader *loader, const struct line *line);
