/* What a tunnel does once it is open. It reads from one side only while the other keeps up, so nothing piles up. */
#include <sys/socket.h>

#include "daemon/relay/relay.h"
#include "lib/base/dates.h"
#include "lib/net/tcp.h"
#include "lib/wire/fanout.h"

enum { MAX_BACKLOG = 256 << 10, LOOK_EVERY_MS = 1000, LINGER_MS = 30000 };

static struct pollfd watch_for(const struct channel *channel, bool reads)
{
    short events = (short)(channel_events(channel) & (reads ? ~0 : ~POLLIN));
    return (struct pollfd){events ? channel->fd : -1, events};
}

/* False if the other machine has fallen silent, or has been shut out. */
static bool await_any(struct pollfd *fds, size_t count, const struct channel *far, struct guard *guard)
{
    uint32_t silence_s = guard->silence_s;
    int timeout_ms = silence_s ? (int)MAX(LOOK_EVERY_MS, MIN(silence_s / 8, INT16_MAX) * 1000) : -1;
    if (poll(fds, count, timeout_ms) == 0 && tcp_is_silent(far->fd, silence_s))
        return false;
    if (clock_steady_ms() - guard->looked_ms < LOOK_EVERY_MS)
        return true;
    guard->looked_ms = clock_steady_ms();
    return !revoked_has_peer(guard->state, far);
}

static bool serve(struct channel *channel, short events)
{
    if (events)
        channel_flush(channel);
    return !(events & ~POLLOUT) || channel_fill(channel);
}

/* To close with something unread would reset the connection, and could destroy what is still on its way. */
void pump_finish(struct channel *far, struct guard *guard)
{
    bool open = true;
    for (channel_flush(far); open && channel_backlog(far); channel_take_bytes(far)) {
        struct pollfd watch = watch_for(far, true);
        open = await_any(&watch, 1, far, guard) && serve(far, watch.revents);
    }
    shutdown(far->fd, SHUT_WR);
    for (struct pollfd watch = {far->fd, POLLIN}; open && poll(&watch, 1, LINGER_MS) > 0; channel_take_bytes(far))
        open = channel_fill(far);
}

static void pass_on(struct channel *from, struct channel *to)
{
    ProtobufCBinaryData bytes = channel_take_bytes(from);
    if (!bytes.len)
        return;
    buf_add(&to->out, bytes.data, bytes.len);
    channel_flush(to);
}

void pump_bytes(struct channel *near, struct channel *far, struct guard *guard)
{
    bool near_open = true, far_open = true;
    if (guard->silence_s)
        tcp_keep_asking(far->fd, guard->silence_s);
    for (pass_on(near, far), pass_on(far, near); near_open && far_open; pass_on(near, far), pass_on(far, near)) {
        struct pollfd fds[] = {watch_for(near, channel_backlog(far) < MAX_BACKLOG),
                               watch_for(far, channel_backlog(near) < MAX_BACKLOG)};
        far_open = await_any(fds, COUNT(fds), far, guard) && serve(far, fds[1].revents);
        near_open = !far_open || serve(near, fds[0].revents);
    }
    if (far_open)
        pump_finish(far, guard);
    for (; near_open && channel_backlog(near); channel_flush(near))
        poll(&(struct pollfd){near->fd, POLLOUT}, 1, -1);
}

static void pass_up(void *far, size_t node, Message *message)
{
    Message *parted = EMPTY_MESSAGE(PARTED, parted);
    message = message ? message : parted;
    message->origin = (uint32_t)node;
    channel_send(far, message);
}

static bool pass_down(struct channel *far, struct fan *fan)
{
    SCOPED(arena, arena);
    for (const Message *message; (message = channel_take(far, &arena));)
        fan_send(fan, message);
    return !far->fault;
}

void pump_fan(const Dial *dial, struct channel *far, struct guard *guard)
{
    SCOPED(fan, fan);
    fan_open(&fan, guard->state, dial);
    size_t count = fan.branches.count;
    struct pollfd *fds = xcalloc(count + 1, sizeof(*fds));
    bool far_open = true;
    if (guard->silence_s)
        tcp_keep_asking(far->fd, guard->silence_s);
    while (pass_down(far, &fan) && far_open && fan.open) {
        fan_watch(&fan, channel_backlog(far) < MAX_BACKLOG, fds);
        fds[count] = watch_for(far, fan_backlog(&fan) < MAX_BACKLOG);
        far_open = await_any(fds, count + 1, far, guard) && serve(far, fds[count].revents);
        fan_serve(&fan, fds, pass_up, far);
    }
    free(fds);
    if (far_open)
        pump_finish(far, guard);
}
