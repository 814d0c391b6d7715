/* page: the one page of `berth web`: its head, its summary and the queue. It has no script and loads nothing. */
#pragma once

#include "cmd/web/snapshot.h"

/* `node` names the one to show in full, or is NULL. False if there is no such node. */
bool format_page(struct buf *out, const struct snapshot *snapshot, const char *node);
void format_error_page(struct buf *out, const struct error *err);
