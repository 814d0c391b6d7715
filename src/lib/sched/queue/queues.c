/* The order of the jobs that wait. */
#include "lib/policy/fair_share.h"
#include "lib/policy/priority.h"
#include "lib/sched/internal.h"

/* Weighing costs about as much for each association and each shape. With few it is done before every pass, and with
 * more at longer and longer intervals, up to PriorityCalcPeriod. */
enum { QUICKLY_WEIGHED = 500, WEIGHED_EACH_SECOND = 10 };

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
    return shape->priority_factors.assoc_policy
               ? priority_factors_priority(&shape->priority_factors, job->ages_since, sched->weighed_at)
               : given;
}

static uint64_t weigh_shape(const void *context, struct shelved *place)
{
    struct shape *shape = CONTAINER_OF(place, struct shape, place);
    const struct sched *sched = context;
    shape->first_turn = shape->first_key;
    if (shape->priority_factors.assoc_policy)
        shape->first_turn =
            ticket_key(priority_factors_priority(&shape->priority_factors, shape->first_ages_since, sched->weighed_at),
                       (uint32_t)shape->first_key);
    return shape->first_turn;
}

void shape_take_turn(const struct sched *sched, struct shape *shape)
{
    const struct heap_item *first = heap_first(&shape->tickets);
    if (first && (first->key != shape->first_key || !sched->is_in_pass)) {
        shape->first_key = first->key;
        shape->first_ages_since = CONTAINER_OF(first, struct ticket, item)->job->ages_since;
        weigh_shape(sched, &shape->place);
    }
    shelf_set_turn(&shape->place, first ? shape->first_turn : NO_TURN);
}

void sched_requeue_shape(struct sched *sched, struct shape *shape)
{
    uint64_t before = shape->place.turn;
    shape_take_turn(sched, shape);
    if (shape->place.turn < before && shape->form->frontier.has_begun)
        frontier_done(&shape->form->frontier);
    form_requeue(shape->form);
    shape->offered_since = shape->tickets.count ? shape->offered_since : 0;
}

/* Returns whether any has changed. */
static bool note_fair_shares(struct sched *sched)
{
    bool changed = false;
    for (size_t i = 0; sched->policy && i < sched->policy->in_order.count; i++) {
        double share = sched->policy->in_order.items[i]->fair_share;
        if (i == sched->fair_shares.count)
            VEC_PUSH(&sched->fair_shares, -1);
        changed |= sched->fair_shares.items[i] != share;
        sched->fair_shares.items[i] = share;
    }
    return changed;
}

static void requeue_all(struct sched *sched)
{
    VEC(struct form *) forms = {0};
    VEC_EACH (tier, &sched->tiers)
        VEC_EACH (turn, &tier->forms)
            VEC_PUSH(&forms, CONTAINER_OF(*turn, struct form, turn));
    VEC_EACH (form, &forms) {
        sched->has_news |= shelf_renew(&(*form)->shapes, weigh_shape, sched);
        form_requeue(*form);
    }
    VEC_FREE(&forms);
}

void sched_weigh(struct sched *sched, double exactly, bool regardless)
{
    const struct priority_rules *rules = &sched->cluster->settings.priority;
    int64_t now = (int64_t)exactly;
    size_t members = sched->policy ? sched->policy->in_order.count : 0;
    bool has_aged = now >= sched->ages_at || now < sched->weighed_at,
         is_due =
             members != sched->fair_shares.count || (now - sched->weighed_at) * WEIGHED_EACH_SECOND + QUICKLY_WEIGHED >=
                                                        (int64_t)(members + sched->shapes.count);
    if (!regardless && !has_aged && !(rules->multifactor && rules->fair_share && is_due))
        return;
    if (sched->policy)
        policy_rank(sched->policy, exactly);
    sched->weighed_at = now;
    sched->ages_at = priority_next_change(rules, now);
    if (note_fair_shares(sched) || has_aged)
        requeue_all(sched);
}

int64_t sched_weighing_time(const struct sched *sched)
{
    VEC_EACH (tier, &sched->tiers)
        if (tier->forms.count)
            return sched->ages_at;
    return NEVER;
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
    return ticket_key(shape->priority_factors.assoc_policy ? priority_seniority(rules, job->ages_since) : priority, id);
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

static bool would_be_passed_over(const struct sched *sched, const struct shape *shape)
{
    const struct form *form = shape->form;
    return form->tried_in == sched->passes && shape->place.turn > form->last_turn &&
           bars_stop(&form->passed_over, shape->place.bulk);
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
        *ticket = (struct ticket){.shape = shapes[i], .job = job, .is_first_choice = ticket == job->tickets};
        heap_put(&shapes[i]->tickets, &ticket->item, key_in(sched, shapes[i], job, priority, id));
        /* A job behind an identical one that is blocked changes nothing, unless it can find victims of its own. */
        if (heap_first(&shapes[i]->tickets) == &ticket->item || shapes[i]->preempting) {
            sched_requeue_shape(sched, shapes[i]);
            sched->has_news |= !would_be_passed_over(sched, shapes[i]);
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
