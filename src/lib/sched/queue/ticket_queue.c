#include "lib/sched/queue/ticket_queue.h"

#include <assert.h>

#include "lib/sched/queue/levels.h"

static void shape_queue_done(void *record)
{
    struct shape_queue *shape_queue = record;
    heap_done(&shape_queue->tickets);
}

struct ticket_queue *ticket_queue_new(const struct cluster *cluster)
{
    struct ticket_queue *queue = xcalloc(1, sizeof(*queue));
    queue->rules = &cluster->settings.priority;
    queue->classes = side_table_for(sizeof(struct class_queue), NULL);
    queue->lanes = side_table_for(sizeof(struct lane_queue), NULL);
    queue->shapes = side_table_for(sizeof(struct shape_queue), shape_queue_done);
    return queue;
}

struct ticket_lists {
    struct ticket **items;
    size_t count, capacity;
};

static void gather_tickets(void *context, void *record)
{
    const struct shape_queue *shape_queue = record;
    VEC_EACH (item, &shape_queue->tickets) {
        struct ticket *ticket = CONTAINER_OF(*item, struct ticket, item);
        if (ticket->is_first_choice)
            VEC_PUSH((struct ticket_lists *)context, ticket);
    }
}

void ticket_queue_free(struct ticket_queue *queue)
{
    struct ticket_lists left = {0};
    side_table_visit(&queue->shapes, gather_tickets, &left);
    heap_done(&queue->waiting_classes);
    map_clear(&queue->gates_by_key, free);
    VEC_FREE(&queue->gates);
    VEC_FREE(&queue->newly_parked);
    side_table_done(&queue->classes);
    side_table_done(&queue->lanes);
    side_table_done(&queue->shapes); /* which writes to the tickets */
    VEC_EACH (tickets, &left)
        free(*tickets);
    VEC_FREE(&left);
    free(queue);
}

/* ---- Adding and removing ---- */

static struct lane_queue *get_lane(struct ticket_queue *queue, const struct shape *shape)
{
    struct lane_queue *lane = side_table_at(&queue->lanes, shape_slot_of_lane(shape));
    if (lane->shape_count)
        return lane;
    *lane = (struct lane_queue){.slot = shape_slot_of_lane(shape), .class_slot = shape_slot_of_class(shape)};
    lane->uid = shape_tenant(shape).uid;
    lane->class_queue = side_table_at(&queue->classes, lane->class_slot);
    lane->class_queue->partition = shape_partition(shape);
    heap_put(&queue->waiting_classes, &lane->class_queue->in_queue, 0);
    turn_tree_add(&lane->class_queue->lanes, &lane->in_class, shape_size(shape));
    if (shape_priority_factors(shape)) {
        lane->owner = shape_assoc_policy(shape);
        lane->owner_points = priority_owner_points(lane->owner);
        lane_set_offsets(queue, lane);
    }
    return lane;
}

static struct shape_queue *get_shape_queue(struct ticket_queue *queue, const struct shape *shape)
{
    struct shape_queue *shape_queue = side_table_at(&queue->shapes, shape_slot(shape));
    if (!shape_queue->lane) {
        shape_queue->lane = get_lane(queue, shape);
        shape_queue->lane->shape_count++;
        turn_tree_add(&shape_queue->lane->shapes, &shape_queue->in_lane, shape_size(shape));
    }
    return shape_queue;
}

void ticket_queue_forget_shape(struct ticket_queue *queue, const struct shape *shape)
{
    struct shape_queue *shape_queue = find_shape_queue(queue, shape);
    if (!shape_queue)
        return;
    struct lane_queue *lane = shape_queue->lane;
    assert(!shape_queue->tickets.count);
    turn_tree_remove(&lane->shapes, &shape_queue->in_lane);
    side_table_renew(&queue->shapes, shape_slot(shape));
    if (--lane->shape_count)
        return;
    if (lane->gate)
        turn_tree_remove(&lane->gate->lanes, &lane->in_gate);
    turn_tree_remove(&lane->class_queue->lanes, &lane->in_class);
    if (!lane->class_queue->lanes.root)
        heap_remove(&queue->waiting_classes, &lane->class_queue->in_queue);
}

/* The key orders the jobs of one shape. Under priority factors, that order is by age alone. */
static uint64_t key_under(const struct ticket_queue *queue, const struct shape *shape, const struct sched_job *job,
                          const struct queue_request *request)
{
    bool is_weighed = shape_priority_factors(shape);
    return queue_turn(is_weighed ? priority_seniority(queue->rules, job->ages_since) : request->priority, request->id);
}

static bool gets_ticket(const struct queue_request *request, const struct shape *shape)
{
    return shape_bar(shape) == REASON__None || shape == request->unbarred;
}

