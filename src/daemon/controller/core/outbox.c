#include "daemon/controller/core/outbox.h"

#include "daemon/controller/core/commit.h"
#include "lib/wire/channel.h"

struct outbox {
    struct buf held;     /* until after the next commit */
    struct buf trailing; /* goes behind all that is held */
    struct buf sealed;   /* until after the commit that is under way */
    struct buf sealed_trailing;
    bool asked_to_change; /* since it was last sent anything */
};

/* A peer is in each list for as long as its buffer of that name has memory. */
struct outboxes {
    struct peer_set held, sealed;
};

struct outboxes *outboxes_new(void)
{
    return xcalloc(1, sizeof(struct outboxes));
}

void outboxes_free(struct outboxes *outboxes)
{
    VEC_FREE(&outboxes->held);
    VEC_FREE(&outboxes->sealed);
    free(outboxes);
}

void outbox_open(struct peer *peer)
{
    peer->outbox = xcalloc(1, sizeof(*peer->outbox));
}

void outbox_close(struct controller *controller, struct peer *peer)
{
    struct outbox *outbox = peer->outbox;
    if (outbox->held.data)
        VEC_DROP(&controller->outboxes->held, peer);
    if (outbox->sealed.data)
        VEC_DROP(&controller->outboxes->sealed, peer);
    buf_done(&outbox->held);
    buf_done(&outbox->sealed);
    buf_done(&outbox->trailing);
    buf_done(&outbox->sealed_trailing);
    free(outbox);
    peer->outbox = NULL;
}

size_t outbox_size(const struct peer *peer)
{
    const struct outbox *outbox = peer->outbox;
    return outbox->held.size + outbox->trailing.size + outbox->sealed.size + outbox->sealed_trailing.size;
}

void outbox_note_change(struct peer *peer)
{
    peer->outbox->asked_to_change = true;
}

struct buf *peer_outbox(struct controller *controller, struct peer *peer)
{
    struct buf *held = &peer->outbox->held;
    if (!held->data) {
        buf_reserve(held, 1);
        VEC_PUSH(&controller->outboxes->held, peer);
    }
    return held;
}

void peer_send(struct controller *controller, struct peer *peer, const Message *message)
{
    frame_put(peer_outbox(controller, peer), message);
}

void peer_send_last(struct controller *controller, struct peer *peer, const Message *message)
{
    peer_outbox(controller, peer);
    frame_put(&peer->outbox->trailing, message);
}

/* Leaves `from` with no memory. */
static void move_frames(struct buf *to, struct buf *from)
{
    if (!to->data) {
        *to = *from;
        *from = (struct buf){0};
        return;
    }
    buf_add(to, buf_text(from), from->size);
    buf_done(from);
}

static void add_to_sealed(struct controller *controller, struct peer *peer, struct buf *frames)
{
    if (!peer->outbox->sealed.data)
        VEC_PUSH(&controller->outboxes->sealed, peer);
    move_frames(&peer->outbox->sealed, frames);
}

void peer_send_kept(struct controller *controller, struct peer *peer, struct buf *frames, uint64_t batch_number)
{
    assert(frames->size);
    if (batch_number == commit_batch_number(controller))
        move_frames(peer_outbox(controller, peer), frames);
    else if (!commit_has_stored(controller, batch_number))
        add_to_sealed(controller, peer, frames);
    else
        controller->io->send(controller->io->context, peer->connection, frames);
}

void peer_send_done(struct controller *controller, struct peer *peer, const char *notes)
{
    Done done = DONE__INIT;
    done.notes = (char *)notes;
    peer_send(controller, peer, MESSAGE(DONE, done, &done));
}

void peer_send_failure(struct controller *controller, struct peer *peer, const struct error *err)
{
    frame_put_failure(peer_outbox(controller, peer), err);
}

void outboxes_seal(struct controller *controller)
{
    struct outboxes *all = controller->outboxes;
    VEC_EACH (peer, &all->held) {
        struct outbox *outbox = (*peer)->outbox;
        add_to_sealed(controller, *peer, &outbox->held);
        move_frames(&outbox->sealed_trailing, &outbox->trailing);
    }
    VEC_FREE(&all->held);
}

void outboxes_send_sealed(struct controller *controller)
{
    const struct controller_io *io = controller->io;
    VEC_EACH (peer, &controller->outboxes->sealed) {
        struct outbox *outbox = (*peer)->outbox;
        move_frames(&outbox->sealed, &outbox->sealed_trailing);
        io->send(io->context, (*peer)->connection, &outbox->sealed);
        if (!outbox->held.size)
            outbox->asked_to_change = false;
    }
    VEC_FREE(&controller->outboxes->sealed);
}

void outboxes_send_unsealed(struct controller *controller)
{
    const struct controller_io *io = controller->io;
    VEC_EACH (peer, &controller->outboxes->held) {
        io->send(io->context, (*peer)->connection, &(*peer)->outbox->held);
        (*peer)->outbox->asked_to_change = false;
    }
    controller->outboxes->held.count = 0;
}

static void refuse_each(const struct controller_io *io, const struct peer_set *peers, const struct error *err)
{
    VEC_EACH (peer, peers) {
        if (!(*peer)->outbox->asked_to_change)
            continue;
        SCOPED(buf, frame);
        frame_put_failure(&frame, err);
        io->send(io->context, (*peer)->connection, &frame);
        (*peer)->outbox->asked_to_change = false;
    }
}

void outboxes_refuse_changes(struct controller *controller, const struct error *err)
{
    refuse_each(controller->io, &controller->outboxes->sealed, err);
    refuse_each(controller->io, &controller->outboxes->held, err);
}
