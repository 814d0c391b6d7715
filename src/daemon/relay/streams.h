/* The callers at this machine's controller.sock, each carried to the controller as one stream of the uplink.
 *
 * The kernel says who each caller is, and the relay tells the controller. It never reads what they say. While there is
 * no controller a caller waits for as long as the terms say, and is then told that its request was not seen.
 *
 * One link serves all, so no caller can be held back without holding back the rest. A user who sends or leaves unread
 * too much is cut off instead. */
#pragma once

#include "daemon/relay/uplink.h"
#include "daemon/relay/users.h"

struct streams;

struct streams *streams_new(uv_loop_t *loop, const struct uplink *uplink, struct users *users);
void streams_free(struct streams *streams);

/* Takes over the connection. */
void streams_take_caller(struct streams *streams, int fd);
void streams_take_carried(struct streams *streams, const Carried *carried);
/* Opens a stream for each caller that waits, if there is a link. Else turns away those that have waited enough. */
void streams_advance(struct streams *streams);
/* For when the link has gone. */
void streams_close_all(struct streams *streams);
