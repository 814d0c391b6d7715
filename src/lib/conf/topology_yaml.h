/* topology_yaml: reads the default topology of topology.yaml as the lines that topology.conf would have for it. */
#pragma once

#include "lib/conf/loader.h"

/* Returns its kind, such as "tree", "block" or "flat". `path` must outlive the cluster. */
const char *topology_yaml_read(struct loader *loader, const char *path, const struct buf *text, struct lines *lines);
