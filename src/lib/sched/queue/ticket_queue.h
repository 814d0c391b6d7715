/* ticket_queue: the jobs that wait, in order of partition tier, then priority, then id.
 *
 * A walk (walk.h) gives them as one sorted list. Inside they are kept in levels, so that it can step over many at once:
 *
 *     class ── tree of lanes ── tree of shapes ── heap of tickets
 *
 * Jobs of one shape differ only in age, so their order among themselves never changes. Age and fair share add the same
 * to every job of a lane. New priorities therefore cost time for each lane, and not for each job or shape. Adding or
 * removing a job takes logarithmic time.
 *
 * A lane whose jobs are all at a limit is parked at that limit's gate. A walk lets lanes through a gate in their turn,
 * and only while the limit has room for them. So a job's end costs no time for the lanes that still have to wait.
 * Assumes: an owner's limits do not change; its jobs get other lanes if they do.
 * Emptied by: for one lane, a walk that lets it through, or a job smaller than those that it had. */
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
    const struct shape *unbarred; /* one that gets a ticket even if it is barred; or NULL */
};

/* Gives the job, which must have none, a ticket for each shape that is not barred. Not during a walk. */
void ticket_queue_add(struct ticket_queue *queue, struct sched_job *job, const struct queue_request *request);
/* Whether ticket_queue_add() would give the job the tickets that it has. */
bool ticket_queue_has_as_requested(const struct ticket_queue *queue, const struct sched_job *job,
                                   const struct queue_request *request);
/* Frees the job's tickets, which must have no bookings. */
void ticket_queue_remove(struct ticket_queue *queue, struct sched_job *job);
/* Call before a shape is freed. No job may wait under it. */
void ticket_queue_forget_shape(struct ticket_queue *queue, const struct shape *shape);

/* These three take a job out for a while. It keeps its tickets, and must be put back. */
void ticket_queue_lift(struct ticket_queue *queue, struct sched_job *job);
/* Gives its places to another job, which has no tickets, and gets them without their bookings. */
void ticket_queue_substitute(struct ticket_queue *queue, struct sched_job *job, struct sched_job *stand_in);
/* Removes the stand-in, if that is not NULL and is still queued. */
void ticket_queue_put_back(struct ticket_queue *queue, struct sched_job *job, struct sched_job *stand_in);

size_t ticket_queue_count_jobs(const struct ticket_queue *queue);
/* These two look at the ticket's own shape alone, and leave out the tickets that a walk has set aside. */
bool ticket_queue_is_first_of_shape(const struct ticket_queue *queue, const struct ticket *ticket);
bool ticket_queue_is_last_of_shape(const struct ticket_queue *queue, const struct ticket *ticket);
/* The turn of the shape's first job, or NO_TURN. */
uint64_t ticket_queue_turn_of_shape(const struct ticket_queue *queue, const struct shape *shape);

/* Priorities are as of one time, and of the fair shares that there were then. */
int64_t ticket_queue_priority_time(const struct ticket_queue *queue);
uint32_t ticket_queue_priority(const struct ticket_queue *queue, const struct shape *shape, int64_t ages_since,
                               uint32_t given);
/* Takes up a new time and the owners' points if any has new ones. Returns whether any priority may have changed. */
bool ticket_queue_reorder(struct ticket_queue *queue, int64_t time, bool has_new_points);

/* During a walk. Every job of the shape's lane is no smaller than `from`, and cannot start while running jobs have more
 * than `above` of the counter, as they now do. */
void ticket_queue_park(struct ticket_queue *queue, const struct shape *shape, struct shape_size from, uint32_t counter,
                       double above);
bool ticket_queue_has_parked(const struct ticket_queue *queue);

/* Asserts that the levels agree. Not during a walk. */
void ticket_queue_check(const struct ticket_queue *queue);
