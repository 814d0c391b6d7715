/* partition_sharing: the keys that say how a partition's jobs share nodes, and from where they may be submitted.
 *
 * OverSubscribe, Exclusive and ExclusiveUser overlap. With `scontrol update` the latest has its way. In the config the
 * order means nothing, and a key that asks for whole nodes wins. */
#pragma once

#include "lib/conf/loader.h"

/* Does nothing for any other key. */
void partition_sharing_set_key(struct loader *loader, struct partition *partition, const struct origin *entry);
/* Call after the last key of a line of the config. */
void partition_sharing_end_line(struct partition *partition);
/* Works out the derived fields that follow from the site's keys too. */
void partition_sharing_settle(struct loader *loader, struct partition *partition);
