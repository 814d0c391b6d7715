/* The state of one scheduling pass, shared by the files that make it. */
#pragma once

#include "lib/sched/internal.h"

/* A job that was blocked. It is out of its shape's queue until the pass ends, so that the next one can have a turn. */
struct waiter {
    struct ticket *ticket; /* NULL once the job has started in another partition */
    struct wish wish;      /* with no demand, it is not to be booked */
    uint64_t turn;
};

/* The waiters of one partition, or of one reservation. */
struct line {
    size_t length, nodes;
    size_t blocked_from; /* 1 + the rank of the first that found no room; or 0 */
};

struct pass {
    struct sched *sched;
    int64_t now;
    struct sched_starts *starts;
    VEC(struct waiter) waiters;
    size_t booked; /* of those; the rest are booked only if a later job might get in their way */
    struct line *lines;
    VEC(struct shape *) skipped;
    VEC(struct form *) forms; /* that have been tried */
    bool is_crowded;          /* a job that would fit the free nodes has had others ahead of it */
    bool has_preemptor, again;
};

/* One job's try at starting now. */
struct attempt {
    struct pass *pass;
    struct shape *shape;
    struct ticket *ticket; /* NULL for a job that is not queued */
    bool behind;           /* a job of its partition has found no room */
    struct alloc alloc;
    struct breach breach;
    bool as_booked, met_limit;
};

static inline void attempt_done(struct attempt *attempt)
{
    alloc_done(&attempt->alloc);
}

/* One of a shape's two demands. */
struct aim {
    const struct demand *demand;
    struct trial *trial;
    struct fitting *fitting;
};

static inline struct aim aim_of(struct shape *shape, bool eased)
{
    return eased ? (struct aim){&shape->eased, &shape->eased_trial, &shape->form->fittings[1]}
                 : (struct aim){&shape->demand, &shape->trial, &shape->form->fittings[0]};
}

static inline void shape_forget_reason(struct shape *shape)
{
    shape->limit = NULL;
    shape->kept_out_by = NULL;
    shape->lacks_gpus = false;
}

static inline bool fits_free(struct sched *sched, const struct demand *demand)
{
    return place_in(demand, (struct room){sched->free, NULL, stock_list_free(sched, demand)}, NULL);
}

enum outcome { FITS, NO_ROOM, ROOM_IS_PROMISED, OVER_LIMIT };

static inline bool has_claim(const struct ticket *ticket)
{
    return ticket->booking && ticket->booking->alloc.kind == ALLOC_PROMISED;
}

static inline struct window window_of(struct attempt *attempt)
{
    return (struct window){attempt->pass->sched, &attempt->alloc, attempt->pass->now, true};
}

/* ---- attempt.c ---- */

/* Whether it could run on the nodes in service, were they empty. */
bool aim_is_reachable(const struct sched *sched, struct aim aim);
/* By what it asks for, against running jobs alone. */
bool attempt_is_within_limits(struct attempt *attempt);
bool attempt_place(struct attempt *attempt, struct aim aim);
enum outcome attempt_try(struct attempt *attempt, struct aim aim);
/* Changes the aim if the job settles for worse links, or more switches. */
enum outcome attempt_try_both(struct attempt *attempt, struct aim *aim, bool *turned_down);
/* The reservation that keeps it from nodes that it would otherwise fit; or NULL. */
const struct sched_reservation *attempt_find_reserve(struct attempt *attempt, struct aim aim);

/* ---- pass.c ---- */

void pass_book_waiters(struct pass *pass);
void pass_set_aside(struct pass *pass, struct ticket *ticket, struct wish wish);

/* ---- preempt.c ---- */

/* Jobs are suspended only once those that must go have gone, and the job then starts at once. */
enum outcome pass_preempt(struct attempt *attempt, const struct demand *demand);
void sched_resume_yielding(struct sched *sched);
