/* A channel driven by a daemon's event loop. */
#pragma once

#include <uv.h>

#include "lib/wire/channel.h"

struct link;

struct link_handlers {
    /* The message is valid only during the call. */
    void (*message)(void *owner, Message *message);
    /* The other side has gone or has sent nonsense. The link is closed after the call. */
    void (*lost)(void *owner);
    /* If this is set, what arrives is not read as messages. */
    void (*bytes)(void *owner, ProtobufCBinaryData bytes);
};

/* Takes over the descriptor. */
struct link *link_new(uv_loop_t *loop, int fd, const struct link_handlers *handlers, void *owner);
/* For setting up TLS, before anything is sent, and for asking about it. */
struct channel *link_channel(struct link *link);
/* Delivers all that has arrived, without waiting for the loop. Not for use in the link's own handlers. */
void link_catch_up(struct link *link);
/* No handler is called afterwards. */
void link_close(struct link *link);

/* None of these calls a handler. */
void link_send(struct link *link, const Message *message);
void link_send_bytes(struct link *link, const void *data, size_t size);
/* Takes the frames out of the buffer. */
void link_send_frames(struct link *link, struct buf *frames);

/* A timer on the heap, so that its owner can be freed before the loop has closed it. Its `data` is the context. */
uv_timer_t *timer_new(uv_loop_t *loop, void *context);
void timer_free(uv_timer_t *timer);

/* For uv_close(), of a handle that is on the heap by itself. */
void handle_free(uv_handle_t *handle);
/* Closes every handle that is still open, and then the loop. */
void loop_close(uv_loop_t *loop);
