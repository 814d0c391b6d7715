#include "lib/wire/channel.h"

#include <arpa/inet.h>
#include <assert.h>
#include <errno.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <unistd.h>

#include "lib/wire/features.h"

enum { READ_SIZE = 65536, MIB = 1 << 20 };

/* Release 0.1.0 would ignore Message.needs and obey the rest. This bit in the version makes it refuse the frame. */
enum { VERSION_HAS_NEEDS = 1 << 16 };

struct header {
    uint32_t version, size;
};

static void add_frame(struct buf *out, const Message *message, size_t size)
{
    uint32_t version = PROTOCOL_VERSION | (message->n_needs ? VERSION_HAS_NEEDS : 0);
    struct header header = {.version = htonl(version), .size = htonl((uint32_t)size)};
    char *frame = buf_reserve(out, sizeof(header) + size);
    memcpy(frame, &header, sizeof(header));
    protobuf_c_message_pack(&message->base, (uint8_t *)frame + sizeof(header));
    buf_resize(out, out->size + sizeof(header) + size);
}

void frame_put_failure(struct buf *out, const struct error *err)
{
    Failure failure = FAILURE__INIT;
    failure.text = (char *)err->text;
    failure.hint = (char *)err->hint;
    failure.lead = (char *)err->lead;
    failure.code = err->code;
    const Message *message = MESSAGE(FAILURE, failure, &failure);
    add_frame(out, message, protobuf_c_message_get_packed_size(&message->base));
}

/* If it is too large, a failure takes its place. */
static bool check_size(struct buf *out, size_t size)
{
    if (size <= LARGEST_MESSAGE)
        return true;
    struct error err;
    error_set(&err, "A message of %zu MiB is over the limit of %d MiB, and was not sent", (size_t)divide_up(size, MIB),
              LARGEST_MESSAGE / MIB);
    err.code = ERR_TOO_LONG;
    frame_put_failure(out, &err);
    return false;
}

bool frame_put(struct buf *out, const Message *message)
{
    Message sent = *message;
    SCOPED(words, needed);
    if (!message->n_needs) {
        features_list_needed(message, &needed);
        RECORD_BORROW(&sent, needs, &needed);
    }
    size_t size = protobuf_c_message_get_packed_size(&sent.base);
    if (!check_size(out, size))
        return false;
    add_frame(out, &sent, size);
    return true;
}

static void add_varint(struct buf *out, uint64_t number)
{
    for (; number >= 0x80; number >>= 7)
        buf_fill(out, (char)(number | 0x80), 1);
    buf_fill(out, (char)number, 1);
}

bool frame_put_packed(struct buf *out, Message__BodyCase kind, const struct buf *body)
{
    SCOPED(buf, key);
    add_varint(&key, (uint64_t)kind << 3 | PROTOBUF_C_WIRE_TYPE_LENGTH_PREFIXED);
    add_varint(&key, body->size);
    if (!check_size(out, key.size + body->size))
        return false;
    struct header header = {.version = htonl(PROTOCOL_VERSION), .size = htonl((uint32_t)(key.size + body->size))};
    buf_add(out, &header, sizeof(header));
    buf_add(out, key.data, key.size);
    buf_add(out, body->data, body->size);
    return true;
}

void frame_put_away(struct buf *out, const char *cause)
{
    Failure failure = FAILURE__INIT;
    failure.code = ERR_NO_CONTACT;
    failure.text = (char *)error_code_words(ERR_NO_CONTACT);
    failure.hint = (char *)cause;
    failure.away = true;
    frame_put(out, MESSAGE(FAILURE, failure, &failure));
}

void failure_to_error(const Failure *failure, struct error *err)
{
    error_set(err, "%s", failure->text);
    error_hint(err, "%s", failure->hint);
    error_lead(err, "%s", failure->lead);
    err->code = error_code_from_wire(failure->code);
}

void channel_open(struct channel *channel, int fd)
{
    channel_done(channel);
    channel->is_open = true;
    channel->fd = fd;
}

void channel_done(struct channel *channel)
{
    if (channel->cipher)
        channel->cipher->free(channel->session);
    if (channel->is_open)
        close(channel->fd);
    buf_done(&channel->in);
    buf_done(&channel->out);
    *channel = (struct channel){0};
}

void channel_add(struct channel *channel, const void *data, size_t size)
{
    if (channel->taken && channel->taken >= channel_unread(channel)) {
        buf_drop_front(&channel->in, channel->taken);
        channel->taken = 0;
    }
    buf_add(&channel->in, data, size);
}

/* Returns as read() does. */
static ssize_t fill_through(struct channel *channel, char *bytes, size_t room)
{
    ssize_t size =
        channel->cipher ? channel->cipher->read(channel->session, bytes, room) : read(channel->fd, bytes, room);
    if (size > 0)
        channel_add(channel, bytes, (size_t)size);
    return size;
}

