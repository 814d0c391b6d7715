/* page_parts: the page's table of the jobs that have parts of GPUs. */
#pragma once

#include "lib/base/buf.h"
#include "lib/model/cluster.pb-c.h"

/* On the page of one `node`, every job. On that of the cluster, where it is NULL, the first few of each GPU. */
void page_add_parts(struct buf *out, const GpuList *list, const char *node);
