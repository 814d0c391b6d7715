/* The order of the jobs that wait, and their bookings. */
#include "sched/internal.h"

struct tier *sched_find_tier(struct sched *sched, uint32_t number)
{
    VEC_EACH (tier, &sched->tiers)
        if (tier->number == number)
            return tier;
    return NULL;
}

uint32_t sched_priority(const struct sched *sched, const struct shape *shape, const struct sched_job *job,
                        uint32_t given)
{
    return shape->merits.standing ? merits_priority(&shape->merits, job->ages_since, sched->weighed_at) : given;
}

uint64_t sched_turn(const struct sched *sched, const struct ticket *ticket)
{
    uint32_t given = ~(uint32_t)(ticket->item.key >> 32);
    return ticket_key(sched_priority(sched, ticket->shape, ticket->job, given), (uint32_t)ticket->item.key);
}

void sched_requeue_shape(struct sched *sched, struct shape *shape)
{
    struct heap *shapes = &sched_find_tier(sched, shape->demand.partition->tier)->shapes;
    const struct heap_item *first = heap_first(&shape->tickets);
    if (first)
        heap_put(shapes, &shape->turn, sched_turn(sched, CONTAINER_OF(first, struct ticket, item)));
    else
        heap_remove(shapes, &shape->turn);
    shape->offered_since = first ? shape->offered_since : 0;
}

void sched_reweigh(struct sched *sched, int64_t now)
{
    VEC(struct shape *) shapes = {0};
    sched->weighed_at = now;
    VEC_EACH (tier, &sched->tiers)
        VEC_EACH (turn, &tier->shapes)
            VEC_PUSH(&shapes, CONTAINER_OF(*turn, struct shape, turn));
    VEC_EACH (shape, &shapes) {
        uint64_t before = (*shape)->turn.key;
        sched_requeue_shape(sched, *shape);
        if ((*shape)->turn.key != before) {
            sched->has_news = true;
            sched->openings++;
        }
    }
    VEC_FREE(&shapes);
}

int64_t sched_weighed_at(const struct sched *sched)
{
    return sched->weighed_at;
}

/* Jobs of one shape differ only in age, so their order never changes and they need no new keys. */
static uint64_t key_in(const struct sched *sched, const struct shape *shape, const struct sched_job *job,
                       uint32_t priority, uint32_t id)
{
    const struct priority_rules *rules = &sched->cluster->settings.priority;
    return ticket_key(shape->merits.standing ? priority_seniority(rules, job->ages_since) : priority, id);
}

static bool is_queued_so(const struct sched *sched, const struct sched_job *job, struct shape *const *shapes,
                         size_t count, uint32_t priority, uint32_t id)
{
    size_t same = 0;
    for (size_t i = 0; i < count; i++) {
        if (shapes[i]->barred != REASON__None)
            continue;
        if (same == job->ticket_count || job->tickets[same].shape != shapes[i] ||
            job->tickets[same++].item.key != key_in(sched, shapes[i], job, priority, id))
            return false;
    }
    return same == job->ticket_count;
}

void sched_enqueue(struct sched *sched, struct sched_job *job, struct shape *const *shapes, size_t count,
                   uint32_t priority, uint32_t id)
{
    if (is_queued_so(sched, job, shapes, count, priority, id))
        return;
    sched_dequeue(sched, job);
    sched->planned_at = 0;
    job->tickets = xcalloc(count, sizeof(struct ticket));
    for (size_t i = 0; i < count; i++) {
        if (shapes[i]->barred != REASON__None)
            continue;
        struct ticket *ticket = &job->tickets[job->ticket_count++];
        *ticket = (struct ticket){.shape = shapes[i], .job = job};
        heap_put(&shapes[i]->tickets, &ticket->item, key_in(sched, shapes[i], job, priority, id));
        /* A job behind an identical one that is blocked changes nothing, unless it can find victims of its own. */
        if (heap_first(&shapes[i]->tickets) == &ticket->item || shapes[i]->preempting) {
            sched_requeue_shape(sched, shapes[i]);
            sched->has_news = true;
        }
    }
}

void sched_dequeue(struct sched *sched, struct sched_job *job)
{
    for (size_t i = 0; i < job->ticket_count; i++) {
        struct ticket *ticket = &job->tickets[i];
        sched->has_news |= ticket->booking || heap_first(&ticket->shape->tickets) == &ticket->item;
        sched->planned_at = 0;
        sched_drop_booking(sched, ticket);
        heap_remove(&ticket->shape->tickets, &ticket->item);
        sched_requeue_shape(sched, ticket->shape);
    }
    free(job->tickets);
    job->tickets = NULL;
    job->ticket_count = 0;
}

struct booking *sched_add_booking(struct sched *sched, struct ticket *ticket)
{
    sched_drop_booking(sched, ticket);
    ticket->booking = xcalloc(1, sizeof(*ticket->booking));
    ticket->booking->ticket = ticket;
    VEC_PUSH(&sched->bookings, ticket->booking);
    return ticket->booking;
}

void sched_drop_booking(struct sched *sched, struct ticket *ticket)
{
    struct booking *booking = ticket->booking;
    if (!booking)
        return;
    sched->openings += booking->holding.placement.count > 0;
    ledger_remove(&sched->booked, &booking->holding);
    holding_done(&booking->holding);
    VEC_DROP(&sched->bookings, booking);
    free(booking);
    ticket->booking = NULL;
}

void sched_want_plan(struct sched *sched, int64_t now)
{
    if (sched->has_news || sched->planned_at != now)
        sched->has_news = sched->wants_plan = true;
}

const struct holding *sched_booking(const struct sched_job *job, int64_t *start)
{
    const struct holding *best = NULL;
    for (size_t i = 0; i < job->ticket_count; i++) {
        const struct booking *booking = job->tickets[i].booking;
        if (!booking || !booking->holding.placement.count)
            continue;
        int64_t time = booking->holding.tenure == TENURE_CLAIMED ? booking->clear_at : booking->holding.start;
        time = time >= FAR ? NEVER : time;
        if (!best || time < *start) {
            best = &booking->holding;
            *start = time;
        }
    }
    return best;
}

static Reason why_of(const struct ticket *ticket)
{
    Reason reason = ticket->shape->waiting_for;
    bool leads = heap_first(&ticket->shape->tickets) == &ticket->item ||
                 (ticket->booking && ticket->booking->holding.tenure == TENURE_CLAIMED);
    return reason == REASON__Resources && !leads ? REASON__Priority : reason;
}

static const struct ticket *telling_ticket(const struct sched_job *job)
{
    const struct ticket *ticket = job->tickets;
    while (ticket + 1 < job->tickets + job->ticket_count && why_of(ticket) != REASON__Resources)
        ticket++;
    return ticket;
}

Reason sched_why(const struct sched_job *job)
{
    return job->ticket_count ? why_of(telling_ticket(job)) : REASON__None;
}

const struct shape *sched_why_shape(const struct sched_job *job)
{
    return job->ticket_count ? telling_ticket(job)->shape : NULL;
}

bool sched_has_queue(const struct sched *sched)
{
    VEC_EACH (tier, &sched->tiers)
        if (tier->shapes.count)
            return true;
    return false;
}
