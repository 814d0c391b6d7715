#include "lib/sched/queue/ticket_queue.h"

#include <assert.h>

#include "lib/sched/queue/shape_tree.h"

/* The classes of all partitions of one PriorityTier. */
struct tier_queue {
    uint32_t number;
    struct heap classes; /* those with a shape to be tried, by that shape's turn */
};

struct class_queue {
    struct tier_queue *tier;
    struct heap_item in_tier;
    struct shape_tree shapes;
    struct shape_queue *next; /* the shape that is to be tried; or NULL */
    /* Of the last walk that came to this class. */
    uint64_t walk, last_turn;
    struct size_bounds skipped;
    struct shape_tree_cursor cursor;
};

struct shape_queue {
    /* What the turn of the shape's first job follows from. It is all here, since reordering reads it for each shape. */
    struct priority_factors factors;
    uint64_t first_key;
    int64_t first_ages_since;
    uint64_t first_turn;
    struct shape_tree_item in_class; /* has that turn, unless a walk has skipped the shape */
    struct class_queue *class_queue; /* NULL until a job has waited under the shape */
    struct heap tickets;
    bool is_out_of_turn; /* the walk must give the shape its turn back */
};

struct ticket_queue {
    const struct priority_rules *rules;
    int64_t priority_time;
    VEC(struct tier_queue) tiers; /* highest first */
    struct side_table classes;    /* of struct class_queue */
    struct side_table shapes;     /* of struct shape_queue */

    bool is_walking;
    uint64_t walk; /* counts them */
    size_t walk_tier;
    VEC(struct ticket *) set_aside;
    VEC(struct shape_queue *) out_of_turn;
    VEC(struct class_queue *) walked;
};

static void class_queue_done(void *record)
{
    struct class_queue *class_queue = record;
    VEC_FREE(&class_queue->skipped);
    shape_tree_cursor_done(&class_queue->cursor);
}

static void shape_queue_done(void *record)
{
    struct shape_queue *shape_queue = record;
    heap_done(&shape_queue->tickets);
}

static struct tier_queue *find_tier(const struct ticket_queue *queue, uint32_t number)
{
    VEC_EACH (tier, &queue->tiers)
        if (tier->number == number)
            return tier;
    return NULL;
}

static int by_highest_tier(const void *a, const void *b)
{
    return COMPARE(((const struct tier_queue *)b)->number, ((const struct tier_queue *)a)->number);
}

struct ticket_queue *ticket_queue_new(const struct cluster *cluster)
{
    struct ticket_queue *queue = xcalloc(1, sizeof(*queue));
    queue->rules = &cluster->settings.priority;
    queue->classes = side_table_for(sizeof(struct class_queue), class_queue_done);
    queue->shapes = side_table_for(sizeof(struct shape_queue), shape_queue_done);
    VEC_EACH (partition, &cluster->partitions)
        if (!find_tier(queue, partition->tier))
            VEC_PUSH(&queue->tiers, (struct tier_queue){.number = partition->tier});
    VEC_SORT(&queue->tiers, by_highest_tier);
    return queue;
}

struct job_visitor {
    void (*visit)(void *context, const struct sched_job *job);
    void *context;
};

static void visit_jobs_of_shape(void *context, void *record)
{
    const struct job_visitor *visitor = context;
    const struct shape_queue *shape_queue = record;
    VEC_EACH (item, &shape_queue->tickets) {
        const struct ticket *ticket = CONTAINER_OF(*item, struct ticket, item);
        if (ticket->is_first_choice)
            visitor->visit(visitor->context, ticket->job);
    }
}

void ticket_queue_visit_jobs(const struct ticket_queue *queue,
                             void (*visit)(void *context, const struct sched_job *job), void *context)
{
    side_table_visit(&queue->shapes, visit_jobs_of_shape, &(struct job_visitor){.visit = visit, .context = context});
}

struct ticket_lists {
    struct ticket **items;
    size_t count, capacity;
};

static void gather_tickets(void *context, const struct sched_job *job)
{
    VEC_PUSH((struct ticket_lists *)context, job->tickets);
}

void ticket_queue_free(struct ticket_queue *queue)
{
    struct ticket_lists left = {0};
    ticket_queue_visit_jobs(queue, gather_tickets, &left);
    VEC_EACH (tier, &queue->tiers)
        heap_done(&tier->classes);
    VEC_FREE(&queue->tiers);
    side_table_done(&queue->classes);
    side_table_done(&queue->shapes); /* which writes to the tickets */
    VEC_EACH (tickets, &left)
        free(*tickets);
    VEC_FREE(&left);
    VEC_FREE(&queue->set_aside);
    VEC_FREE(&queue->out_of_turn);
    VEC_FREE(&queue->walked);
    free(queue);
}

