/* levels: the insides of the ticket queue, and how each level's standing follows from the one below. Only
 * ticket_queue.c, which keeps them, and walk.c, which goes through them, include this. */
#pragma once

#include "lib/sched/queue/ticket.h"
#include "lib/sched/queue/turn_tree.h"

struct class_queue {
    struct heap_item in_queue;
    const struct partition *partition;
    struct turn_tree lanes; /* each stands at the priority and id before which it has no job */
};

struct lane_queue {
    struct turn_tree_item in_class; /* has no standing while the lane is parked */
    struct class_queue *class_queue;
    struct turn_tree shapes;
    struct tree_offsets offsets;
    size_t shape_count;
    struct side_slot slot, class_slot;

    const struct assoc_policy *owner; /* NULL if its jobs come with a priority */
    double owner_points;              /* when the queue was last ordered */
    int64_t youngest;                 /* no job that has been first of its shape ages from a later time */

    struct heap_item in_parked;
    uint32_t parked_on;
    struct shape_size parked_from; /* no job of the lane is smaller */
};

struct shape_queue {
    struct turn_tree_item in_lane; /* stands as its first job does */
    struct lane_queue *lane;       /* NULL until a job has waited under the shape */
    struct heap tickets;

    /* The last walk that came to the shape, and the last that was done with it. */
    uint64_t reached_in, left_in;
};

struct ticket_queue {
    const struct priority_rules *rules;
    int64_t priority_time;
    size_t job_count;
    struct heap waiting_classes; /* those that have a lane, in no order */
    struct side_table classes, lanes, shapes;

    VEC(struct heap) parked; /* for each counter, its lanes, in no order */
    size_t parked_count;
    uint64_t walks; /* counts them, whoever makes them */
};

/* NULL if no job has ever waited under the shape. */
static inline struct shape_queue *find_shape_queue(const struct ticket_queue *queue, const struct shape *shape)
{
    return side_table_find(&queue->shapes, shape_slot(shape));
}

static inline struct ticket *first_ticket(const struct shape_queue *shape_queue)
{
    struct heap_item *item = heap_first(&shape_queue->tickets);
    return item ? CONTAINER_OF(item, struct ticket, item) : NULL;
}

/* Exactly, where the trees have only bounds. NO_TURN if the shape has no job. */
uint64_t shape_queue_turn(const struct ticket_queue *queue, const struct shape_queue *shape_queue);
/* Call when the shape's first job may have changed. */
void shape_queue_update(struct ticket_queue *queue, struct shape_queue *shape_queue);

/* Call when the time or its owner's points have changed. */
void lane_set_offsets(const struct ticket_queue *queue, struct lane_queue *lane);
/* False if it has no job, or is parked. */
bool lane_find_standing(const struct lane_queue *lane, struct standing *standing);
/* Gives it that standing in its class. */
void lane_update(struct lane_queue *lane);
/* Does nothing if it is not parked. Its standing must be updated afterwards. */
void lane_unpark(struct ticket_queue *queue, struct lane_queue *lane);
