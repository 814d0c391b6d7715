/* The scheduler's state, shared by its own files only. */
#pragma once

#include "sched/sched.h"

/* Jobs with no time limit are taken to end after this, the oldest first. */
#define FAR (INT64_C(1) << 56)

/* A job's place in one shape's queue. */
struct ticket {
    struct heap_item item;
    struct shape *shape;
    struct sched_job *job;
    struct booking *booking; /* or NULL */
};

/* Lowest first. Its low half is the id. */
static inline uint64_t ticket_key(uint32_t priority, uint32_t id)
{
    return (uint64_t)~priority << 32 | id;
}

/* What a blocked job is to be booked for. */
struct wish {
    const struct demand *demand;
    int64_t settles_at; /* for worse links; or 0 */
    bool is_first;      /* in its partition, so it is booked even behind jobs with no time limit */
};

/* Kept from pass to pass, so that a job's plan stays put and is searched for again only if it could improve. */
struct booking {
    struct holding holding; /* its placement is empty if no time was found */
    struct ticket *ticket;
    struct wish wish;
    bool eased;
    int64_t clear_at; /* of a claim: when its victims should have gone */
    uint64_t searched_at, seen_in;
};

/* The shapes of all partitions of one PriorityTier, by their first job. */
struct tier {
    uint32_t number;
    struct heap shapes;
};

struct sched {
    const struct cluster *cluster;
    struct policy *policy;
    struct pool *whole, *serving, *free; /* for each node; the second lacks the GPUs that are out of service */
    struct pool *view, *spare_view;      /* room to work in */
    bool *usable;
    bool *overdrawn; /* more was promised than the node has, so sums cannot be trusted */
    struct map shapes;
    VEC(struct tier) tiers; /* highest first */
    struct ledger held;
    struct ledger booked; /* reservations and claims; and during a pass, the bookings so far */
    VEC(struct reserve *) reserves;
    VEC(struct booking *) bookings;
    struct holdings yielding;
    VEC(struct verdict) verdicts;
    /* Counters, from 1. An opening is anything that could let a booking move forward. */
    uint64_t releases, node_changes, openings, passes;
    int64_t latest_released_end; /* since the last pass */
    int64_t weighed_at, wake_at;
    int64_t planned_at; /* all was booked then, and nothing has happened since; or 0 */
    bool has_news, wants_plan;
};

/* ---- queues.c ---- */

/* NULL if there is none. */
struct tier *sched_find_tier(struct sched *sched, uint32_t number);
/* Where a job stands among those of all shapes. */
uint64_t sched_turn(const struct sched *sched, const struct ticket *ticket);
/* Puts the shape in its tier by its first job, or takes it out if it has none. */
void sched_requeue_shape(struct sched *sched, struct shape *shape);
struct booking *sched_add_booking(struct sched *sched, struct ticket *ticket);
/* Does nothing if it has none. */
void sched_drop_booking(struct sched *sched, struct ticket *ticket);

/* ---- window.c: what is free throughout a span of time ---- */

struct window {
    const struct sched *sched;
    struct holding *own; /* says when, and for whom; and is given the placement */
    int64_t now;
    bool at_once; /* so jobs that should have ended, but have not, are still in the way */
};

/* The holding that a job of the shape would have from `start`, with no placement yet. */
struct holding holding_for(const struct shape *shape, struct sched_job *job, int64_t start, size_t rank);
/* Keeps its length. */
void holding_move(struct holding *holding, int64_t start);
/* For planning: never before now, and FAR or more for a running job with no time limit. */
int64_t holding_end(const struct holding *holding, int64_t now);
/* What preempting it would free of the part. */
struct pool holding_yield(const struct holding *holding, const struct part *part, int64_t now);
/* Whether it would only be suspended, or is already. */
bool holding_stays(const struct holding *holding, int64_t now);

bool window_heeds(const struct window *window, const struct holding *other, int64_t time);
/* Whether it begins inside the window, after its start. */
bool window_meets(const struct window *window, const struct holding *other);
struct pool window_pool(const struct window *window, uint32_t node);
/* For every node, in sched->view if need be. The window must be at once. */
const struct pool *window_view(const struct window *window);
/* Whether the placement is free; limits are left out of account. */
bool window_has_room(const struct window *window);
/* The reservation that keeps the job from `pools`, which it would otherwise fit; or NULL. */
const struct reserve *window_find_reserve(const struct window *window, const struct demand *demand,
                                          const struct pool *pools);

/* ---- gauges.c: licences and limits ---- */

struct breach {
    bool found;
    const struct cap *cap; /* NULL for a licence */
};

/* Sets the holding's draws from its placement, or from `asked` if that is not NULL. */
void gauges_draw(const struct sched *sched, struct holding *holding, const struct tres_list *asked);
/* A limit that a job of the shape would break even if it were alone, or NULL. */
const struct cap *gauges_find_bar(const struct shape *shape);
/* Of those that add up several jobs, by the draws. */
struct breach gauges_check(const struct window *window);
/* Places the window's job so that it keeps every limit. On failure, `breach` says whether one was the cause. */
bool gauges_place(const struct window *window, const struct demand *demand, const struct pool *view, const bool *usable,
                  struct breach *breach);

/* ---- timeline.c: the earliest time at which a job fits ---- */

struct ending {
    int64_t time;
    const struct holding *holding;
};

/* Set the first two fields and zero the rest. */
struct timeline {
    struct sched *sched;
    int64_t now;
    VEC(struct ending) endings; /* in order */
    bool is_listed;
};

void timeline_done(struct timeline *timeline);
/* Call for a holding that has been added to a ledger, or with NULL after any other change to one. */
void timeline_note(struct timeline *timeline, const struct holding *added);
/* Moves the holding to the first time, from its own start and before `before`, at which it fits, and places it. */
bool timeline_find(struct timeline *timeline, const struct demand *demand, struct holding *holding, int64_t before);
/* Keeps the ticket's booking if it still holds and cannot improve, or else finds it one; and enters it. */
void timeline_book(struct timeline *timeline, struct ticket *ticket, struct wish wish, size_t rank);

/* ---- victims.c ---- */

/* Finds the fewest running jobs that are in the way of a well-linked placement, which it gives to the window's holding.
 * A placement that is there already is kept if it can be. Lowers *wake to when a job that is spared no longer is. */
bool victims_choose(const struct window *window, const struct demand *demand, struct holdings *victims, int64_t *wake);

/* ---- pass.c ---- */

/* A pass that starts nothing, kept to ask about jobs that are not in the queue. */
struct pass *pass_keep(struct sched *sched, int64_t now);
bool pass_would_start(struct pass *pass, struct shape *shape, uint64_t turn);
void pass_free(struct pass *pass);