/* NULL if no job has ever waited under the shape. */
static struct shape_queue *find_shape_queue(const struct ticket_queue *queue, const struct shape *shape)
{
    return side_table_find(&queue->shapes, shape_slot(shape));
}

static struct shape_queue *get_shape_queue(struct ticket_queue *queue, const struct shape *shape)
{
    struct shape_queue *shape_queue = side_table_at(&queue->shapes, shape_slot(shape));
    if (shape_queue->class_queue)
        return shape_queue;
    struct class_queue *class_queue = side_table_at(&queue->classes, shape_slot_of_class(shape));
    if (!class_queue->tier)
        class_queue->tier = find_tier(queue, shape_partition(shape)->tier);
    if (shape_priority_factors(shape))
        shape_queue->factors = *shape_priority_factors(shape);
    shape_queue->class_queue = class_queue;
    shape_tree_add(&class_queue->shapes, &shape_queue->in_class, shape_size(shape));
    return shape_queue;
}

static struct ticket *first_ticket(const struct shape_queue *shape_queue)
{
    struct heap_item *item = heap_first(&shape_queue->tickets);
    return item ? CONTAINER_OF(item, struct ticket, item) : NULL;
}

/* Puts the class in its tier by the first of its shapes that is to be tried, or takes it out if there is none. */
static void place_class(const struct ticket_queue *queue, struct class_queue *class_queue)
{
    struct shape_tree_item *next;
    if (queue->is_walking && class_queue->walk == queue->walk)
        next = shape_tree_search(&class_queue->shapes, &class_queue->skipped, &class_queue->cursor);
    else
        next = shape_tree_first(&class_queue->shapes);
    if (next) {
        class_queue->next = CONTAINER_OF(next, struct shape_queue, in_class);
        heap_put(&class_queue->tier->classes, &class_queue->in_tier, next->turn);
    } else {
        class_queue->next = NULL;
        heap_remove(&class_queue->tier->classes, &class_queue->in_tier);
    }
}

static uint64_t weigh_first_job(const void *context, struct shape_tree_item *item)
{
    const struct ticket_queue *queue = context;
    struct shape_queue *shape_queue = CONTAINER_OF(item, struct shape_queue, in_class);
    shape_queue->first_turn = shape_queue->first_key;
    if (shape_queue->factors.assoc_policy) {
        uint32_t priority =
            priority_factors_priority(&shape_queue->factors, shape_queue->first_ages_since, queue->priority_time);
        shape_queue->first_turn = queue_turn(priority, (uint32_t)shape_queue->first_key);
    }
    return shape_queue->first_turn;
}

/* Gives the shape the turn of its first job, or none if it has no job. */
static void give_turn(const struct ticket_queue *queue, struct shape_queue *shape_queue)
{
    const struct ticket *first = first_ticket(shape_queue);
    /* No priority changes during a walk. */
    if (first && (first->item.key != shape_queue->first_key || !queue->is_walking)) {
        shape_queue->first_key = first->item.key;
        shape_queue->first_ages_since = first->job->ages_since;
        weigh_first_job(queue, &shape_queue->in_class);
    }
    shape_tree_set_turn(&shape_queue->in_class, first ? shape_queue->first_turn : NO_TURN);
}

/* Call when the shape's first job may have changed. */
static void place_shape(const struct ticket_queue *queue, struct shape_queue *shape_queue)
{
    uint64_t before = shape_queue->in_class.turn;
    give_turn(queue, shape_queue);
    if (shape_queue->in_class.turn < before)
        shape_tree_cursor_done(&shape_queue->class_queue->cursor);
    place_class(queue, shape_queue->class_queue);
}

/* The key orders the jobs of one shape. Under priority factors, that order is by age alone. */
static uint64_t key_under(const struct ticket_queue *queue, const struct shape *shape, const struct sched_job *job,
                          const struct queue_request *request)
{
    bool is_weighed = shape_priority_factors(shape);
    return queue_turn(is_weighed ? priority_seniority(queue->rules, job->ages_since) : request->priority, request->id);
}

void ticket_queue_add(struct ticket_queue *queue, struct sched_job *job, const struct queue_request *request)
{
    assert(!queue->is_walking && !job->tickets);
    for (size_t i = 0; i < request->shape_count; i++) {
        struct shape *shape = request->shapes[i];
        if (shape_bar(shape) != REASON__None)
            continue;
        if (!job->tickets)
            job->tickets = xcalloc(request->shape_count, sizeof(struct ticket));
        struct shape_queue *shape_queue = get_shape_queue(queue, shape);
        struct ticket *ticket = &job->tickets[job->ticket_count++];
        *ticket = (struct ticket){.shape = shape, .job = job, .is_first_choice = ticket == job->tickets};
        heap_put(&shape_queue->tickets, &ticket->item, key_under(queue, shape, job, request));
        if (first_ticket(shape_queue) == ticket)
            place_shape(queue, shape_queue);
    }
}

