#include "lib/sched/queue/levels.h"

#include <float.h>

void lane_set_offsets(const struct ticket_queue *queue, struct lane_queue *lane)
{
    if (!lane->owner)
        return;
    /* A job from a time that has yet to come has no age, and not less than none. */
    double age = priority_age_points(queue->rules, MAX(queue->priority_time, lane->youngest));
    /* The trees add up in another order than priority_sum() does, and their bounds must not fall short of it. */
    double slack = 2 * PRIORITY_ROUNDING + 8 * DBL_EPSILON * (age + UINT32_MAX);
    lane->offsets.points[STILL_AGEING] = lane->owner_points + age + slack;
    lane->offsets.points[FULLY_AGED] = lane->owner_points + queue->rules->age + slack;
}

bool lane_find_standing(const struct lane_queue *lane, bool in_gate, struct standing *standing)
{
    if (in_gate ? lane->parked_at != lane->gate : lane->parked_at != NULL)
        return false;
    uint64_t turn = turn_tree_first_turn(lane->shapes.root, &lane->offsets);
    if (turn == NO_TURN)
        return false;
    *standing = (struct standing){
        .points = {turn_priority(turn), turn_priority(turn)},
        .id = turn_id(turn),
        .size = in_gate ? gate_size(lane->parked_above) : lane->shapes.root->branch.least,
    };
    return true;
}

void lane_update(struct lane_queue *lane)
{
    struct standing standing;
    turn_tree_set(&lane->in_class, lane_find_standing(lane, false, &standing) ? &standing : NULL);
    if (lane->gate)
        turn_tree_set(&lane->in_gate, lane_find_standing(lane, true, &standing) ? &standing : NULL);
}

void lane_unpark(struct ticket_queue *queue, struct lane_queue *lane)
{
    queue->parked_count -= lane->parked_at != NULL;
    lane->parked_at = NULL;
}

void lanes_enter_gates(struct ticket_queue *queue)
{
    VEC_EACH (entry, &queue->newly_parked) {
        struct lane_queue *lane = *entry;
        if (!lane->parked_at || lane->parked_at == lane->gate)
            continue;
        if (lane->gate)
            turn_tree_remove(&lane->gate->lanes, &lane->in_gate);
        lane->gate = lane->parked_at;
        turn_tree_add(&lane->gate->lanes, &lane->in_gate, gate_size(lane->parked_above));
        lane_update(lane);
    }
    queue->newly_parked.count = 0;
}

static struct standing standing_of(const struct ticket_queue *queue, const struct ticket *ticket)
{
    const struct priority_factors *factors = shape_priority_factors(ticket->shape);
    double points = factors ? factors->points : ticket_given_priority(ticket);
    double unborn = factors ? priority_age_points(queue->rules, ticket->job->ages_since) : 0;
    return (struct standing){
        .points = {[STILL_AGEING] = points - unborn, [FULLY_AGED] = points},
        .id = ticket_job_id(ticket),
        .size = shape_size(ticket->shape),
    };
}

void shape_queue_update(struct ticket_queue *queue, struct shape_queue *shape_queue)
{
    struct lane_queue *lane = shape_queue->lane;
    const struct ticket *first = first_ticket(shape_queue);
    if (first) {
        struct standing standing = standing_of(queue, first);
        turn_tree_set(&shape_queue->in_lane, &standing);
        if (first->job->ages_since > lane->youngest) {
            lane->youngest = first->job->ages_since;
            lane_set_offsets(queue, lane);
        }
        if (!shape_size_is_at_least(standing.size, lane->parked_from))
            lane_unpark(queue, lane);
    } else {
        turn_tree_set(&shape_queue->in_lane, NULL);
        if (turn_tree_first_turn(lane->shapes.root, &lane->offsets) == NO_TURN)
            lane_unpark(queue, lane);
    }
    lane_update(lane);
}

uint64_t shape_queue_turn(const struct ticket_queue *queue, const struct shape_queue *shape_queue)
{
    const struct ticket *first = first_ticket(shape_queue);
    if (!first)
        return NO_TURN;
    if (!shape_queue->lane->owner)
        return first->item.key;
    double points = shape_priority_factors(first->shape)->points + shape_queue->lane->owner_points;
    uint32_t priority = priority_sum(queue->rules, points, first->job->ages_since, queue->priority_time);
    return queue_turn(priority, ticket_job_id(first));
}
