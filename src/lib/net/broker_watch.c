#include "lib/net/broker_watch.h"

#include "lib/base/log.h"

struct broker_watch {
    uv_poll_t poll;
    void (*gone)(void *context);
    void *context;
};

static void on_readable(uv_poll_t *poll, UNUSED int status, UNUSED int events)
{
    struct broker_watch *watch = poll->data;
    uv_poll_stop(poll);
    log_line("stopping, because its broker has gone");
    watch->gone(watch->context);
}

struct broker_watch *broker_watch_new(uv_loop_t *loop, int line, void (*gone)(void *context), void *context)
{
    struct broker_watch *watch = xcalloc(1, sizeof(*watch));
    watch->gone = gone;
    watch->context = context;
    uv_poll_init(loop, &watch->poll, line);
    watch->poll.data = watch;
    uv_poll_start(&watch->poll, UV_READABLE, on_readable);
    return watch;
}

static void on_closed(uv_handle_t *handle)
{
    free(handle->data);
}

void broker_watch_free(struct broker_watch *watch)
{
    if (watch)
        uv_close((uv_handle_t *)&watch->poll, on_closed);
}