bool ticket_queue_has_as_requested(const struct ticket_queue *queue, const struct sched_job *job,
                                   const struct queue_request *request)
{
    size_t matched = 0;
    for (size_t i = 0; i < request->shape_count; i++) {
        const struct shape *shape = request->shapes[i];
        if (shape_bar(shape) != REASON__None)
            continue;
        if (matched == job->ticket_count)
            return false;
        const struct ticket *ticket = &job->tickets[matched++];
        if (ticket->shape != shape || ticket->item.key != key_under(queue, shape, job, request))
            return false;
    }
    return matched == job->ticket_count;
}

static bool is_set_aside(const struct ticket *ticket)
{
    return !ticket->item.place;
}

void ticket_queue_remove(struct ticket_queue *queue, struct sched_job *job)
{
    for (size_t i = 0; i < job->ticket_count; i++) {
        struct ticket *ticket = &job->tickets[i];
        struct shape_queue *shape_queue = find_shape_queue(queue, ticket->shape);
        assert(!ticket->booking);
        if (is_set_aside(ticket))
            VEC_DROP(&queue->set_aside, ticket);
        else
            heap_remove(&shape_queue->tickets, &ticket->item);
        place_shape(queue, shape_queue);
    }
    free(job->tickets);
    job->tickets = NULL;
    job->ticket_count = 0;
}

void ticket_queue_forget_shape(struct ticket_queue *queue, const struct shape *shape)
{
    struct shape_queue *shape_queue = find_shape_queue(queue, shape);
    if (!shape_queue)
        return;
    assert(!queue->is_walking && !shape_queue->tickets.count);
    shape_tree_remove(&shape_queue->class_queue->shapes, &shape_queue->in_class);
    side_table_renew(&queue->shapes, shape_slot(shape));
}

bool ticket_queue_is_empty(const struct ticket_queue *queue)
{
    VEC_EACH (tier, &queue->tiers)
        if (tier->classes.count)
            return false;
    return true;
}

bool ticket_queue_is_first_of_shape(const struct ticket_queue *queue, const struct ticket *ticket)
{
    return first_ticket(find_shape_queue(queue, ticket->shape)) == ticket;
}

bool ticket_queue_is_last_of_shape(const struct ticket_queue *queue, const struct ticket *ticket)
{
    return find_shape_queue(queue, ticket->shape)->tickets.count == (is_set_aside(ticket) ? 0 : 1);
}

uint64_t ticket_queue_turn_of_shape(const struct ticket_queue *queue, const struct shape *shape)
{
    const struct shape_queue *shape_queue = find_shape_queue(queue, shape);
    return shape_queue ? shape_queue->in_class.turn : NO_TURN;
}

void ticket_queue_set_priority_time(struct ticket_queue *queue, int64_t time)
{
    queue->priority_time = time;
}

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

bool ticket_queue_reorder(struct ticket_queue *queue)
{
    VEC(struct class_queue *) all = {0};
    bool changed = false;
    VEC_EACH (tier, &queue->tiers)
        VEC_EACH (item, &tier->classes)
            VEC_PUSH(&all, CONTAINER_OF(*item, struct class_queue, in_tier));
    VEC_EACH (class_queue, &all) {
        if (shape_tree_renew(&(*class_queue)->shapes, weigh_first_job, queue))
            changed = true;
        place_class(queue, *class_queue);
    }
    VEC_FREE(&all);
    return changed;
}

void ticket_queue_begin_walk(struct ticket_queue *queue)
{
    assert(!queue->is_walking);
    queue->is_walking = true;
    queue->walk++;
    queue->walk_tier = 0;
}

/* Of a job's tickets that have this turn in this tier, the one that it lists first. */
static struct ticket *first_choice(const struct ticket_queue *queue, struct sched_job *job,
                                   const struct tier_queue *tier, uint64_t turn)
{
    for (struct ticket *ticket = job->tickets;; ticket++) {
        const struct shape_queue *shape_queue = find_shape_queue(queue, ticket->shape);
        if (shape_queue->in_class.turn == turn && shape_queue->class_queue->tier == tier)
            return ticket;
    }
}

static void walk_into(struct ticket_queue *queue, const struct shape_queue *shape_queue)
{
    struct class_queue *class_queue = shape_queue->class_queue;
    class_queue->last_turn = shape_queue->in_class.turn;
    if (class_queue->walk == queue->walk)
        return;
    class_queue->walk = queue->walk;
    class_queue->skipped.count = 0;
    VEC_PUSH(&queue->walked, class_queue);
}

