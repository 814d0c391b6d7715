/* start_attempt: one job's try at starting now.
 *
 * An attempt only reads the books. It builds the alloc that the job would have, and the pass makes that real in a
 * separate step. So an attempt can be made just to learn why a job waits, or for a job that is not queued. */
#pragma once

#include "lib/sched/backfill/limit_counters.h"
#include "lib/sched/queue/ticket.h"

/* Zeroed until start_attempt_begin(), and must not move after it. */
struct start_attempt {
    struct shape *shape;
    struct ticket *ticket; /* NULL for a job that is not queued */
    struct alloc alloc;
    struct alloc *components; /* of a heterogeneous job, whose `alloc` then says only when and for whom; or NULL */
    struct window window;     /* of that alloc */
    struct pool *scratch;     /* a pool for each node */

    /* What has been found out so far. */
    enum strictness strictness; /* of the demand that the job is going by */
    struct breach breach;       /* of the last check or placement */
    bool is_behind;             /* a job of its partition has found no room, so it can start only as backfill */
    bool is_as_booked;          /* the placement is the one that was booked for the job */
    bool met_limit;             /* some placement broke a limit */
    bool turned_down;           /* the job would have fitted with its relaxed demand */
    int64_t retry_at;           /* when the answer may change though nothing else does; or NEVER */
};

/* `rank` says which bookings the job must keep clear of. */
void start_attempt_begin(struct start_attempt *attempt, const struct books_view *books, struct pool *scratch,
                         struct shape *shape, struct ticket *ticket, int64_t now, size_t rank);
void start_attempt_done(struct start_attempt *attempt);
/* What the job would have: an alloc for each of its components. */
struct alloc *start_attempt_allocs(struct start_attempt *attempt);

/* The rest are for a job that is not heterogeneous, or for one component of one that is (see het_attempt.h). */

/* By what the job asks for, against running jobs alone. */
bool start_attempt_is_within_limits(struct start_attempt *attempt);

/* Each of these gives the attempt a placement that is free and keeps every limit, or returns false. */
bool start_attempt_place(struct start_attempt *attempt, enum strictness strictness);
bool start_attempt_take(struct start_attempt *attempt, const struct placement *placement);
/* For a job with --time-min, which then takes as much of its time as there is. */
bool start_attempt_place_shortened(struct start_attempt *attempt, enum strictness strictness);

/* After a placement has failed on a limit: whether it does even with the blocked jobs' bookings left out. */
bool start_attempt_is_over_limit_alone(struct start_attempt *attempt, enum strictness strictness);
