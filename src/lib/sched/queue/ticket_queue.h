/* ticket_queue: the jobs that wait, in order of partition tier, then priority, then id.
 *
 * To its callers it is one sorted list. Inside it has three levels, so that a pass can step over many jobs at once:
 *
 *     tier ── heap of classes ── tree of shapes ── heap of tickets
 *
 * Jobs of one shape differ only in age, so their order among themselves never changes. New priorities therefore cost
 * time for each shape, and not for each job. Adding or removing a job takes logarithmic time. */
#pragma once

#include "lib/sched/queue/ticket.h"

struct ticket_queue;

struct ticket_queue *ticket_queue_new(const struct cluster *cluster);
/* Frees the tickets of any jobs that still wait. */
void ticket_queue_free(struct ticket_queue *queue);

/* What a job is queued with. The priority counts only for shapes that have no priority factors. */
struct queue_request {
    struct shape *const *shapes;
    size_t shape_count;
    uint32_t priority, id;
};

/* Gives the job, which must have none, a ticket for each shape that is not barred. */
void ticket_queue_add(struct ticket_queue *queue, struct sched_job *job, const struct queue_request *request);
/* Whether ticket_queue_add() would give the job the tickets that it has. */
bool ticket_queue_has_as_requested(const struct ticket_queue *queue, const struct sched_job *job,
                                   const struct queue_request *request);
/* Frees the job's tickets, which must have no bookings. */
void ticket_queue_remove(struct ticket_queue *queue, struct sched_job *job);
/* Call before a shape is freed. No job may wait under it. */
void ticket_queue_forget_shape(struct ticket_queue *queue, const struct shape *shape);

bool ticket_queue_is_empty(const struct ticket_queue *queue);
/* These two look at the ticket's own shape alone, and leave out the tickets that a walk has set aside. */
bool ticket_queue_is_first_of_shape(const struct ticket_queue *queue, const struct ticket *ticket);
bool ticket_queue_is_last_of_shape(const struct ticket_queue *queue, const struct ticket *ticket);
/* The turn of the shape's first job, or NO_TURN. */
uint64_t ticket_queue_turn_of_shape(const struct ticket_queue *queue, const struct shape *shape);
/* In no particular order. */
void ticket_queue_visit_jobs(const struct ticket_queue *queue,
                             void (*visit)(void *context, const struct sched_job *job), void *context);

/* Priorities are as of one time, which this sets. The order stays as it is until ticket_queue_reorder(). */
void ticket_queue_set_priority_time(struct ticket_queue *queue, int64_t time);
int64_t ticket_queue_priority_time(const struct ticket_queue *queue);
uint32_t ticket_queue_priority(const struct ticket_queue *queue, const struct shape *shape, int64_t ages_since,
                               uint32_t given);
/* Works out each shape's priority afresh. Returns whether any has changed. */
bool ticket_queue_reorder(struct ticket_queue *queue);

/* ---- A walk goes through the jobs in order. No job may be added during one. ---- */

void ticket_queue_begin_walk(struct ticket_queue *queue);
/* The first ticket that the walk has not got past, or NULL. The caller gets past it by removing its job, or by one of
 * the next two calls. If a job is first in several partitions of a tier, this is the one that it lists first. */
struct ticket *ticket_queue_next(struct ticket_queue *queue);
/* Gets past this ticket alone. */
void ticket_queue_set_aside(struct ticket_queue *queue, struct ticket *ticket);
/* Gets past all the shape's tickets, unless one of them is later removed. */
void ticket_queue_skip_shape(struct ticket_queue *queue, const struct shape *shape);
/* Also gets past every shape of this one's class that is at least as large as one of the sizes. Call it for the
 * shape of the ticket that ticket_queue_next() gave, before getting past that. */
void ticket_queue_skip_larger(struct ticket_queue *queue, const struct shape *shape, const struct shape_size *sizes,
                              size_t count);
/* Puts back all that was set aside or skipped. */
void ticket_queue_end_walk(struct ticket_queue *queue);
/* After a walk: whether it would have skipped the shape's first job, had that been there. */
bool ticket_queue_would_have_skipped(const struct ticket_queue *queue, const struct shape *shape);

/* Asserts that the three levels agree. Not during a walk. */
void ticket_queue_check(const struct ticket_queue *queue);
