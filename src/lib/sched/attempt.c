/* One job's try at starting now. */
#include "lib/sched/pass.h"

bool aim_is_reachable(const struct sched *sched, struct aim aim)
{
    if (aim.trial->reachable_at != sched->node_changes) {
        aim.trial->reachable = place(aim.demand, sched->serving, sched->usable, NULL);
        aim.trial->lacks_gpus = !aim.trial->reachable && place(aim.demand, sched->whole, sched->usable, NULL);
        aim.trial->reachable_at = sched->node_changes;
    }
    return aim.trial->reachable;
}

bool attempt_is_within_limits(struct attempt *attempt)
{
    struct window window = window_of(attempt);
    size_t rank = attempt->alloc.rank;
    attempt->alloc.rank = 0;
    limit_counters_list_uses(window.sched, &attempt->alloc, &attempt->shape->asked);
    attempt->breach = attempt->alloc.limit_uses.count ? limit_counters_check(&window) : (struct breach){0};
    attempt->alloc.rank = rank;
    return !attempt->breach.found;
}

/* A job that starts when it was meant to takes what was booked, since later bookings were fitted around that. */
static bool take_booking(struct attempt *attempt, struct aim aim)
{
    const struct booking *booking = attempt->ticket ? attempt->ticket->booking : NULL;
    struct window window = window_of(attempt);
    if (!booking || booking->searched_at != window.sched->openings || booking->alloc.start > window.now ||
        booking->eased != (aim.demand == &attempt->shape->eased))
        return false;
    attempt->alloc.placement.count = 0;
    VEC_EACH (part, &booking->alloc.placement)
        VEC_PUSH(&attempt->alloc.placement, *part);
    limit_counters_list_uses(window.sched, &attempt->alloc, NULL);
    return attempt->as_booked = window_has_room(&window) && !limit_counters_check(&window).found;
}

bool attempt_place(struct attempt *attempt, struct aim aim)
{
    struct window window = window_of(attempt);
    return limit_counters_place(&window, aim.demand, window_room(&window, aim.demand), &attempt->breach);
}

/* With --time-min, it takes as much of its time as there is. */
static bool place_shortened(struct attempt *attempt, struct aim aim)
{
    const struct request *request = &aim.demand->request;
    struct alloc *alloc = &attempt->alloc;
    struct window window = window_of(attempt);
    int64_t full_end = alloc->end;
    uint32_t good = request->least_minutes, limit = request->time_limit_min - 1;
    if (!good || good > limit)
        return false;
    alloc->end = alloc->start + (int64_t)good * 60;
    bool fits = attempt_place(attempt, aim);
    while (fits && good < limit) {
        uint32_t probe = limit - (limit - good) / 2;
        alloc->end = alloc->start + (int64_t)probe * 60;
        if (window_has_room(&window) && !limit_counters_check(&window).found)
            good = probe;
        else
            limit = probe - 1;
    }
    alloc->end = fits ? alloc->start + (int64_t)good * 60 : full_end;
    return fits;
}

static enum outcome note_no_room(const struct attempt *attempt, struct aim aim)
{
    aim.fitting->releases = attempt->pass->sched->releases;
    aim.fitting->memory = attempt->shape->place.bulk.memory;
    return NO_ROOM;
}

static bool fits_but_for_others(const struct attempt *attempt, struct aim aim)
{
    struct sched *sched = attempt->pass->sched;
    uint64_t memory = attempt->shape->place.bulk.memory, state = sched->releases + sched->adoptions;
    if (aim.fitting->fits_at == state && memory <= aim.fitting->fits_with && !sched->is_naive)
        return true;
    if (!fits_free(sched, aim.demand))
        return false;
    aim.fitting->fits_at = state;
    aim.fitting->fits_with = memory;
    return true;
}

