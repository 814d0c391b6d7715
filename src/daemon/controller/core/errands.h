/* What a parked request keeps from one try to the next.
 *
 * A request that is too long for one stint is an errand: it does a stint, waits for its turn, and goes through the gate
 * again. Errands take turns with each other. Requests that can only be served one at a time stand in a line, where
 * only the first is tried. An errand ends when its request is no longer parked. */
#pragma once

#include <sys/queue.h>

#include "daemon/controller/core/context.h"
#include "daemon/controller/core/peer.h"

/* It is embedded in its owner, who sets the first three members and zeroes the rest. */
struct errand {
    void (*release)(struct controller *controller, struct errand *errand);
    bool outlives_caller; /* so it goes on if its connection is closed */
    bool only_reads;      /* so it need not wait for other work to catch up */
    struct line *line;
    TAILQ_ENTRY(errand) place;
};

struct errands *errands_new(void);
/* Call before the other modules are freed. */
void errands_free(struct controller *controller);

/* Gives the peer an errand that keeps nothing but its place, unless it has one. */
void errand_begin_plain(struct peer *peer);
bool errand_is_plain(const struct errand *errand);

/* The news that it is this errand's turn, or that it has come to be first in its line. */
uint64_t errand_news(const struct errand *errand);
void errand_ask_for_turn(struct controller *controller, struct errand *errand);
/* The first that waits for a turn and may have it, or NULL. */
struct errand *errands_next(const struct controller *controller, bool may_change);
void errand_give_turn(struct controller *controller, struct errand *errand);
/* Joins the line with that key, unless it is in one already. Returns whether it is the first. */
bool errand_join_line(struct controller *controller, struct errand *errand, const struct buf *key);

/* Ends the peer's errand, if it has one. A peer that was kept only for that is freed. */
void errand_end(struct controller *controller, struct peer *peer);
/* For a peer whose connection has closed. It is kept for as long as its errand and its relay are. */
void peer_free_when_done(struct controller *controller, struct peer *peer);
void errands_lose_relay(struct controller *controller, const struct relay *relay);
