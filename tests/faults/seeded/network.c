/* Connections. Each keeps its own order, as a stream does, but one may overtake another, even the one that it replaced.
 */
#include "world.h"

struct packet {
    struct end *to;
    struct channel frames; /* none for the end of the stream */
};

struct end *line_open(struct end near, struct end far)
{
    struct end *ends = xcalloc(2, sizeof(*ends));
    ends[0] = near;
    ends[1] = far;
    ends[0].other = &ends[1];
    ends[1].other = &ends[0];
    ends[1].cut_until = near.cut_until;
    return ends;
}

static void lose(void *subject)
{
    struct end *end = subject;
    if (end->is_closed)
        return;
    end->is_closed = true;
    end->lost(end->owner);
}

static void add_to_digest(const struct buf *bytes)
{
    uint64_t digest = world.tally.digest ^ (uint64_t)world.now;
    for (size_t i = 0; i < bytes->size; i++)
        digest = (digest ^ (uint8_t)bytes->data[i]) * 1099511628211U;
    world.tally.digest = digest;
}

/* The protocol says that these may come twice. */
static bool may_repeat(const Message *message)
{
    return message->body_case == MESSAGE__BODY_REPORT || message->body_case == MESSAGE__BODY_ORDER;
}

static void deliver(struct end *to, Message *message, const char *remark)
{
    const Order *order = message->body_case == MESSAGE__BODY_ORDER ? message->order : NULL;
    const Report *report = message->body_case == MESSAGE__BODY_REPORT ? message->report : NULL;
    if (order && to->cut_until)
        note("  order for %u.%u: %s%s", order->attempt->job_id, order->attempt->number,
             protobuf_c_message_descriptor_get_field(&order__descriptor, order->kind_case)->name, remark);
    if (report && to->cut_until)
        note("  report of %u.%u: %s%s", report->attempt->job_id, report->attempt->number,
             record_enum_name(&report__kind__descriptor, (int)report->kind), remark);
    to->receive(to->owner, message);
}

static void arrive(void *subject)
{
    SCOPED(arena, arena);
    struct packet *packet = subject;
    struct end *to = packet->to;
    to->drops_the_rest |= to->other->is_closed && to->other->was_killed && !roll(3);
    add_to_digest(&packet->frames.in);
    if (!packet->frames.in.size)
        lose(to);
    for (Message *message;
         !to->is_closed && !to->drops_the_rest && (message = channel_take(&packet->frames, &arena));) {
        deliver(to, message, "");
        if (to->cut_until && !to->is_closed && may_repeat(message) && mishap(40))
            deliver(to, message, ", again");
    }
    channel_done(&packet->frames);
    free(packet);
}

void end_send_frames(struct end *end, struct buf *frames)
{
    struct end *to = end->other;
    struct packet *packet = xcalloc(1, sizeof(*packet));
    int64_t leaves = end->cut_until ? MAX(world.now, *end->cut_until) : world.now;
    int64_t arrives = leaves + delay(end->cut_until ? 10 : 1);
    packet->to = to;
    packet->frames.in = *frames;
    *frames = (struct buf){0};
    to->last_arrival = MAX(to->last_arrival, arrives);
    later(to->last_arrival - world.now, arrive, packet);
}

void end_send(struct end *end, const Message *message)
{
    SCOPED(buf, frame);
    frame_put(&frame, message);
    if (end && !end->is_closed)
        end_send_frames(end, &frame);
}

void end_close(struct end *end)
{
    if (!end || end->is_closed)
        return;
    end->is_closed = true;
    end_send_frames(end, &(struct buf){0});
}

void end_kill(struct end *end)
{
    if (end)
        end->was_killed = true;
    end_close(end);
}

void line_break(struct end *end)
{
    if (!end)
        return;
    end->was_killed = end->other->was_killed = true;
    later(delay(100), lose, end);
    later(delay(100), lose, end->other);
}
