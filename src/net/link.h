/* A channel driven by a daemon's event loop. */
#pragma once

#include <uv.h>

#include "proto/channel.h"

struct link;

struct link_handlers {
    /* The message is valid only during the call. */
    void (*message)(void *owner, Message *message);
    /* The other side has gone or has sent nonsense. The link is closed after the call. */
    void (*lost)(void *owner);
};

/* Takes over the descriptor. */
struct link *link_new(uv_loop_t *loop, int fd, const struct link_handlers *handlers, void *owner);
/* No handler is called afterwards. */
void link_close(struct link *link);

/* Neither calls a handler. */
void link_send(struct link *link, const Message *message);
/* Takes the frames out of the buffer. */
void link_send_frames(struct link *link, struct buf *frames);

/* Closes every handle that is still open, and then the loop. */
void loop_close(uv_loop_t *loop);
