/* A listening socket on a daemon's event loop. When the daemon has no descriptor left, it turns callers away, so that
 * the loop does not spin on them. */
#pragma once

#include <uv.h>

struct listener;

/* It is given the new connection, which does not block. It must not close the listener. */
typedef void listener_handler(void *context, int fd);

/* Takes over the socket. At most `batch` callers are taken each time round the loop. */
struct listener *listener_new(uv_loop_t *loop, int fd, unsigned batch, listener_handler *take, void *context);
/* The socket is closed at once. Does nothing for NULL. */
void listener_close(struct listener *listener);
int listener_fd(const struct listener *listener);
