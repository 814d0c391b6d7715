/* The connections at a port that have yet to prove who they are, limited by source so that no host can shut others out.
 *
 * Refusing at a low limit would also refuse an honest burst from one login machine, or from all the machines behind one
 * address. So the limits are wide, and places are taken back from those who use them worst:
 *
 * - A source that has its full share gets another place only from its own oldest stranger, once that has had its grace.
 *   Otherwise the newcomer is refused, and an honest one tries again.
 * - When all places are taken, the oldest stranger goes if it has had its grace. Otherwise the oldest of the source
 * with the most goes, if that source has more than the newcomer's would.
 *
 * A host therefore loses a place within its grace only to one that has fewer. The module has no clock and no sockets.
 */
#pragma once

#include "lib/base/util.h"

struct stranger_limits {
    size_t total;
    size_t per_source;
    int64_t grace_ms; /* enough for an honest handshake */
};

struct strangers;
struct stranger;

/* `evict` is told the owner of a place that has been taken back, and must drop the connection. The place is gone by
 * then. */
struct strangers *strangers_new(const struct stranger_limits *limits, void (*evict)(void *owner));
/* Every place must have been left. */
void strangers_free(struct strangers *strangers);

/* A place, or NULL if the newcomer is refused. `source` is any text that names where it comes from. */
struct stranger *stranger_enter(struct strangers *strangers, const char *source, int64_t now_ms, void *owner);
/* For one that has been admitted, or has gone. Does nothing for NULL. */
void stranger_leave(struct stranger *stranger);
