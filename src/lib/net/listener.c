#include "lib/net/listener.h"

#include <errno.h>
#include <fcntl.h>

#include "lib/wire/socket.h"

struct listener {
    uv_poll_t poll;
    int fd;
    int spare_fd; /* given up for a moment to turn a caller away */
    unsigned batch;
    listener_handler *take;
    void *context;
};

static int open_spare(void)
{
    return open("/dev/null", O_RDONLY | O_CLOEXEC);
}

static void turn_one_away(struct listener *listener)
{
    fd_close(&listener->spare_fd);
    int fd = socket_accept(listener->fd);
    fd_close(&fd);
    listener->spare_fd = open_spare();
}

static void on_incoming(uv_poll_t *poll, UNUSED int status, UNUSED int events)
{
    struct listener *listener = poll->data;
    for (unsigned taken = 0; taken < listener->batch; taken++) {
        int fd = socket_accept(listener->fd);
        if (fd < 0) {
            if (errno == EMFILE || errno == ENFILE)
                turn_one_away(listener);
            return;
        }
        listener->take(listener->context, fd);
    }
}

struct listener *listener_new(uv_loop_t *loop, int fd, unsigned batch, listener_handler *take, void *context)
{
    struct listener *listener = xcalloc(1, sizeof(*listener));
    *listener = (struct listener){.fd = fd, .spare_fd = open_spare(), .batch = batch, .take = take, .context = context};
    uv_poll_init(loop, &listener->poll, fd);
    listener->poll.data = listener;
    uv_poll_start(&listener->poll, UV_READABLE, on_incoming);
    return listener;
}

static void on_closed(uv_handle_t *handle)
{
    free(handle->data);
}

void listener_close(struct listener *listener)
{
    if (!listener)
        return;
    uv_close((uv_handle_t *)&listener->poll, on_closed);
    fd_close(&listener->fd);
    fd_close(&listener->spare_fd);
}

int listener_fd(const struct listener *listener)
{
    return listener->fd;
}
