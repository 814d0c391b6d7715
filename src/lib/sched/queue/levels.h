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

/* The lanes of one partition that have been parked at one counter. */
struct gate {
    uint32_t counter;
    const struct partition *partition;
    struct turn_tree lanes; /* as in a class, but each with the size that gate_size() gives */
};

struct lane_queue {
    struct turn_tree_item in_class; /* has no standing while the lane is parked */
    struct class_queue *class_queue;
    struct turn_tree shapes;
    struct tree_offsets offsets;
    size_t shape_count;
    struct side_slot slot, class_slot;
    uint32_t uid;

    const struct assoc_policy *owner; /* NULL if its jobs come with a priority */
    double owner_points;              /* when the queue was last ordered */
    int64_t youngest;                 /* no job that has been first of its shape ages from a later time */

    struct turn_tree_item in_gate; /* has a standing only while it is parked there */
    struct gate *gate;             /* whose tree it is in; or NULL */
    struct gate *parked_at;        /* NULL unless it is parked; the same, except during a walk */
    double parked_above;           /* none of its jobs can start while the counter's sum is above this */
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

    VEC(struct gate *) gates;
    struct map gates_by_key;
    VEC(struct lane_queue *) newly_parked; /* in this walk, whose trees must keep their form until it ends */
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
/* Its standing in its gate if `in_gate`, and otherwise in its class. False if it has none there. */
bool lane_find_standing(const struct lane_queue *lane, bool in_gate, struct standing *standing);
/* Gives it those standings. */
void lane_update(struct lane_queue *lane);
/* Does nothing if it is not parked. Its standings must be updated afterwards. */
void lane_unpark(struct ticket_queue *queue, struct lane_queue *lane);
/* Call when a walk has ended. */
void lanes_enter_gates(struct ticket_queue *queue);

/* A size that is the smaller the higher the sum, which must not be negative. A branch of a gate has a lane that can
 * bear some sum only if its least size is no larger than that sum's. */
static inline struct shape_size gate_size(double sum)
{
    uint64_t bits;
    memcpy(&bits, &sum, sizeof(bits)); /* which rise with the number */
    return (struct shape_size){.mem_mb = INT64_MAX - (bits & INT64_MAX)};
}