__attribute__((noinline)) static ssize_t fill_much(struct channel *channel)
{
    char bytes[READ_SIZE];
    return fill_through(channel, bytes, sizeof(bytes));
}

/* Each page of a frame on the stack is touched, and in a new process that is a fault. Most messages are small. */
static ssize_t fill_little_first(struct channel *channel)
{
    char bytes[4096];
    int waiting = 0;
    ssize_t size = fill_through(channel, bytes, sizeof(bytes));
    if (size == sizeof(bytes) && ioctl(channel->fd, FIONREAD, &waiting) == 0 && waiting)
        fill_much(channel);
    return size;
}

bool channel_fill(struct channel *channel)
{
    if (!channel->is_open || channel->fault)
        return false;
    ssize_t size = channel->cipher ? fill_much(channel) : fill_little_first(channel);
    return size > 0 || (size < 0 && (errno == EAGAIN || errno == EINTR));
}

ProtobufCBinaryData channel_take_bytes(struct channel *channel)
{
    ProtobufCBinaryData bytes = {channel_unread(channel), (uint8_t *)buf_text(&channel->in) + channel->taken};
    channel->taken = channel->in.size;
    return bytes;
}

static const char *header_fault(const struct channel *channel, struct header header)
{
    if ((header.version & ~(uint32_t)VERSION_HAS_NEEDS) != PROTOCOL_VERSION)
        return "the two programs speak different versions of Berth's protocol; run both from one release";
    if (header.size > LARGEST_MESSAGE)
        return "the message is over the limit of 32 MiB";
    if (channel->largest && header.size > channel->largest)
        return "the message is too large for a stranger's";
    return NULL;
}

static struct header next_header(const struct channel *channel)
{
    struct header header;
    memcpy(&header, channel->in.data + channel->taken, sizeof(header));
    return (struct header){.version = ntohl(header.version), .size = ntohl(header.size)};
}

bool channel_can_take(const struct channel *channel)
{
    if (channel->fault || channel_unread(channel) < sizeof(struct header))
        return false;
    struct header header = next_header(channel);
    return header_fault(channel, header) || channel_unread(channel) - sizeof(header) >= header.size;
}

Message *channel_take(struct channel *channel, struct arena *arena)
{
    if (!channel_can_take(channel))
        return NULL;
    struct header header = next_header(channel);
    channel->fault = header_fault(channel, header);
    if (channel->fault)
        return NULL;
    Message *message =
        record_unpack(&message__descriptor, arena, channel->in.data + channel->taken + sizeof(header), header.size);
    channel->taken += sizeof(header) + header.size;
    if (!message)
        channel->fault = "the message is damaged";
    return message;
}

void channel_flush(struct channel *channel)
{
    while (channel_backlog(channel)) {
        const char *bytes = channel->out.data + channel->sent;
        ssize_t size = channel->cipher ? channel->cipher->write(channel->session, bytes, channel_backlog(channel))
                                       : send(channel->fd, bytes, channel_backlog(channel), MSG_NOSIGNAL);
        if (size < 0 && errno != EAGAIN && errno != EINTR)
            break;
        if (size >= 0) {
            channel->sent += (size_t)size;
            continue;
        }
        if (channel->sent > channel->out.size / 2) {
            buf_drop_front(&channel->out, channel->sent);
            channel->sent = 0;
        }
        return;
    }
    buf_done(&channel->out);
    channel->sent = 0;
}

void channel_send(struct channel *channel, const Message *message)
{
    if (!channel->is_open)
        return;
    frame_put(&channel->out, message);
    channel_flush(channel);
}

short channel_events(const struct channel *channel)
{
    bool writes = channel_backlog(channel);
    if (channel->cipher)
        writes = channel->cipher->wants_write(channel->session, writes);
    return (short)(POLLIN | (writes ? POLLOUT : 0));
}

Message *channel_receive(struct channel *channel, struct arena *arena, int timeout_ms)
{
    for (;;) {
        Message *message = channel_take(channel, arena);
        if (message || channel->fault || !channel->is_open)
            return message;
        struct pollfd watch = {.fd = channel->fd, .events = channel_events(channel)};
        if (poll(&watch, 1, timeout_ms) == 0) {
            errno = ETIMEDOUT;
            return NULL;
        }
        channel_flush(channel);
        if ((watch.revents & ~POLLOUT || channel->cipher) && !channel_fill(channel)) {
            errno = ECONNRESET;
            return NULL;
        }
    }
}

const char *message_kind_name(uint32_t kind)
{
    const ProtobufCFieldDescriptor *field = protobuf_c_message_descriptor_get_field(&message__descriptor, kind);
    return field ? field->name : "unknown";
}
