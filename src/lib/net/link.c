#include "lib/net/link.h"

#include <poll.h>

struct link {
    uv_poll_t poll;
    struct channel channel;
    const struct link_handlers *handlers;
    void *owner;
    int events;
    bool closing;
};

static void on_ready(uv_poll_t *poll, int status, int events);

static void watch(struct link *link)
{
    int events = UV_READABLE;
    if (channel_events(&link->channel) & POLLOUT)
        events |= UV_WRITABLE;
    if (link->closing || events == link->events)
        return;
    link->events = events;
    uv_poll_start(&link->poll, events, on_ready);
}

static void deliver(struct link *link)
{
    if (link->handlers->bytes && !link->closing && channel_unread(&link->channel))
        link->handlers->bytes(link->owner, channel_take_bytes(&link->channel));
    while (!link->closing && !link->handlers->bytes) {
        SCOPED(arena, arena);
        Message *message = channel_take(&link->channel, &arena);
        if (!message)
            return;
        link->handlers->message(link->owner, message);
    }
}

void link_catch_up(struct link *link)
{
    size_t before;
    do {
        deliver(link);
        before = channel_unread(&link->channel);
        channel_fill(&link->channel);
    } while (!link->closing && channel_unread(&link->channel) != before);
}

static void on_ready(uv_poll_t *poll, int status, int events)
{
    struct link *link = poll->data;
    channel_flush(&link->channel);
    bool alive = status == 0;
    /* A handshake that was waiting to write goes on by reading. */
    if (alive && (events & UV_READABLE || link->channel.cipher))
        alive = channel_fill(&link->channel);
    if (alive)
        deliver(link);
    else /* libuv reports a reset as an error, though what was sent before it can still be read */
        link_catch_up(link);
    if (link->closing || (alive && !link->channel.fault)) {
        watch(link);
        return;
    }
    if (link->channel.fault) {
        struct error err;
        error_set(&err, "%s", link->channel.fault);
        frame_put_failure(&link->channel.out, &err);
        channel_flush(&link->channel);
    }
    link->handlers->lost(link->owner);
    link_close(link);
}

struct link *link_new(uv_loop_t *loop, int fd, const struct link_handlers *handlers, void *owner)
{
    struct link *link = xcalloc(1, sizeof(*link));
    link->handlers = handlers;
    link->owner = owner;
    channel_open(&link->channel, fd);
    uv_poll_init(loop, &link->poll, fd);
    link->poll.data = link;
    watch(link);
    return link;
}

struct channel *link_channel(struct link *link)
{
    return &link->channel;
}

static void on_closed(uv_handle_t *handle)
{
    struct link *link = handle->data;
    channel_done(&link->channel);
    free(link);
}

void link_close(struct link *link)
{
    if (link && !link->closing) {
        link->closing = true;
        uv_close((uv_handle_t *)&link->poll, on_closed);
    }
}

void link_send(struct link *link, const Message *message)
{
    channel_send(&link->channel, message);
    watch(link);
}

void link_send_bytes(struct link *link, const void *data, size_t size)
{
    buf_add(&link->channel.out, data, size);
    channel_flush(&link->channel);
    watch(link);
}

void link_send_frames(struct link *link, struct buf *frames)
{
    if (link->channel.out.data) {
        buf_add(&link->channel.out, frames->data, frames->size);
        buf_done(frames);
    } else {
        link->channel.out = *frames;
        *frames = (struct buf){0};
    }
    channel_flush(&link->channel);
    watch(link);
}

void handle_free(uv_handle_t *handle)
{
    free(handle);
}

uv_timer_t *timer_new(uv_loop_t *loop, void *context)
{
    uv_timer_t *timer = xcalloc(1, sizeof(*timer));
    uv_timer_init(loop, timer);
    timer->data = context;
    return timer;
}

void timer_free(uv_timer_t *timer)
{
    uv_close((uv_handle_t *)timer, handle_free);
}

static void close_handle(uv_handle_t *handle, UNUSED void *context)
{
    if (!uv_is_closing(handle))
        uv_close(handle, NULL);
}

void loop_close(uv_loop_t *loop)
{
    uv_walk(loop, close_handle, NULL);
    uv_run(loop, UV_RUN_DEFAULT);
    uv_loop_close(loop);
}
