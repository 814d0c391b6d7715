/* The state of one scheduling pass, shared by pass.c and preempt.c. */
#pragma once

#include "sched/internal.h"

/* A job that was blocked. It is out of its shape's queue until the pass ends, so that the next one can have a turn. */
struct waiter {
    struct ticket *ticket; /* NULL once the job has started in another partition */
    struct wish wish;      /* with no demand, it is not to be booked */
    uint64_t turn;
};

/* The waiters of one partition, or of one reservation. */
struct line {
    size_t length;
    size_t blocked_from; /* 1 + the rank of the first that found no room; or 0 */
};

struct pass {
    struct sched *sched;
    int64_t now;
    struct sched_starts *starts;
    struct timeline timeline;
    VEC(struct waiter) waiters;
    size_t booked; /* of those; the rest are booked only if a later job might get in their way */
    struct line *lines;
    VEC(struct shape *) skipped;
    bool again;
};

/* One job's try at starting now. */
struct attempt {
    struct pass *pass;
    struct shape *shape;
    struct ticket *ticket; /* NULL for a job that is not queued */
    bool behind;           /* a job of its partition has found no room */
    struct holding holding;
    struct breach breach;
    bool as_booked;
};

enum outcome { FITS, NO_ROOM, ROOM_IS_PROMISED, OVER_LIMIT };

static inline bool has_claim(const struct ticket *ticket)
{
    return ticket->booking && ticket->booking->holding.tenure == TENURE_CLAIMED;
}

static inline struct window window_of(struct attempt *attempt)
{
    return (struct window){attempt->pass->sched, &attempt->holding, attempt->pass->now, true};
}

void pass_book_waiters(struct pass *pass);
void pass_set_aside(struct pass *pass, struct ticket *ticket, struct wish wish);

/* Jobs are suspended only once those that must go have gone, and the job then starts at once. */
enum outcome pass_preempt(struct attempt *attempt, const struct demand *demand);
void sched_resume_yielding(struct sched *sched);