static void enter_tickets(struct ticket_queue *queue, struct sched_job *job)
{
    for (size_t i = 0; i < job->ticket_count; i++) {
        struct ticket *ticket = &job->tickets[i];
        struct shape_queue *shape_queue = get_shape_queue(queue, ticket->shape);
        heap_put(&shape_queue->tickets, &ticket->item, ticket->item.key);
        if (first_ticket(shape_queue) == ticket)
            shape_queue_update(queue, shape_queue);
    }
    queue->job_count += job->ticket_count > 0;
}

void ticket_queue_add(struct ticket_queue *queue, struct sched_job *job, const struct queue_request *request)
{
    assert(!job->tickets);
    for (size_t i = 0; i < request->shape_count; i++) {
        struct shape *shape = request->shapes[i];
        if (!gets_ticket(request, shape))
            continue;
        if (!job->tickets)
            job->tickets = xcalloc(request->shape_count, sizeof(struct ticket));
        struct ticket *ticket = &job->tickets[job->ticket_count++];
        *ticket = (struct ticket){.shape = shape, .job = job, .is_first_choice = ticket == job->tickets};
        ticket->item.key = key_under(queue, shape, job, request);
    }
    enter_tickets(queue, job);
}

bool ticket_queue_has_as_requested(const struct ticket_queue *queue, const struct sched_job *job,
                                   const struct queue_request *request)
{
    size_t matched = 0;
    for (size_t i = 0; i < request->shape_count; i++) {
        const struct shape *shape = request->shapes[i];
        if (!gets_ticket(request, shape))
            continue;
        if (matched == job->ticket_count)
            return false;
        const struct ticket *ticket = &job->tickets[matched++];
        if (ticket->shape != shape || ticket->item.key != key_under(queue, shape, job, request))
            return false;
    }
    return matched == job->ticket_count;
}

void ticket_queue_lift(struct ticket_queue *queue, struct sched_job *job)
{
    for (size_t i = 0; i < job->ticket_count; i++) {
        struct shape_queue *shape_queue = find_shape_queue(queue, job->tickets[i].shape);
        bool was_first = first_ticket(shape_queue) == &job->tickets[i];
        heap_remove(&shape_queue->tickets, &job->tickets[i].item);
        if (was_first)
            shape_queue_update(queue, shape_queue);
    }
    queue->job_count -= job->ticket_count > 0;
}

static void free_tickets(struct sched_job *job)
{
    free(job->tickets);
    job->tickets = NULL;
    job->ticket_count = 0;
}

void ticket_queue_remove(struct ticket_queue *queue, struct sched_job *job)
{
    for (size_t i = 0; i < job->ticket_count; i++)
        assert(!job->tickets[i].booking);
    ticket_queue_lift(queue, job);
    free_tickets(job);
}

static void swap_places(const struct ticket_queue *queue, struct sched_job *out, struct sched_job *in)
{
    for (size_t i = 0; i < out->ticket_count; i++) {
        struct ticket *ticket = &out->tickets[i];
        heap_replace(&find_shape_queue(queue, ticket->shape)->tickets, &ticket->item, &in->tickets[i].item);
    }
}

void ticket_queue_substitute(struct ticket_queue *queue, struct sched_job *job, struct sched_job *stand_in)
{
    assert(!stand_in->tickets && stand_in->ages_since == job->ages_since);
    stand_in->tickets = xcalloc(job->ticket_count, sizeof(struct ticket));
    stand_in->ticket_count = job->ticket_count;
    for (size_t i = 0; i < job->ticket_count; i++)
        stand_in->tickets[i] = (struct ticket){.shape = job->tickets[i].shape, .job = stand_in, .is_first_choice = !i};
    swap_places(queue, job, stand_in);
}

void ticket_queue_put_back(struct ticket_queue *queue, struct sched_job *job, struct sched_job *stand_in)
{
    if (stand_in && stand_in->tickets) {
        swap_places(queue, stand_in, job);
        free_tickets(stand_in);
    } else {
        enter_tickets(queue, job);
    }
}

/* ---- Questions ---- */

size_t ticket_queue_count_jobs(const struct ticket_queue *queue)
{
    return queue->job_count;
}

bool ticket_queue_is_first_of_shape(const struct ticket_queue *queue, const struct ticket *ticket)
{
    return first_ticket(find_shape_queue(queue, ticket->shape)) == ticket;
}

bool ticket_queue_is_last_of_shape(const struct ticket_queue *queue, const struct ticket *ticket)
{
    return find_shape_queue(queue, ticket->shape)->tickets.count == (ticket->item.place ? 1 : 0);
}

uint64_t ticket_queue_turn_of_shape(const struct ticket_queue *queue, const struct shape *shape)
{
    const struct shape_queue *shape_queue = find_shape_queue(queue, shape);
    return shape_queue ? shape_queue_turn(queue, shape_queue) : NO_TURN;
}

/* ---- Priorities ---- */

int64_t ticket_queue_priority_time(const struct ticket_queue *queue)
{
    return queue->priority_time;
}

uint32_t ticket_queue_priority(const struct ticket_queue *queue, const struct shape *shape, int64_t ages_since,
                               uint32_t given)
{
    const struct priority_factors *factors = shape_priority_factors(shape);
    return factors ? priority_factors_priority(factors, ages_since, queue->priority_time) : given;
}

