#include "lib/wire/splice.h"

#include "lib/wire/fanout.h"

enum { MAX_BACKLOG = 256 << 10, LINGER_MS = 30000 };

static void pass_on(struct channel *from, struct channel *to)
{
    ProtobufCBinaryData bytes = channel_take_bytes(from);
    if (bytes.len)
        buf_add(&to->out, bytes.data, bytes.len);
    channel_flush(to);
}

static void drain(struct channel *channel)
{
    while (channel_backlog(channel) && poll(&(struct pollfd){.fd = channel->fd, .events = POLLOUT}, 1, LINGER_MS) != 0)
        channel_flush(channel);
}

void channels_splice(struct channel *one, struct channel *other)
{
    struct channel *const ends[] = {one, other};
    for (bool are_open = true;;) {
        pass_on(one, other);
        pass_on(other, one);
        if (!are_open)
            break;
        struct pollfd fds[] = {
            fan_watch_channel(one, channel_backlog(other) < MAX_BACKLOG),
            fan_watch_channel(other, channel_backlog(one) < MAX_BACKLOG),
        };
        poll(fds, COUNT(fds), -1);
        for (size_t i = 0; i < COUNT(ends); i++)
            if ((fds[i].revents & ~POLLOUT) && !channel_fill(ends[i]))
                are_open = false;
    }
    drain(one);
    drain(other);
}
