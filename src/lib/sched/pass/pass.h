/* pass: goes once through the queue, and starts every job that can start.
 *
 *     for each waiting job, by tier, then priority, then id:
 *         if it would break a limit, it waits;
 *         else if it has room that delays no blocked job before it, it starts;
 *         else if the nodes in service could never hold it, it waits;
 *         else if it may preempt and finds victims, it takes their place;
 *         else it is blocked, and is booked if its partition's plan is not full.
 *
 * A heterogeneous job takes one turn, in which all its components start, preempt or are booked, or none does.
 *
 * This module has those rules and no short cuts of its own. It asks its questions through the caches, and tells them
 * what it has found. With sched_be_naive() they answer nothing, and the decisions are the same. */
#pragma once

#include "lib/sched/parts.h"

struct pass_report {
    bool is_unsettled;        /* what the pass did could change its earlier decisions, so another is due at once */
    int64_t wake_at;          /* when a decision may change though nothing else happens; or NEVER */
    enum hindrance hindrance; /* the last in the enum that kept any job from starting */
};

/* A pass stops short, and is unsettled, when it has started so many jobs, or the books' effort has reached so much. */
struct pass_bounds {
    size_t starts;
    uint64_t effort;
};

/* Appends the jobs that it starts to `starts`. A pass books only as much as it must, unless it is thorough. */
struct pass_report pass_run(const struct sched_parts *parts, int64_t now, bool is_thorough, struct pass_bounds bounds,
                            struct sched_starts *starts);

/* Whether the pass that has just run at `now` would have started one more job of the shape, with this turn. Nothing may
 * have happened since but other such questions. */
bool pass_would_start(const struct sched_parts *parts, struct shape *shape, uint64_t turn, int64_t now);
