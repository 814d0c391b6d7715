/* Lines that an administrator must not miss. Each is logged, and kept for the next `berth up` to print. */
#pragma once

#include "daemon/controller/core/context.h"
#include "lib/base/buf.h"

struct notices *notices_new(void);
void notices_free(struct notices *notices);

void notice_add(struct controller *controller, const char *format, ...) PRINTF(2, 3);
/* Appends those that are kept, and forgets them. */
void notices_take(struct controller *controller, struct buf *out);
