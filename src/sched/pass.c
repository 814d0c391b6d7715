/* One scheduling pass. */
#include "sched/pass.h"

/* How often a job is tried again when its limit eases with time. */
enum { RETRY_S = 60 };

static void attempt_done(struct attempt *attempt)
{
    holding_done(&attempt->holding);
}

/* One of a shape's two demands. */
struct aim {
    const struct demand *demand;
    struct trial *trial;
};

/* Whether it could run on the nodes in service, were they empty. */
static bool is_reachable(const struct sched *sched, struct aim aim)
{
    if (aim.trial->reachable_at != sched->node_changes) {
        aim.trial->reachable = place(aim.demand, sched->serving, sched->usable, NULL);
        aim.trial->lacks_gpus = !aim.trial->reachable && place(aim.demand, sched->whole, sched->usable, NULL);
        aim.trial->reachable_at = sched->node_changes;
    }
    return aim.trial->reachable;
}

static struct line *line_of(const struct pass *pass, const struct shape *shape)
{
    const struct cluster *cluster = pass->sched->cluster;
    return &pass->lines[shape->reserve ? cluster->partitions.count + shape->reserve->number
                                       : (size_t)(shape->demand.partition - cluster->partitions.items)];
}

static struct attempt attempt_for(struct pass *pass, struct shape *shape, struct ticket *ticket, size_t rank)
{
    size_t blocked_from = line_of(pass, shape)->blocked_from;
    return (struct attempt){pass, shape, ticket, blocked_from && blocked_from <= rank,
                            holding_for(shape, ticket ? ticket->job : NULL, pass->now, rank)};
}

void pass_book_waiters(struct pass *pass)
{
    for (; pass->booked < pass->waiters.count; pass->booked++) {
        const struct waiter *waiter = &pass->waiters.items[pass->booked];
        if (waiter->ticket && waiter->wish.demand)
            timeline_book(&pass->timeline, waiter->ticket, waiter->wish, pass->booked);
    }
}

/* By what it asks for, against running jobs alone. */
static bool is_within_limits(struct attempt *attempt)
{
    struct window window = window_of(attempt);
    size_t rank = attempt->holding.rank;
    attempt->holding.rank = 0;
    gauges_draw(window.sched, &attempt->holding, &attempt->shape->asked);
    attempt->breach = gauges_check(&window);
    attempt->holding.rank = rank;
    return !attempt->breach.found;
}

/* A job that starts when it was meant to takes what was booked, since later bookings were fitted around that. */
static bool take_booking(struct attempt *attempt, struct aim aim)
{
    const struct booking *booking = attempt->ticket ? attempt->ticket->booking : NULL;
    struct window window = window_of(attempt);
    if (!booking || booking->searched_at != window.sched->openings || booking->holding.start > window.now ||
        booking->eased != (aim.demand == &attempt->shape->eased))
        return false;
    attempt->holding.placement.count = 0;
    VEC_EACH (part, &booking->holding.placement)
        VEC_PUSH(&attempt->holding.placement, *part);
    gauges_draw(window.sched, &attempt->holding, NULL);
    return attempt->as_booked = window_has_room(&window) && !gauges_check(&window).found;
}

static bool place_now(struct attempt *attempt, struct aim aim)
{
    struct window window = window_of(attempt);
    return gauges_place(&window, aim.demand, window_view(&window), window.sched->usable, &attempt->breach);
}

/* With --time-min, it takes as much of its time as there is. */
static bool place_shortened(struct attempt *attempt, struct aim aim)
{
    const struct request *request = &aim.demand->request;
    struct holding *holding = &attempt->holding;
    struct window window = window_of(attempt);
    int64_t full_end = holding->end;
    uint32_t good = request->least_minutes, limit = request->time_limit_min - 1;
    if (!good || good > limit)
        return false;
    holding->end = holding->start + (int64_t)good * 60;
    bool fits = place_now(attempt, aim);
    while (fits && good < limit) {
        uint32_t probe = limit - (limit - good) / 2;
        holding->end = holding->start + (int64_t)probe * 60;
        if (window_has_room(&window) && !gauges_check(&window).found)
            good = probe;
        else
            limit = probe - 1;
    }
    holding->end = fits ? holding->start + (int64_t)good * 60 : full_end;
    return fits;
}

