/* cgroup_conf: cgroup.conf, and the keys of slurm.conf that bear on confinement. Call after the nodes are known. */
#pragma once

#include "lib/conf/loader.h"

void cgroup_conf_read(struct loader *loader, struct line_reader *reader);
