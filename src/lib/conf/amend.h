/* amend: the changes to a cluster after its files have been read.
 *
 * These functions are the only ones that change a loaded cluster. Each applies the whole of its change, or none of it
 * if `problems` gains an error. Nodes keep their addresses, and so do partitions until one is added or deleted. */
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
/* For `scontrol create`. The draft is not in the cluster until it is added. */
bool conf_draft_partition(struct cluster *cluster, struct partition *draft, const Amendment *change, bool is_new,
                          struct problems *problems);
void conf_add_partition(struct cluster *cluster, const struct partition *draft);
void conf_delete_partition(struct cluster *cluster, struct partition *partition);
/* Whether the files have it. */
bool conf_declares_partition(const struct cluster *cluster, const char *name);
/* Undoes every `scontrol update`. What was detected stays. */
void conf_drop_amendments(struct cluster *cluster);