static enum outcome try_aim(struct attempt *attempt, struct aim aim)
{
    struct pass *pass = attempt->pass;
    struct sched *sched = pass->sched;
    size_t rank = attempt->holding.rank;
    /* Until something is released, what did not fit still does not. */
    if (aim.trial->failed_at == sched->releases)
        return NO_ROOM;
    bool contested = pass->waiters.count || sched->booked.all.count;
    if (contested && !place(aim.demand, sched->free, sched->usable, NULL)) {
        aim.trial->failed_at = sched->releases;
        return NO_ROOM;
    }
    if (attempt->behind && !sched->cluster->settings.backfill)
        return ROOM_IS_PROMISED;
    pass_book_waiters(pass);
    if (take_booking(attempt, aim) || place_now(attempt, aim) || (contested && place_shortened(attempt, aim)))
        return FITS;
    if (!contested && !attempt->breach.found)
        aim.trial->failed_at = sched->releases;
    if (!attempt->breach.found)
        return contested ? ROOM_IS_PROMISED : NO_ROOM;
    attempt->holding.rank = 0;
    bool by_bookings = place_now(attempt, aim) || !attempt->breach.found;
    attempt->holding.rank = rank;
    return by_bookings ? ROOM_IS_PROMISED : OVER_LIMIT;
}

/* A second is added, since the time of the offer was rounded down. */
int64_t sched_holds_out_until(const struct sched_job *job, const struct shape *shape)
{
    uint32_t patience_s = request_patience_s(&shape->demand.request);
    return job->holds_out_since && patience_s ? job->holds_out_since + patience_s + 1 : 0;
}

/* Whether the job turns down the worse set that it could have now. Its patience runs from the first such offer, so a
 * long queue does not use it up. */
static bool holds_out(struct pass *pass, const struct ticket *ticket)
{
    struct sched_job *job = ticket->job;
    struct shape *shape = ticket->shape;
    shape->offered_since = shape->offered_since ? shape->offered_since : pass->now;
    if (!job->holds_out_since)
        job->holds_out_since = MAX(shape->offered_since, job->eligible_since);
    int64_t until = sched_holds_out_until(job, shape);
    if (pass->now >= until)
        return false;
    pass->sched->wake_at = MIN(pass->sched->wake_at, until);
    return true;
}

/* Changes the aim if the job settles for worse links, or more switches. */
static enum outcome try_both_aims(struct attempt *attempt, struct aim *aim, bool *turned_down)
{
    struct shape *shape = attempt->shape;
    uint32_t patience_s = request_patience_s(&shape->demand.request);
    struct aim eased = {&shape->eased, &shape->eased_trial};
    enum outcome outcome = try_aim(attempt, *aim);
    if (outcome == FITS || outcome == OVER_LIMIT || (shape->demand.request.links.mode != LINKS_REQUIRE && !patience_s))
        return outcome;
    enum outcome with_worse = try_aim(attempt, eased);
    *turned_down =
        with_worse == FITS &&
        (!patience_s || (is_reachable(attempt->pass->sched, *aim) && holds_out(attempt->pass, attempt->ticket)));
    shape->offered_since = with_worse == FITS ? shape->offered_since : 0;
    if (!patience_s || *turned_down)
        return outcome;
    *aim = eased;
    return with_worse;
}

static void start(struct attempt *attempt)
{
    struct pass *pass = attempt->pass;
    struct sched *sched = pass->sched;
    struct sched_job *job = attempt->ticket->job;
    uint64_t openings = sched->openings;
    job->holds_out_since = 0;
    attempt->holding.job_id = (uint32_t)attempt->ticket->item.key;
    attempt->holding.backfilled = attempt->behind;
    /* What was kept for it in another partition is now free, and jobs that it blocked there have had their turn. */
    for (size_t i = 0; job->ticket_count > 1 && i < pass->waiters.count; i++) {
        struct waiter *waiter = &pass->waiters.items[i];
        if (waiter->ticket && waiter->ticket->job == job) {
            waiter->ticket = NULL;
            pass->again = true;
        }
    }
    size_t entered = sched->booked.all.count;
    bool as_planned = attempt->as_booked && job->ticket_count == 1;
    sched_dequeue(sched, job);
    sched->openings = as_planned ? openings : sched->openings;
    sched_adopt(sched, job, &attempt->holding);
    attempt->holding = (struct holding){0};
    timeline_note(&pass->timeline, entered == sched->booked.all.count ? job->holding : NULL);
    VEC_PUSH(pass->starts, job);
}

void pass_set_aside(struct pass *pass, struct ticket *ticket, struct wish wish)
{
    VEC_PUSH(&pass->waiters, (struct waiter){ticket, wish, sched_turn(pass->sched, ticket)});
    if (ticket->booking)
        ticket->booking->seen_in = pass->sched->passes;
    heap_remove(&ticket->shape->tickets, &ticket->item);
}

