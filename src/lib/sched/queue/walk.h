/* walk: goes through the queue in order, and steps over the jobs that its caller has ruled out.
 *
 * It keeps a heap of the branches of the queue's trees that it has yet to enter, by the earliest turn that each could
 * have. A branch whose smallest job is ruled out is dropped whole. So a walk costs time for each class, and for each
 * job that it gives, whatever lies between.
 *
 * One queue has one walk at a time. No job may be added meanwhile. */
#pragma once

#include "lib/sched/books/books.h"
#include "lib/sched/queue/ticket_queue.h"

struct walk;

/* It reads the books' counters, and adds to their effort. */
struct walk *walk_new(struct ticket_queue *queue, const struct books_view *books);
void walk_free(struct walk *walk);

void walk_begin(struct walk *walk);
/* Puts back all that was set aside. */
void walk_end(struct walk *walk);

/* The first ticket that the walk has not got past, or NULL. The caller gets past it by removing its job, or by one of
 * the next two calls. If a job is first in several partitions of a tier, this is the one that it lists first. */
struct ticket *walk_next(struct walk *walk);
/* Gets past this ticket alone. */
void walk_set_aside(struct walk *walk, struct ticket *ticket);
/* Gets past all the shape's tickets. */
void walk_leave_shape(struct walk *walk, const struct shape *shape);
/* Call before a job is removed during the walk. */
void walk_forget_job(struct walk *walk, const struct sched_job *job);

enum walk_scope { IN_LANE, IN_CLASS };

/* These four are about the lane or the class of the ticket that walk_next() gave. */

/* Steps over every shape there that is at least so large, unless the walk has come to it already. */
void walk_skip_larger(struct walk *walk, const struct shape *shape, enum walk_scope scope, struct shape_size size);
/* The same for the class, apart from the lanes of the users in `spared`, whose ids ascend. That costs a little time for
 * each lane. Call it once at most for a class in a walk. */
void walk_skip_other_users(struct walk *walk, const struct shape *shape, struct shape_size size,
                           const struct numbers *spared);
/* The least time and the least memory that any job there asks for. Parked lanes do not count for their class. */
struct shape_size walk_least_size(const struct walk *walk, const struct shape *shape, enum walk_scope scope);
/* Whether there is any shape there but this. */
bool walk_has_others(const struct walk *walk, const struct shape *shape, enum walk_scope scope);

/* The walk will come to the shape whatever is skipped, unless its turn has gone by. */
void walk_insist_on(struct walk *walk, const struct shape *shape);

/* After a walk: whether it would have skipped the shape's first job, had that been there. */
bool walk_would_have_skipped(const struct walk *walk, const struct shape *shape);
