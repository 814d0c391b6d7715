/* Noticing that a daemon's broker has died. The daemon cannot start another, having given up root, so it must stop and
 * be started afresh. */
#pragma once

#include <uv.h>

struct broker_watch;

/* Borrows the line. `gone` is called once, after that has been logged. */
struct broker_watch *broker_watch_new(uv_loop_t *loop, int line, void (*gone)(void *context), void *context);
/* Does nothing for NULL. */
void broker_watch_free(struct broker_watch *watch);
