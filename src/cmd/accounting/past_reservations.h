/* past_reservations: the reservations of a span of time, be they over or not, for sacctmgr and sreport. */
#pragma once

#include "lib/client/client.h"
#include "lib/policy/tree.h"

/* Each is a list, or NULL for any. */
struct reservation_search {
    int64_t since, until;
    const char *names, *ids, *nodes;
};

/* Each time that a reservation recurs counts as one. */
struct found_reservation {
    const Reservation *record;
    const char *nodes, *associations; /* the second is a list of ids */
    Spent *const *used;               /* by the jobs in it, over all its time */
    size_t used_count;
};

struct found_reservations {
    struct found_reservation *items;
    size_t count, capacity;
};

void found_reservations_done(struct found_reservations *found);

/* In order of their starts; they are in the client's arena. Under PrivateData, a user gets only those that are open to
 * them and have not ended. */
bool reservations_search(struct client *client, const struct tree *tree, const struct reservation_search *search,
                         struct found_reservations *found, struct error *err);
