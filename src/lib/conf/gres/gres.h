/* gres: gives each node its GPUs, slices, counted resources and topology.
 *
 * slurm.conf's Gres= says how many a node has. gres.conf and the hardware say which they are. */
#pragma once

#include "lib/conf/loader.h"

/* Reads gres.conf and assigns every node, with what is known of its hardware so far. */
void gres_conf_read(struct loader *loader, struct line_reader *reader);

/* Works out all of the node's fields that come from the hardware, which may be NULL. */
void gres_assign_node(struct loader *loader, struct node *node, const Hardware *hardware);
