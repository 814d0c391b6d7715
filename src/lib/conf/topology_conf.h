/* topology_conf: topology.conf, which gives a tree of switches, or blocks such as NVLink domains.
 *
 * Both become the cluster's domains, in order of level. Each node is in at most one leaf. */
#pragma once

#include "lib/conf/loader.h"

extern const struct key_table switch_keys, block_keys;

void topology_conf_read(struct loader *loader, struct line_reader *reader);