/* The job is to be booked, if its partition's plan has room. */
static void join_line(struct pass *pass, struct ticket *ticket, struct wish wish)
{
    struct line *line = line_of(pass, ticket->shape);
    const struct standing *standing = ticket->shape->standing;
    if ((standing && !standing->reserves) ||
        (line->length >= pass->sched->cluster->settings.plan_depth && !wish.is_first))
        return;
    line->length++;
    ticket->shape->in_line = wish.demand;
    pass_set_aside(pass, ticket, wish);
}

static Reason wait_for_limit(const struct attempt *attempt)
{
    const struct cap *cap = attempt->breach.cap;
    struct sched *sched = attempt->pass->sched;
    attempt->shape->cap = cap;
    if (cap && (cap->spent || cap->kind->measure == MEASURE_MINUTES))
        sched->wake_at = MIN(sched->wake_at, attempt->pass->now + RETRY_S);
    return cap ? REASON__OverLimit : REASON__Licenses;
}

static Reason wait_for_room(struct attempt *attempt, struct aim aim, enum outcome outcome, bool turned_down)
{
    struct pass *pass = attempt->pass;
    struct shape *shape = attempt->shape;
    struct window window = window_of(attempt);
    struct line *line = line_of(pass, shape);
    shape->kept_out_by = window_find_reserve(&window, aim.demand, pass->sched->serving);
    bool yields = outcome != NO_ROOM && (shape->reserve ? line->length : pass->waiters.count);
    bool leads = !attempt->behind && !shape->kept_out_by && !yields;
    line->blocked_from = leads ? pass->waiters.count + 1 : line->blocked_from;
    join_line(pass, attempt->ticket,
              (struct wish){aim.demand, turned_down ? sched_holds_out_until(attempt->ticket->job, shape) : 0, leads});
    bool for_links = turned_down && !shape->demand.request.most_switches;
    return shape->kept_out_by ? REASON__ReqNodeNotAvail
           : for_links        ? REASON__GpuLinks
           : leads            ? REASON__Resources
                              : REASON__Priority;
}

/* Starts the job and returns None, or says why not. */
static Reason try_ticket(struct pass *pass, struct ticket *ticket)
{
    struct shape *shape = ticket->shape;
    struct aim aim = {&shape->demand, &shape->trial};
    bool turned_down = false;
    SCOPED(attempt, attempt);
    attempt = attempt_for(pass, shape, ticket, pass->waiters.count);
    if (!is_within_limits(&attempt))
        return wait_for_limit(&attempt);

    /* Having cleared a linked set, it does not take the first pieces to come free. */
    bool committed = has_claim(ticket) && tres_get(&shape->asked, "gres/gpu") > 1;
    enum outcome outcome = committed ? NO_ROOM : try_both_aims(&attempt, &aim, &turned_down);
    if (outcome == OVER_LIMIT)
        return wait_for_limit(&attempt);
    if (outcome == NO_ROOM && !has_claim(ticket) && !is_reachable(pass->sched, aim)) {
        shape->lacks_gpus = aim.trial->lacks_gpus;
        return REASON__ReqNodeNotAvail;
    }
    enum outcome by_force = outcome == FITS ? FITS : pass_preempt(&attempt, aim.demand);
    if (by_force == FITS) {
        start(&attempt);
        return REASON__None;
    }
    if (by_force == ROOM_IS_PROMISED)
        return REASON__Resources;
    if (has_claim(ticket)) {
        sched_drop_booking(pass->sched, ticket);
        timeline_note(&pass->timeline, NULL);
        pass->again = true;
    }
    shape->preempting = false;
    return wait_for_room(&attempt, aim, outcome, turned_down);
}

/* A job that is first in several partitions of a tier tries them in the order in which it lists them. */
static struct ticket *next_ticket(const struct tier *tier)
{
    const struct heap_item *turn = heap_first(&tier->shapes);
    const struct shape *shape = CONTAINER_OF(turn, struct shape, turn);
    struct ticket *ticket = CONTAINER_OF(heap_first(&shape->tickets), struct ticket, item)->job->tickets;
    while (!ticket->shape->turn.place || ticket->shape->turn.key != turn->key ||
           ticket->shape->demand.partition->tier != tier->number)
        ticket++;
    return ticket;
}

