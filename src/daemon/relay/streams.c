#include "daemon/relay/streams.h"

#include <assert.h>
#include <poll.h>
#include <sys/queue.h>
#include <unistd.h>

#include "lib/base/dates.h"
#include "lib/base/log.h"
#include "lib/base/map.h"
#include "lib/base/text.h"
#include "lib/net/carry.h"
#include "lib/wire/conn_limits.h"

enum { DEFAULT_PATIENCE_S = 10, MAX_BACKLOG = 128 << 20, LITTLE_UNSENT = 1 << 20 };
#define TOO_MUCH_BACKLOG                                                                                               \
    "this machine has over 128 MiB of requests that the controller has not read, which is the limit"

/* What one user has piled up. Nothing says when bytes have left, so both counts can only be too high. It outlives the
 * user's streams, or connecting afresh would clear it. */
struct backlog {
    LIST_HEAD(, stream) streams;
    size_t unread; /* bytes of answers */
    size_t unsent; /* bytes of requests, in the uplink */
};

struct stream {
    struct streams *streams;
    struct link *link;
    uint32_t number;
    uid_t uid;
    struct backlog *backlog;
    LIST_ENTRY(stream) of_user;
    bool has_answer; /* or a part of one */
};

/* A caller that waits for a controller to be found. */
struct waiter {
    int fd;
    struct ucred caller;
    int64_t until_ms;
};

struct streams {
    uv_loop_t *loop;
    const struct uplink *uplink;
    struct users *users;
    struct map by_number; /* empty while there is no link */
    uint32_t last_number;
    struct map backlogs; /* by uid */
    VEC(struct waiter) waiters;
};

static struct link *link_to_controller(const struct streams *streams)
{
    struct link *link = uplink_link(streams->uplink);
    assert(link);
    return link;
}

static struct stream *stream_find(const struct streams *streams, uint32_t number)
{
    return map_get(&streams->by_number, &number, sizeof(number));
}

static void stream_free(void *context)
{
    struct stream *stream = context;
    LIST_REMOVE(stream, of_user);
    users_release(stream->streams->users, stream->uid);
    link_close(stream->link);
    free(stream);
}

static void stream_remove(struct stream *stream)
{
    map_take(&stream->streams->by_number, &stream->number, sizeof(stream->number));
    stream_free(stream);
}

static void on_lost(void *owner)
{
    struct stream *stream = owner;
    carry_close(link_to_controller(stream->streams), stream->number);
    stream_remove(stream);
}

/* The cause could be taken for the rest of an answer, so only a caller that has had none is told. */
static void cut_off(struct stream *stream, const char *cause)
{
    log_refusal("cut off user %u: %s", stream->uid, cause);
    if (!stream->has_answer) {
        SCOPED(buf, frame);
        frame_put_away(&frame, cause);
        link_send_frames(stream->link, &frame);
    }
    on_lost(stream);
}

/* A user who has sent little is not to blame for a backlog, and may go past it. */
static void on_bytes(void *owner, ProtobufCBinaryData bytes)
{
    struct stream *stream = owner;
    struct link *link = link_to_controller(stream->streams);
    size_t everyones = channel_backlog(link_channel(link));
    stream->backlog->unsent = MIN(stream->backlog->unsent, everyones) + bytes.len;
    if (everyones > MAX_BACKLOG && stream->backlog->unsent > LITTLE_UNSENT)
        cut_off(stream, TOO_MUCH_BACKLOG);
    else
        carry_bytes(link, stream->number, bytes);
}

static struct backlog *backlog_of(struct streams *streams, uid_t uid)
{
    struct backlog *backlog = map_get(&streams->backlogs, &uid, sizeof(uid));
    if (!backlog) {
        backlog = xcalloc(1, sizeof(*backlog));
        LIST_INIT(&backlog->streams);
        map_put(&streams->backlogs, &uid, sizeof(uid), backlog);
    }
    return backlog;
}

static void drop_waiter(struct streams *streams, const struct waiter *waiter)
{
    close(waiter->fd);
    users_release(streams->users, waiter->caller.uid);
}

