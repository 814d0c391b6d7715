/* page_use: plots of recent use. The snapshot must have been taken with its usage. */
#pragma once

#include "cmd/web/snapshot.h"

void page_add_use(struct buf *out, const struct snapshot *snapshot);