struct ticket *ticket_queue_next(struct ticket_queue *queue)
{
    while (queue->walk_tier < queue->tiers.count && !queue->tiers.items[queue->walk_tier].classes.count)
        queue->walk_tier++;
    if (queue->walk_tier == queue->tiers.count)
        return NULL;
    const struct tier_queue *tier = &queue->tiers.items[queue->walk_tier];
    const struct shape_queue *shape_queue = CONTAINER_OF(heap_first(&tier->classes), struct class_queue, in_tier)->next;
    struct ticket *ticket = first_ticket(shape_queue);
    if (!ticket->is_first_choice) {
        ticket = first_choice(queue, ticket->job, tier, shape_queue->in_class.turn);
        shape_queue = find_shape_queue(queue, ticket->shape);
    }
    walk_into(queue, shape_queue);
    return ticket;
}

static void note_out_of_turn(struct ticket_queue *queue, struct shape_queue *shape_queue)
{
    if (!shape_queue->is_out_of_turn)
        VEC_PUSH(&queue->out_of_turn, shape_queue);
    shape_queue->is_out_of_turn = true;
}

void ticket_queue_set_aside(struct ticket_queue *queue, struct ticket *ticket)
{
    struct shape_queue *shape_queue = find_shape_queue(queue, ticket->shape);
    heap_remove(&shape_queue->tickets, &ticket->item);
    VEC_PUSH(&queue->set_aside, ticket);
    note_out_of_turn(queue, shape_queue);
    place_shape(queue, shape_queue);
}

void ticket_queue_skip_shape(struct ticket_queue *queue, const struct shape *shape)
{
    struct shape_queue *shape_queue = find_shape_queue(queue, shape);
    note_out_of_turn(queue, shape_queue);
    shape_tree_set_turn(&shape_queue->in_class, NO_TURN);
    place_class(queue, shape_queue->class_queue);
}

void ticket_queue_skip_larger(struct ticket_queue *queue, const struct shape *shape, const struct shape_size *sizes,
                              size_t count)
{
    struct class_queue *class_queue = find_shape_queue(queue, shape)->class_queue;
    for (size_t i = 0; i < count; i++)
        size_bounds_add(&class_queue->skipped, sizes[i]);
}

void ticket_queue_end_walk(struct ticket_queue *queue)
{
    VEC_EACH (ticket, &queue->set_aside)
        heap_put(&find_shape_queue(queue, (*ticket)->shape)->tickets, &(*ticket)->item, (*ticket)->item.key);
    VEC_EACH (shape_queue, &queue->out_of_turn) {
        (*shape_queue)->is_out_of_turn = false;
        give_turn(queue, *shape_queue);
    }
    queue->is_walking = false;
    VEC_EACH (class_queue, &queue->walked) {
        shape_tree_cursor_done(&(*class_queue)->cursor);
        place_class(queue, *class_queue);
    }
    queue->set_aside.count = 0;
    queue->out_of_turn.count = 0;
    queue->walked.count = 0;
}

bool ticket_queue_would_have_skipped(const struct ticket_queue *queue, const struct shape *shape)
{
    const struct shape_queue *shape_queue = find_shape_queue(queue, shape);
    const struct class_queue *class_queue = shape_queue->class_queue;
    return class_queue->walk == queue->walk && shape_queue->in_class.turn > class_queue->last_turn &&
           size_bounds_rule_out(&class_queue->skipped, shape_queue->in_class.size);
}

static void check_shape(void *context, void *record)
{
    const struct ticket_queue *queue = context;
    const struct shape_queue *shape_queue = record;
    const struct ticket *first = first_ticket(shape_queue);
    assert(!shape_queue->is_out_of_turn);
    if (!first) {
        assert(!shape_queue->class_queue || shape_queue->in_class.turn == NO_TURN);
        return;
    }
    const struct class_queue *class_queue = shape_queue->class_queue;
    assert(shape_queue->first_key == first->item.key);
    assert(shape_queue->in_class.turn == shape_queue->first_turn);
    assert(class_queue->in_tier.place && class_queue->in_tier.key <= shape_queue->first_turn);
    assert(class_queue->next && class_queue->next->in_class.turn == class_queue->in_tier.key);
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
    assert(!queue->is_walking);
    side_table_visit(&queue->shapes, check_shape, (void *)queue);
    VEC_EACH (tier, &queue->tiers)
        VEC_EACH (item, &tier->classes)
            assert(first_ticket(CONTAINER_OF(*item, struct class_queue, in_tier)->next));
}
