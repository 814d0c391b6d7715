/* page_gpus: draws each node's GPUs in a row, with their links as arcs above them, in the colours of their users. */
#pragma once

#include "cmd/web/snapshot.h"

void page_add_gpus(struct buf *out, const struct snapshot *snapshot, const char *node);
/* Writes the attribute that gives an element the colour of a user. */
void page_add_colour(struct buf *out, const char *user);
/* The opening tag of a link to a node's page. */
void page_begin_node_link(struct buf *out, const char *node);
