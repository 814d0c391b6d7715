/* ticket: a job's place in the queue under one shape. A job that lists several partitions has a ticket for each, and
 * starts under whichever can take it first. */
#pragma once

#include "lib/base/heap.h"
#include "lib/sched/queue/turn.h"
#include "lib/sched/shape/shape.h"

struct ticket {
    struct heap_item item; /* the queue's; its key is from queue_turn() */
    struct shape *shape;
    struct sched_job *job;
    struct booking *booking; /* the bookings'; or NULL */
    bool is_first_choice;    /* of the job's tickets */
};

static inline uint32_t ticket_job_id(const struct ticket *ticket)
{
    return turn_id(ticket->item.key);
}

/* The priority that the job was queued with. It counts only if the shape has no priority factors. */
static inline uint32_t ticket_given_priority(const struct ticket *ticket)
{
    return turn_priority(ticket->item.key);
}
