#include "daemon/relay/pump.h"

#include <sys/socket.h>

#include "daemon/relay/revoked.h"
#include "lib/base/dates.h"
#include "lib/net/tcp.h"
#include "lib/net/tls.h"

enum { MAX_BACKLOG = 256 << 10, LOOK_EVERY_MS = 1000, LINGER_MS = 30000 };

struct pump {
    struct channel *far;
    const struct pump_limits *limits;
    int64_t looked_ms; /* when the revoked keys were last read */
};

static struct pump pump_begin(struct channel *far, const struct pump_limits *limits)
{
    if (limits->silence_s)
        tcp_keep_asking(far->fd, limits->silence_s);
    return (struct pump){.far = far, .limits = limits};
}

static bool is_revoked(struct pump *pump)
{
    int64_t now_ms = clock_steady_ms();
    if (!pump->far->cipher || now_ms - pump->looked_ms < LOOK_EVERY_MS)
        return false;
    pump->looked_ms = now_ms;
    struct key32 key;
    return tls_peer_key(pump->far, &key) && revoked_has(pump->limits->revoked, &key);
}

/* False if the other machine has fallen silent, or has been shut out. */
static bool await_any(struct pump *pump, struct pollfd *fds, size_t count)
{
    uint32_t silence_s = pump->limits->silence_s;
    int timeout_ms = -1;
    if (silence_s)
        timeout_ms = (int)MAX(LOOK_EVERY_MS, MIN(silence_s / 8, INT16_MAX) * 1000);
    if (poll(fds, count, timeout_ms) == 0 && tcp_is_silent(pump->far->fd, silence_s))
        return false;
    return !is_revoked(pump);
}

/* False once the other side has gone. */
static bool serve(struct channel *channel, short events)
{
    if (events)
        channel_flush(channel);
    if (events & ~POLLOUT)
        return channel_fill(channel);
    return true;
}

/* To close with something unread would reset the connection, and could destroy what is still on its way. So what
 * arrives is read and dropped. */
static void finish(struct pump *pump)
{
    struct channel *far = pump->far;
    channel_flush(far);
    while (channel_backlog(far)) {
        struct pollfd watch = fan_watch_channel(far, true);
        if (!await_any(pump, &watch, 1) || !serve(far, watch.revents))
            return;
        channel_take_bytes(far);
    }
    shutdown(far->fd, SHUT_WR);
    while (poll(&(struct pollfd){.fd = far->fd, .events = POLLIN}, 1, LINGER_MS) > 0 && channel_fill(far))
        channel_take_bytes(far);
}

void pump_finish(struct channel *channel, const struct pump_limits *limits)
{
    finish(&(struct pump){.far = channel, .limits = limits});
}

static void pass_on(struct channel *from, struct channel *to)
{
    ProtobufCBinaryData bytes = channel_take_bytes(from);
    if (!bytes.len)
        return;
    buf_add(&to->out, bytes.data, bytes.len);
    channel_flush(to);
}

static void drain(struct channel *near)
{
    while (channel_backlog(near)) {
        poll(&(struct pollfd){.fd = near->fd, .events = POLLOUT}, 1, -1);
        channel_flush(near);
    }
}

void pump_bytes(struct channel *near, struct channel *far, const struct pump_limits *limits)
{
    struct pump pump = pump_begin(far, limits);
    bool near_is_open = true, far_is_open = true;
    for (;;) {
        pass_on(near, far);
        pass_on(far, near);
        if (!near_is_open || !far_is_open)
            break;
        struct pollfd fds[] = {
            fan_watch_channel(near, channel_backlog(far) < MAX_BACKLOG),
            fan_watch_channel(far, channel_backlog(near) < MAX_BACKLOG),
        };
        far_is_open = await_any(&pump, fds, COUNT(fds)) && serve(far, fds[1].revents);
        if (far_is_open)
            near_is_open = serve(near, fds[0].revents);
    }
    if (far_is_open)
        finish(&pump);
    else
        drain(near);
}

static void pass_up(void *far, size_t node, Message *message)
{
    Message *parted = EMPTY_MESSAGE(PARTED, parted);
    if (!message)
        message = parted;
    message->origin = (uint32_t)node;
    channel_send(far, message);
}

/* A message is packed again with the fields that this release does not know, and its needs are for the supervisors to
 * judge. False if the other machine has sent nonsense. */
static bool pass_down(struct channel *far, struct fan *fan)
{
    SCOPED(arena, arena);
    const Message *message;
    while ((message = channel_take(far, &arena)))
        fan_send(fan, message);
    return !far->fault;
}

void pump_fan(struct fan *fan, struct channel *far, const struct pump_limits *limits)
{
    struct pump pump = pump_begin(far, limits);
    size_t count = fan->branches.count;
    struct pollfd *fds = xcalloc(count + 1, sizeof(*fds));
    bool far_is_open = true;
    while (pass_down(far, fan) && far_is_open && fan->open) {
        fan_watch(fan, channel_backlog(far) < MAX_BACKLOG, fds);
        fds[count] = fan_watch_channel(far, fan_backlog(fan) < MAX_BACKLOG);
        far_is_open = await_any(&pump, fds, count + 1) && serve(far, fds[count].revents);
        fan_serve(fan, fds, pass_up, far);
    }
    free(fds);
    if (far_is_open)
        finish(&pump);
}
