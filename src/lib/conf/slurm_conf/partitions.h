/* partitions: the PartitionName lines. Read them after the nodes have been indexed and the settings derived. */
#pragma once

#include "lib/conf/loader.h"

/* What a partition is before any PartitionName=DEFAULT line. */
struct partition partitions_defaults(struct loader *loader);
/* A DEFAULT line changes `defaults`, and adds no partition. */
void partition_add(struct loader *loader, struct partition *defaults, const struct line *line, bool is_last);

/* The steps of partition_add(), for amendments. Some keys undo or imply others, so their order counts. */
void partition_set_key(struct loader *loader, struct partition *partition, const struct origin *entry);
/* Works out the derived fields, after the last key. */
void partition_settle(struct loader *loader, struct partition *partition);
/* If `latest` is the default partition, no other is. */
void partitions_keep_one_default(struct cluster *cluster, const struct partition *latest);
