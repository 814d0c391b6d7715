#include "lib/wire/channel.h"

#include <arpa/inet.h>
#include <errno.h>
#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

enum { READ_SIZE = 65536 };

struct header {
    uint32_t version, size;
};

void frame_put(struct buf *out, const Message *message)
{
    size_t start = out->size;
    buf_fill(out, 0, sizeof(struct header));
    record_pack(out, message);
    struct header header = {htonl(PROTOCOL_VERSION), htonl((uint32_t)(out->size - start - sizeof(header)))};
    memcpy(out->data + start, &header, sizeof(header));
}

void frame_put_packed(struct buf *out, Message__BodyCase kind, const struct buf *body)
{
    /* protobuf-c writes out an "unknown" field as it is given, which must include the length as a varint. */
    SCOPED(buf, field);
    size_t size = body->size;
    for (; size >= 0x80; size >>= 7)
        buf_fill(&field, (char)(size | 0x80), 1);
    buf_fill(&field, (char)size, 1);
    buf_add(&field, body->data, body->size);

    Message message = MESSAGE__INIT;
    message.base.n_unknown_fields = 1;
    message.base.unknown_fields =
        &(ProtobufCMessageUnknownField){kind, PROTOBUF_C_WIRE_TYPE_LENGTH_PREFIXED, field.size, (uint8_t *)field.data};
    frame_put(out, &message);
}

void frame_put_failure(struct buf *out, const struct error *err)
{
    Failure failure = FAILURE__INIT;
    failure.text = (char *)err->text;
    failure.hint = (char *)err->hint;
    failure.lead = (char *)err->lead;
    failure.code = err->code;
    frame_put(out, MESSAGE(FAILURE, failure, &failure));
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

bool channel_fill(struct channel *channel)
{
    char bytes[READ_SIZE];
    if (!channel->is_open || channel->fault)
        return false;
    ssize_t size = channel->cipher ? channel->cipher->read(channel->session, bytes, sizeof(bytes))
                                   : read(channel->fd, bytes, sizeof(bytes));
    if (size > 0)
        channel_add(channel, bytes, (size_t)size);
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
    if (header.version != PROTOCOL_VERSION)
        return "the two programs speak different versions of Berth's protocol; run both from one release";
    if (header.size > LARGEST_MESSAGE)
        return "the message is over the limit of 32 MiB";
    return channel->largest && header.size > channel->largest ? "the message is too large for a stranger's" : NULL;
}

static struct header next_header(const struct channel *channel)
{
    struct header header;
    memcpy(&header, channel->in.data + channel->taken, sizeof(header));
    return (struct header){ntohl(header.version), ntohl(header.size)};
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
    if ((channel->fault = header_fault(channel, header)))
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
    writes = channel->cipher ? channel->cipher->wants_write(channel->session, writes) : writes;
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