/* A job that insists on links is tried without them only to learn why it waits, so failures say nothing of that. */
static bool is_known_to_fail(const struct attempt *attempt, struct aim aim)
{
    const struct shape *shape = attempt->shape;
    return attempt->ticket && shape->form->tried_in == attempt->pass->sched->passes &&
           (aim.demand == &shape->demand || request_patience_s(&shape->demand.request)) &&
           bars_stop(&shape->form->failures, shape->place.bulk);
}

enum outcome attempt_try(struct attempt *attempt, struct aim aim)
{
    struct pass *pass = attempt->pass;
    struct sched *sched = pass->sched;
    size_t rank = attempt->alloc.rank;
    /* Until something is released, what did not fit still does not. */
    if (aim.fitting->releases == sched->releases && aim.fitting->memory <= attempt->shape->place.bulk.memory &&
        !sched->is_naive)
        return NO_ROOM;
    bool contested = pass->waiters.count || sched->booked.all.count;
    if (contested && !fits_but_for_others(attempt, aim))
        return note_no_room(attempt, aim);
    if (attempt->behind && !sched->cluster->settings.backfill)
        return ROOM_IS_PROMISED;
    pass->is_crowded |= pass->waiters.count > 0;
    pass_book_waiters(pass);
    attempt->breach = (struct breach){0};
    if (is_known_to_fail(attempt, aim))
        return ROOM_IS_PROMISED;
    if (take_booking(attempt, aim) || attempt_place(attempt, aim) || (contested && place_shortened(attempt, aim)))
        return FITS;
    if (!attempt->breach.found)
        return contested ? ROOM_IS_PROMISED : note_no_room(attempt, aim);
    attempt->met_limit = true;
    attempt->alloc.rank = 0;
    bool by_bookings = attempt_place(attempt, aim) || !attempt->breach.found;
    attempt->alloc.rank = rank;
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
    bool is_unbroken = shape->offered_since && shape->offered_in + 1 >= pass->sched->passes;
    shape->offered_since = is_unbroken ? shape->offered_since : pass->now;
    shape->offered_in = pass->sched->passes;
    if (!job->holds_out_since)
        job->holds_out_since = MAX(shape->offered_since, job->eligible_since);
    int64_t until = sched_holds_out_until(job, shape);
    if (pass->now >= until)
        return false;
    pass->sched->wake_at = MIN(pass->sched->wake_at, until);
    return true;
}

enum outcome attempt_try_both(struct attempt *attempt, struct aim *aim, bool *turned_down)
{
    struct shape *shape = attempt->shape;
    uint32_t patience_s = request_patience_s(&shape->demand.request);
    struct aim eased = aim_of(shape, true);
    enum outcome outcome = attempt_try(attempt, *aim);
    if (outcome == FITS || outcome == OVER_LIMIT || (shape->demand.request.links.mode != LINKS_REQUIRE && !patience_s))
        return outcome;
    enum outcome with_worse = attempt_try(attempt, eased);
    *turned_down =
        with_worse == FITS &&
        (!patience_s || (aim_is_reachable(attempt->pass->sched, *aim) && holds_out(attempt->pass, attempt->ticket)));
    shape->offered_since = with_worse == FITS ? shape->offered_since : 0;
    if (!patience_s || *turned_down)
        return outcome;
    *aim = eased;
    return with_worse;
}

const struct sched_reservation *attempt_find_reserve(struct attempt *attempt, struct aim aim)
{
    struct window window = window_of(attempt);
    const struct sched *sched = window.sched;
    uint64_t met = 0;
    VEC_EACH (reserve, &sched->reserves)
        if (window_heeds(&window, &(*reserve)->alloc, window.now) || window_meets(&window, &(*reserve)->alloc))
            met = (met + (*reserve)->number + 1) * 0x9e3779b97f4a7c15U;
    if (met && aim.trial->kept_out_at != met + sched->node_changes) {
        aim.trial->kept_out_by = window_find_reserve(&window, aim.demand, sched->serving);
        aim.trial->kept_out_at = met + sched->node_changes;
    }
    return met ? aim.trial->kept_out_by : NULL;
}
