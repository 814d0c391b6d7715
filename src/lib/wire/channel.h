/* Messages over a stream socket. Each has a header of two big-endian 32-bit numbers, the protocol version and the
 * size, followed by a packed Message. */
#pragma once

#include <sys/types.h>

#include "lib/base/error.h"
#include "lib/model/record.h"
#include "lib/wire/message.pb-c.h"

/* Raised only when an older program would misunderstand; new fields and messages need no new version. */
enum { PROTOCOL_VERSION = 1, LARGEST_MESSAGE = 32 << 20 };

/* A message on the stack: MESSAGE(SUBMIT, submit, &submit). */
#define MESSAGE(kind, field, value)                                                                                    \
    (&(Message){                                                                                                       \
        .base = PROTOBUF_C_MESSAGE_INIT(&message__descriptor), .body_case = MESSAGE__BODY_##kind, .field = (value)})
#define EMPTY_MESSAGE(kind, field) MESSAGE(kind, field, &(Empty)EMPTY__INIT)
#define ORDER(kind, field, value)                                                                                      \
    (&(Order){.base = PROTOBUF_C_MESSAGE_INIT(&order__descriptor), .kind_case = ORDER__KIND_##kind, .field = (value)})

/* Appends a frame. A message over LARGEST_MESSAGE would end the connection of any peer that it reached, so it is
 * refused: this returns false, and appends a Failure (ERR_TOO_LONG) in its place, so that nobody is left waiting for
 * it. */
bool frame_put(struct buf *out, const Message *message);
/* The same for a message whose body has been packed ahead. It must need no feature. */
bool frame_put_packed(struct buf *out, Message__BodyCase kind, const struct buf *body);
void frame_put_failure(struct buf *out, const struct error *err);
/* The Failure that says that no controller has seen the request, so that it can be sent again. */
void frame_put_away(struct buf *out, const char *cause);
void failure_to_error(const Failure *failure, struct error *err);

/* What a channel goes through instead of the bare socket. The first two behave as read(2) and write(2). */
struct cipher {
    ssize_t (*read)(void *session, void *bytes, size_t capacity);
    ssize_t (*write)(void *session, const void *bytes, size_t size);
    bool (*wants_write)(void *session, bool has_backlog);
    void (*free)(void *session);
};

/* Zeroed means closed. */
struct channel {
    bool is_open;
    int fd;
    struct buf in, out;
    size_t taken, sent;
    const char *fault; /* why what arrived cannot be read; nothing more will be */
    size_t largest;    /* a lower limit on a message than the usual one; or 0 */
    const struct cipher *cipher;
    void *session;
};

/* Takes over a descriptor that does not block. */
void channel_open(struct channel *channel, int fd);
void channel_done(struct channel *channel);

/* Reads what has arrived. False once the other side has gone. */
bool channel_fill(struct channel *channel);
/* The next whole message, or NULL. */
Message *channel_take(struct channel *channel, struct arena *arena);
/* Takes all that has arrived, whole messages or not. Valid until the next fill. */
ProtobufCBinaryData channel_take_bytes(struct channel *channel);
/* Adds bytes that came some other way. */
void channel_add(struct channel *channel, const void *data, size_t size);
/* Writes what the socket will take. Output for a peer that has gone is dropped: reading finds that out. */
void channel_flush(struct channel *channel);
/* Queues a message and flushes. Does nothing on a closed channel. */
void channel_send(struct channel *channel, const Message *message);

static inline size_t channel_unread(const struct channel *channel)
{
    return channel->in.size - channel->taken;
}

/* Whether channel_take() would give a message or find a fault. */
bool channel_can_take(const struct channel *channel);

static inline size_t channel_backlog(const struct channel *channel)
{
    return channel->out.size - channel->sent;
}

/* What to poll for. */
short channel_events(const struct channel *channel);
/* Waits for the next message, writing meanwhile. NULL if the other side goes, or the time (-1 for none) runs out. */
Message *channel_receive(struct channel *channel, struct arena *arena, int timeout_ms);

static inline Attempt attempt_of(uint32_t job_id, uint32_t number)
{
    Attempt attempt = ATTEMPT__INIT;
    attempt.job_id = job_id;
    attempt.number = number;
    return attempt;
}

/* The member's name in Message, or "unknown". */
const char *message_kind_name(uint32_t kind);