struct reordering {
    const struct ticket_queue *queue;
    bool has_aged, has_changed;
};

static bool weigh_lane(void *context, struct turn_tree_item *item, struct standing *standing)
{
    struct reordering *reordering = context;
    struct lane_queue *lane = CONTAINER_OF(item, struct lane_queue, in_class);
    if (lane->owner) {
        double points = priority_owner_points(lane->owner);
        if (item->has_standing && (reordering->has_aged || points != lane->owner_points))
            reordering->has_changed = true;
        lane->owner_points = points;
        lane_set_offsets(reordering->queue, lane);
    }
    return lane_find_standing(lane, false, standing);
}

static bool find_standing_in_gate(UNUSED void *context, struct turn_tree_item *item, struct standing *standing)
{
    return lane_find_standing(CONTAINER_OF(item, struct lane_queue, in_gate), true, standing);
}

bool ticket_queue_reorder(struct ticket_queue *queue, int64_t time, bool has_new_points)
{
    struct reordering reordering = {
        .queue = queue,
        .has_aged = priority_age_points(queue->rules, time) != priority_age_points(queue->rules, queue->priority_time),
    };
    queue->priority_time = time;
    if (!reordering.has_aged && !has_new_points)
        return false;
    VEC_EACH (item, &queue->waiting_classes)
        turn_tree_renew(&CONTAINER_OF(*item, struct class_queue, in_queue)->lanes, weigh_lane, &reordering);
    VEC_EACH (gate, &queue->gates)
        turn_tree_renew(&(*gate)->lanes, find_standing_in_gate, NULL);
    return reordering.has_changed;
}

/* ---- Lanes at a limit ---- */

static struct gate *get_gate(struct ticket_queue *queue, uint32_t counter, const struct partition *partition)
{
    const uint64_t key[] = {counter, (uintptr_t)partition};
    struct gate *gate = map_get(&queue->gates_by_key, key, sizeof(key));
    if (!gate) {
        gate = xcalloc(1, sizeof(*gate));
        *gate = (struct gate){.counter = counter, .partition = partition};
        map_put(&queue->gates_by_key, key, sizeof(key), gate);
        VEC_PUSH(&queue->gates, gate);
    }
    return gate;
}

void ticket_queue_park(struct ticket_queue *queue, const struct shape *shape, struct shape_size from, uint32_t counter,
                       double above)
{
    struct lane_queue *lane = find_shape_queue(queue, shape)->lane;
    queue->parked_count += !lane->parked_at;
    lane->parked_at = get_gate(queue, counter, shape_partition(shape));
    lane->parked_above = above;
    lane->parked_from = from;
    VEC_PUSH(&queue->newly_parked, lane);
    lane_update(lane);
}

bool ticket_queue_has_parked(const struct ticket_queue *queue)
{
    return queue->parked_count > 0;
}

/* ---- Rules ---- */

/* No branch above the item may hide a job that has this turn and size. */
static void check_branches(const struct turn_tree_item *item, const struct tree_offsets *offsets, uint64_t turn,
                           struct shape_size size)
{
    assert(turn_tree_own_turn(item, offsets) <= turn);
    for (; item; item = item->parent)
        assert(turn_tree_first_turn(item, offsets) <= turn && shape_size_is_at_least(size, item->branch.least));
}

static void check_shape(void *context, void *record)
{
    const struct ticket_queue *queue = context;
    const struct shape_queue *shape_queue = record;
    const struct ticket *first = first_ticket(shape_queue);
    assert(shape_queue->in_lane.has_standing == (first != NULL));
    if (!first)
        return;

    const struct lane_queue *lane = shape_queue->lane;
    uint64_t turn = shape_queue_turn(queue, shape_queue);
    assert(shape_queue->in_lane.standing.id == ticket_job_id(first) && lane->class_queue->in_queue.place);
    check_branches(&shape_queue->in_lane, &lane->offsets, turn, shape_size(first->shape));
    if (lane->parked_at) {
        assert(lane->parked_at == lane->gate && shape_size_is_at_least(shape_size(first->shape), lane->parked_from));
        check_branches(&lane->in_gate, &(struct tree_offsets){0}, turn, gate_size(lane->parked_above));
    } else {
        check_branches(&lane->in_class, &(struct tree_offsets){0}, turn, shape_size(first->shape));
    }
    VEC_EACH (item, &shape_queue->tickets) {
        const struct ticket *ticket = CONTAINER_OF(*item, struct ticket, item);
        const struct sched_job *job = ticket->job;
        assert(find_shape_queue(queue, ticket->shape) == shape_queue);
        assert(ticket >= job->tickets && ticket < job->tickets + job->ticket_count);
        assert(!job->alloc);
    }
}

void ticket_queue_check(const struct ticket_queue *queue)
{
    side_table_visit(&queue->shapes, check_shape, (void *)queue);
}
