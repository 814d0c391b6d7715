/* Messages that wait for a commit.
 *
 * A message may tell of any change made before it, so it leaves only once all of those are stored, and waits for no
 * later commit. A peer gets its messages in the order in which they were written. */
#pragma once

#include "daemon/controller/core/context.h"
#include "daemon/controller/core/peer.h"
#include "lib/base/buf.h"
#include "lib/base/error.h"

struct outboxes *outboxes_new(void);
void outboxes_free(struct outboxes *outboxes);

void outbox_open(struct peer *peer);
/* What it has not been sent is dropped. */
void outbox_close(struct controller *controller, struct peer *peer);
/* In bytes. */
size_t outbox_size(const struct peer *peer);
/* Has the peer told if the commit fails. */
void outbox_note_change(struct peer *peer);

/* Where to put frames for the peer. */
struct buf *peer_outbox(struct controller *controller, struct peer *peer);
void peer_send(struct controller *controller, struct peer *peer, const Message *message);
/* For what should not hold up the rest. */
void peer_send_last(struct controller *controller, struct peer *peer, const Message *message);
/* For frames that were made while the batch with that number was open, and have been kept since. They may overtake what
 * was written in a later batch's time. Takes them out of the buffer. */
void peer_send_kept(struct controller *controller, struct peer *peer, struct buf *frames, uint64_t batch_number);
void peer_send_done(struct controller *controller, struct peer *peer, const char *notes);
void peer_send_failure(struct controller *controller, struct peer *peer, const struct error *err);

/* Call as a commit begins, and again while it is under way if nothing has changed since it began. */
void outboxes_seal(struct controller *controller);
/* Call once it is on disk. */
void outboxes_send_sealed(struct controller *controller);
/* Only for a controller that rests: it takes no change, so all that is held are answers to questions. */
void outboxes_send_unsealed(struct controller *controller);
/* After a commit has failed: those that asked for a change get the error in place of their answers. */
void outboxes_refuse_changes(struct controller *controller, const struct error *err);