static void open_stream(struct streams *streams, const struct waiter *waiter)
{
    static const struct link_handlers handlers = {.lost = on_lost, .bytes = on_bytes};
    /* A command that was interrupted while it waited has left its request behind, which must not be made after all. */
    if (poll(&(struct pollfd){.fd = waiter->fd, .events = POLLRDHUP}, 1, 0) != 0) {
        drop_waiter(streams, waiter);
        return;
    }
    do
        streams->last_number++;
    while (stream_find(streams, streams->last_number));
    struct stream *stream = xcalloc(1, sizeof(*stream));
    *stream = (struct stream){
        .streams = streams,
        .link = link_new(streams->loop, waiter->fd, &handlers, stream),
        .number = streams->last_number,
        .uid = waiter->caller.uid,
        .backlog = backlog_of(streams, waiter->caller.uid),
    };
    LIST_INSERT_HEAD(&stream->backlog->streams, stream, of_user);
    map_put(&streams->by_number, &stream->number, sizeof(stream->number), stream);

    Caller caller = CALLER__INIT;
    caller.identity_case = CALLER__IDENTITY_UID;
    caller.uid = waiter->caller.uid;
    caller.gid = waiter->caller.gid;
    Carried carried = CARRIED__INIT;
    carried.stream = stream->number;
    carried.opens = &caller;
    link_send(link_to_controller(streams), MESSAGE(CARRIED, carried, &carried));
}

static void turn_away(struct streams *streams, const struct waiter *waiter)
{
    SCOPED(buf, frame);
    const struct error *trouble = uplink_trouble(streams->uplink);
    if (uplink_is_refused(streams->uplink))
        frame_put_failure(&frame, trouble);
    else
        frame_put_away(&frame, text_or(trouble->text, "no controller answers"));
    send(waiter->fd, frame.data, frame.size, MSG_NOSIGNAL);
    drop_waiter(streams, waiter);
}

/* False if the caller is to go on waiting. */
static bool settle(struct streams *streams, const struct waiter *waiter)
{
    if (uplink_link(streams->uplink))
        open_stream(streams, waiter);
    else if (uplink_is_refused(streams->uplink) || clock_steady_ms() >= waiter->until_ms)
        turn_away(streams, waiter);
    else
        return false;
    return true;
}

void streams_advance(struct streams *streams)
{
    size_t kept = 0;
    VEC_EACH (waiter, &streams->waiters)
        if (!settle(streams, waiter))
            streams->waiters.items[kept++] = *waiter;
    streams->waiters.count = kept;
}

void streams_take_caller(struct streams *streams, int fd)
{
    struct waiter waiter = {.fd = fd};
    if (!users_admit(streams->users, fd, &waiter.caller))
        return;
    int64_t patience_s = uplink_terms(streams->uplink)->patience_s;
    if (patience_s == 0)
        patience_s = DEFAULT_PATIENCE_S;
    waiter.until_ms = clock_steady_ms() + patience_s * 1000;
    if (!settle(streams, &waiter))
        VEC_PUSH(&streams->waiters, waiter);
}

/* Makes `unread` exact. Returns the stream that is furthest behind with its reading, or NULL. */
static struct stream *count_unread(struct backlog *backlog)
{
    struct stream *stream, *slowest = NULL;
    size_t most = 0;
    backlog->unread = 0;
    LIST_FOREACH (stream, &backlog->streams, of_user) {
        // NOLINTNEXTLINE(clang-analyzer-unix.Malloc): it cannot see that LIST_REMOVE has changed the list's head
        size_t unread = channel_backlog(link_channel(stream->link));
        backlog->unread += unread;
        if (unread > most) {
            most = unread;
            slowest = stream;
        }
    }
    return slowest;
}

static void limit_unread(struct backlog *backlog)
{
    while (backlog->unread > MAX_HELD_BYTES) {
        struct stream *slowest = count_unread(backlog);
        if (slowest && backlog->unread > MAX_HELD_BYTES)
            cut_off(slowest, TOO_MUCH_HELD);
    }
}

void streams_take_carried(struct streams *streams, const Carried *carried)
{
    struct stream *stream = stream_find(streams, carried->stream);
    if (!stream)
        return;
    struct backlog *backlog = stream->backlog;
    if (carried->data.len) {
        stream->has_answer = true;
        link_send_bytes(stream->link, carried->data.data, carried->data.len);
    }
    if (users_limit_applies(streams->users, stream->uid))
        backlog->unread += carried->data.len;
    if (carried->closes)
        stream_remove(stream);
    limit_unread(backlog);
}

void streams_close_all(struct streams *streams)
{
    map_clear(&streams->by_number, stream_free);
}

struct streams *streams_new(uv_loop_t *loop, const struct uplink *uplink, struct users *users)
{
    struct streams *streams = xcalloc(1, sizeof(*streams));
    *streams = (struct streams){.loop = loop, .uplink = uplink, .users = users};
    return streams;
}

void streams_free(struct streams *streams)
{
    if (!streams)
        return;
    streams_close_all(streams);
    VEC_EACH (waiter, &streams->waiters)
        drop_waiter(streams, waiter);
    VEC_FREE(&streams->waiters);
    map_clear(&streams->backlogs, free);
    free(streams);
}
