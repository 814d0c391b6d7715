/* Appending to JobCompLoc. A helper process does it, since the file may be on a file system that hangs. Lines go in the
 * order in which they came. Past 16 MiB of them waiting, more are left out, and that is logged. */
#pragma once

#include "lib/net/helpers.h"

struct completion_log;

/* It borrows the pool, which must have one reused helper. */
struct completion_log *completion_log_new(uv_loop_t *loop, struct helpers *writer);
/* Runs the loop until what is waiting has been written, or given up. */
void completion_log_free(struct completion_log *log);

/* Takes the lines out of the buffer. */
void completion_log_add(struct completion_log *log, const char *path, struct buf *lines);
