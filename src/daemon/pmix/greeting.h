/* A task's first message to OpenPMIx states its user and group, and the library refuses any but the job's. A task in a
 * user namespace sees other numbers, usually root's. The kernel has already said whose the task is (tcp_owner.h), so
 * the message is passed on with the job's own. */
#pragma once

#include <stdint.h>

#include "lib/base/buf.h"

enum greeting_result { GREETING_PARTIAL, GREETING_DONE, GREETING_BAD };

/* `heard` is all that the task has sent. Once that holds the whole greeting, this appends to `out` what the library is
 * to get for it. */
enum greeting_result greeting_rewrite(const struct buf *heard, struct buf *out);
