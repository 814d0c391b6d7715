/* amend: the changes to a cluster after its files have been read.
 *
 * These functions are the only ones that change a loaded cluster. Each applies the whole of its change, or none of it
 * if `problems` gains an error. Nodes and partitions keep their addresses. */
#pragma once

#include "lib/conf/problems.h"
#include "lib/model/cluster.pb-c.h"
#include "lib/model/hardware.pb-c.h"

/* Works out a node's GPUs and topology afresh, for what has been detected on it. */
void conf_apply_hardware(struct cluster *cluster, struct node *node, const Hardware *hardware,
                         struct problems *problems);

/* Apply what `scontrol update` asked for. A rule that Berth does not keep is an error only in a change that `is_new`.
 */
bool conf_amend_partition(struct cluster *cluster, struct partition *partition, const Amendment *change, bool is_new,
                          struct problems *problems);
bool conf_amend_node(struct cluster *cluster, struct node *node, const Amendment *change, struct problems *problems);
/* Undoes every `scontrol update`. What was detected stays. */
void conf_drop_amendments(struct cluster *cluster);
