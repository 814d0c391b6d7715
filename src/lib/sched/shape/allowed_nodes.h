/* allowed_nodes: the lists of nodes that shapes may use, worked out once and shared.
 *
 * Such a list costs time and memory in proportion to the cluster, and thousands of shapes may have the same one.
 *
 * Assumes: the lists follow from the partition, the reservation, and the spec's constraint, preference and node lists;
 * and, where the spec names nodes, from the counts of nodes and tasks.
 * Emptied by: allowed_nodes_outdate(); and for one set, the last user's allowed_nodes_put(). */
#pragma once

#include "lib/sched/books/alloc.h"

struct allowed_nodes_table;
struct allowed_nodes;

struct allowed_nodes_table *allowed_nodes_table_new(void);
/* Frees the sets that are left too. */
void allowed_nodes_table_free(struct allowed_nodes_table *sets);

/* The sets that there are stay with their users, and are given to no others. */
void allowed_nodes_outdate(struct allowed_nodes_table *sets);

/* Points the demand's lists of nodes into the set that is returned. NULL if the spec names a node or feature wrongly.
 * `reservation` is the one that the spec names, or NULL. */
struct allowed_nodes *allowed_nodes_get(struct allowed_nodes_table *sets, struct demand *demand, const JobSpec *spec,
                                        const struct sched_reservation *reservation, struct error *err);
void allowed_nodes_put(struct allowed_nodes_table *sets, struct allowed_nodes *set);
