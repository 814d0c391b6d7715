/* This machine's callers. The kernel says who each is, and the relay tells the controller; it never reads what they
 * say. */
#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include "daemon/relay/relay.h"
#include "lib/base/dates.h"
#include "lib/base/log.h"
#include "lib/base/text.h"
#include "lib/wire/conn_limits.h"
#include "lib/wire/socket.h"

enum { DEFAULT_PATIENCE_S = 10, MAX_BACKLOG = 128 << 20, LITTLE_UNSENT = 1 << 20 };
#define TOO_MUCH_BACKLOG                                                                                               \
    "this machine has over 128 MiB of requests that the controller has not read, which is the limit"

struct stream {
    struct relay *relay;
    struct link *link;
    uint32_t number;
    struct user *user;
    size_t index;    /* among the user's */
    bool has_answer; /* or a part of one */
};

static void stream_free(void *context)
{
    struct stream *stream = context;
    struct user *user = stream->user;
    user->streams.items[user->streams.count - 1]->index = stream->index;
    VEC_SWAP_OUT(&user->streams, stream->index);
    link_close(stream->link);
    free(stream);
}

static void on_lost(void *owner)
{
    struct stream *stream = owner;
    carry_close(stream->relay->trunk->link, stream->number);
    stream_free(map_take(&stream->relay->streams, &stream->number, sizeof(stream->number)));
}

/* The cause could be taken for the rest of an answer, so only a caller that has had none is told. */
static void cut_off(struct stream *stream, const char *cause)
{
    SCOPED(buf, frame);
    log_refusal("cut off user %u: %s", stream->user->uid, cause);
    frame_put_away(&frame, cause);
    if (!stream->has_answer)
        link_send_frames(stream->link, &frame);
    on_lost(stream);
}

/* A user who has sent little is not to blame for a backlog, and may go past it. */
static void on_bytes(void *owner, ProtobufCBinaryData bytes)
{
    struct stream *stream = owner;
    struct link *trunk = stream->relay->trunk->link;
    size_t backlog = channel_backlog(link_channel(trunk));
    stream->user->unsent = MIN(stream->user->unsent, backlog) + bytes.len;
    if (backlog > MAX_BACKLOG && stream->user->unsent > LITTLE_UNSENT)
        cut_off(stream, TOO_MUCH_BACKLOG);
    else
        carry_bytes(trunk, stream->number, bytes);
}

/* A command that was interrupted while it waited has left its request behind, which must not be made after all. */
static void open_stream(struct relay *relay, struct user *user, int fd)
{
    static const struct link_handlers handlers = {.lost = on_lost, .bytes = on_bytes};
    Carried carried = CARRIED__INIT;
    Caller caller = CALLER__INIT;
    struct ucred peer;
    if (!socket_peer(fd, &peer) || poll(&(struct pollfd){fd, POLLRDHUP}, 1, 0) != 0) {
        close(fd);
        return;
    }
    struct stream *stream = xcalloc(1, sizeof(*stream));
    do
        relay->last_stream++;
    while (map_get(&relay->streams, &relay->last_stream, sizeof(relay->last_stream)));
    *stream = (struct stream){relay, link_new(&relay->loop, fd, &handlers, stream), relay->last_stream, user,
                              user->streams.count};
    VEC_PUSH(&user->streams, stream);
    map_put(&relay->streams, &stream->number, sizeof(stream->number), stream);
    caller.identity_case = CALLER__IDENTITY_UID;
    caller.uid = peer.uid;
    caller.gid = peer.gid;
    carried.stream = stream->number;
    carried.opens = &caller;
    link_send(relay->trunk->link, MESSAGE(CARRIED, carried, &carried));
}

static void turn_away(const struct relay *relay, int fd)
{
    SCOPED(buf, frame);
    if (relay->is_refused)
        frame_put_failure(&frame, &relay->trouble);
    else
        frame_put_away(&frame, text_or(relay->trouble.text, "no controller answers"));
    send(fd, frame.data, frame.size, MSG_NOSIGNAL);
    close(fd);
}

void streams_advance(struct relay *relay)
{
    size_t kept = 0;
    VEC_EACH (waiter, &relay->waiters) {
        bool stays = !relay->trunk && !relay->is_refused && clock_steady_ms() < waiter->until_ms;
        waiter->user->waiting -= !stays;
        if (stays)
            relay->waiters.items[kept++] = *waiter;
        else if (relay->trunk)
            open_stream(relay, waiter->user, waiter->fd);
        else
            turn_away(relay, waiter->fd);
    }
    relay->waiters.count = kept;
}

void streams_take_caller(struct relay *relay, struct user *user, int fd)
{
    int64_t patience_s = relay->terms->patience_s ? relay->terms->patience_s : DEFAULT_PATIENCE_S;
    user->waiting++;
    VEC_PUSH(&relay->waiters, (struct waiter){fd, user, clock_steady_ms() + patience_s * 1000});
    if (relay->trunk || relay->is_refused)
        streams_advance(relay);
}

/* Answers cannot be held back here, so the caller that is furthest behind with its reading is cut off. */
static void limit_unread(struct user *user)
{
    while (user->unread > MAX_HELD_BYTES) {
        struct stream *slowest = NULL;
        size_t most = 0;
        user->unread = 0;
        VEC_EACH (stream, &user->streams) {
            size_t backlog = channel_backlog(link_channel((*stream)->link));
            user->unread += backlog;
            slowest = backlog > most ? *stream : slowest;
            most = MAX(most, backlog);
        }
        if (!slowest || user->unread <= MAX_HELD_BYTES)
            return;
        user->unread -= most;
        cut_off(slowest, TOO_MUCH_HELD);
    }
}

void streams_take_carried(struct relay *relay, const Carried *carried)
{
    struct stream *stream = map_get(&relay->streams, &carried->stream, sizeof(carried->stream));
    if (!stream)
        return;
    struct user *user = stream->user;
    if (carried->data.len) {
        stream->has_answer = true;
        link_send_bytes(stream->link, carried->data.data, carried->data.len);
    }
    user->unread += user_is_limited(user) ? carried->data.len : 0;
    if (carried->closes)
        stream_free(map_take(&relay->streams, &carried->stream, sizeof(carried->stream)));
    limit_unread(user);
}

void streams_close_all(struct relay *relay)
{
    map_clear(&relay->streams, stream_free);
}