/* Those behind a blocked job of their own shape are blocked too, unless they can find victims of their own. */
static void take_turn(struct pass *pass, struct tier *tier, struct ticket *ticket)
{
    struct sched *sched = pass->sched;
    struct shape *shape = ticket->shape;
    size_t waiters = pass->waiters.count;
    Reason reason = shape->waiting_for;
    if (shape->blocked_in != sched->passes) {
        shape->in_line = NULL;
        shape->cap = NULL;
        shape->kept_out_by = NULL;
        shape->preempting = shape->lacks_gpus = false;
        reason = shape->waiting_for = try_ticket(pass, ticket);
    } else if (shape->preempting || has_claim(ticket)) {
        reason = try_ticket(pass, ticket);
    } else if (shape->in_line) {
        join_line(pass, ticket, (struct wish){shape->in_line});
    }
    if (reason == REASON__None)
        return;
    if (shape->blocked_in != sched->passes)
        VEC_PUSH(&pass->skipped, shape);
    shape->blocked_in = sched->passes;
    if (pass->waiters.count > waiters && shape->tickets.count)
        sched_requeue_shape(sched, shape);
    else
        heap_remove(&tier->shapes, &shape->turn);
}

static void pass_begin(struct pass *pass, struct sched *sched, int64_t now, struct sched_starts *starts)
{
    *pass = (struct pass){sched, now, starts, {sched, now}};
    pass->lines = xcalloc(sched->cluster->partitions.count + sched->reserves.count, sizeof(struct line));
    sched->passes++;
    sched->openings += sched->latest_released_end > now;
    sched->latest_released_end = 0;
    sched->verdicts.count = 0;
    sched->wake_at = NEVER;
    VEC_EACH (reserve, &sched->reserves)
        if ((*reserve)->holding.end > now)
            sched->wake_at = MIN(sched->wake_at, (*reserve)->holding.end);
}

static void run(struct pass *pass)
{
    struct sched *sched = pass->sched;
    VEC_EACH (tier, &sched->tiers)
        while (tier->shapes.count)
            take_turn(pass, tier, next_ticket(tier));
    if (sched->wants_plan)
        pass_book_waiters(pass);
    sched_resume_yielding(sched);
    VEC_EACH (waiter, &pass->waiters)
        if (waiter->ticket)
            heap_put(&waiter->ticket->shape->tickets, &waiter->ticket->item, waiter->ticket->item.key);
    VEC_EACH (shape, &pass->skipped)
        sched_requeue_shape(sched, *shape);
}

static void pass_done(struct pass *pass)
{
    struct sched *sched = pass->sched;
    for (size_t i = sched->bookings.count; i--;) {
        struct booking *booking = sched->bookings.items[i];
        pass->again |= booking->seen_in != sched->passes && has_claim(booking->ticket);
        if (booking->seen_in != sched->passes)
            sched_drop_booking(sched, booking->ticket);
        else if (!has_claim(booking->ticket))
            ledger_remove(&sched->booked, &booking->holding);
    }
    sched->has_news = pass->again;
    sched->planned_at = sched->wants_plan && !pass->again ? pass->now : 0;
    sched->wants_plan &= pass->again;
    timeline_done(&pass->timeline);
    VEC_FREE(&pass->waiters);
    VEC_FREE(&pass->skipped);
    free(pass->lines);
}

void sched_run(struct sched *sched, int64_t now, struct sched_starts *starts)
{
    struct pass pass;
    pass_begin(&pass, sched, now, starts);
    run(&pass);
    pass_done(&pass);
}

struct pass *pass_keep(struct sched *sched, int64_t now)
{
    struct sched_starts starts = {0};
    struct pass *pass = xcalloc(1, sizeof(*pass));
    pass_begin(pass, sched, now, &starts);
    run(pass);
    pass->starts = NULL;
    VEC_FREE(&starts);
    return pass;
}

static bool comes_before(const struct shape *queued, uint64_t its_turn, const struct shape *shape, uint64_t turn)
{
    uint32_t theirs = queued->demand.partition->tier, own = shape->demand.partition->tier;
    return theirs != own ? theirs > own : its_turn < turn;
}

bool pass_would_start(struct pass *pass, struct shape *shape, uint64_t turn)
{
    struct aim aim = {&shape->demand, &shape->trial}, eased = {&shape->eased, &shape->eased_trial};
    size_t rank = 0;
    if (shape->barred != REASON__None || (shape->tickets.count && shape->turn.key < turn))
        return false;
    VEC_EACH (waiter, &pass->waiters)
        if (waiter->ticket && comes_before(waiter->ticket->shape, waiter->turn, shape, turn))
            rank = (size_t)(waiter - pass->waiters.items) + 1;
    SCOPED(attempt, attempt);
    attempt = attempt_for(pass, shape, NULL, rank);
    bool settles = request_patience_s(&shape->demand.request) && !is_reachable(pass->sched, aim);
    return is_within_limits(&attempt) && try_aim(&attempt, settles ? eased : aim) == FITS;
}

void pass_free(struct pass *pass)
{
    if (pass)
        pass_done(pass);
    free(pass);
}
