#include "lib/sched/pass/room.h"

#include "lib/sched/backfill/het_attempt.h"
#include "lib/sched/shape/het_fit.h"

bool room_is_within_limits(const struct sched_parts *parts, struct start_attempt *attempt)
{
    if (attempt->components)
        return het_attempt_is_within_limits(parts->books, attempt);
    return start_attempt_is_within_limits(attempt);
}

/* A job that starts when it was meant to takes what was booked for it, since later bookings were fitted around that. */
static bool take_booking(const struct sched_parts *parts, struct start_attempt *attempt, enum strictness strictness)
{
    if (!attempt->ticket)
        return false;
    const struct placement *booked = bookings_find_due(parts->bookings, attempt->ticket, strictness);
    if (!booked)
        return false;
    attempt->is_as_booked = start_attempt_take(attempt, booked);
    return attempt->is_as_booked;
}

static bool each_fits_alone(const struct sched_parts *parts, const struct het *het, enum strictness strictness)
{
    VEC_EACH (component, &het->components) {
        bool fits = false;
        for (struct shape *const *shape = component->shapes; shape < component->shapes + component->count; shape++)
            fits = fits || fit_cache_fits(parts->fits, *shape, het_member_strictness(*shape, strictness));
        if (!fits)
            return false;
    }
    return true;
}

/* Even if more has opened since, for a new search might not find this place again. */
static bool take_het_booking(const struct sched_parts *parts, struct start_attempt *whole, enum strictness strictness)
{
    const struct alloc *booked =
        whole->ticket ? bookings_find_due_het(parts->bookings, whole->ticket, strictness) : NULL;
    whole->is_as_booked = booked && het_attempt_take(parts->books, whole, booked);
    return whole->is_as_booked;
}

static enum room find_for_het(const struct sched_parts *parts, struct start_attempt *whole, enum strictness strictness)
{
    const struct books_view *books = parts->view;
    const struct het *het = shape_het(whole->shape);
    if (!each_fits_alone(parts, het, strictness))
        return NO_ROOM;
    if (!whole->is_behind || books->cluster->settings.backfill) {
        backfill_book_for_rival(parts->backfill);
        if (take_het_booking(parts, whole, strictness) || het_attempt_place(parts->books, whole, strictness))
            return HAS_ROOM;
        whole->met_limit |= whole->breach.found;
        if (whole->breach.found && het_fits_free(het, strictness, books))
            return het_attempt_is_over_limit_alone(parts->books, whole, strictness) ? ROOM_OVER_LIMIT : ROOM_IS_BOOKED;
    }
    return het_fits_free(het, strictness, books) ? ROOM_IS_BOOKED : NO_ROOM;
}

enum room room_find_at(const struct sched_parts *parts, struct start_attempt *attempt, enum strictness strictness)
{
    const struct shape *shape = attempt->shape;
    if (attempt->components)
        return find_for_het(parts, attempt, strictness);
    if (fit_cache_rules_out(parts->fits, shape, strictness))
        return NO_ROOM;
    /* With no rival for what is free, the search below answers this too. */
    bool has_rivals = backfill_next_rank(parts->backfill) || parts->view->booked.all.count;
    if (has_rivals && !fit_cache_fits(parts->fits, shape, strictness))
        return NO_ROOM;
    if (attempt->is_behind && !parts->view->cluster->settings.backfill)
        return ROOM_IS_BOOKED;

    backfill_book_for_rival(parts->backfill);
    attempt->breach = (struct breach){0};
    if (failure_cache_rules_out(parts->failures, attempt, strictness))
        return ROOM_IS_BOOKED;
    if (take_booking(parts, attempt, strictness) || start_attempt_place(attempt, strictness))
        return HAS_ROOM;
    if (has_rivals && start_attempt_place_shortened(attempt, strictness))
        return HAS_ROOM;

    if (attempt->breach.found) {
        attempt->met_limit = true;
        return start_attempt_is_over_limit_alone(attempt, strictness) ? ROOM_OVER_LIMIT : ROOM_IS_BOOKED;
    }
    if (has_rivals)
        return ROOM_IS_BOOKED;
    fit_cache_note_misfit(parts->fits, shape, strictness);
    return NO_ROOM;
}

/* The job could start now with its relaxed demand. Whether it would rather wait. */
static bool holds_out(const struct sched_parts *parts, struct start_attempt *attempt)
{
    if (!shape_patience_s(attempt->shape))
        return true;
    if (reach_cache_reach(parts->reach, attempt->shape, AS_ASKED) != REACHABLE)
        return false;
    int64_t until = hold_outs_offer(parts->hold_outs, attempt->ticket, attempt->window.now);
    if (until <= attempt->window.now)
        return false;
    attempt->retry_at = MIN(attempt->retry_at, until);
    return true;
}

enum room room_find(const struct sched_parts *parts, struct start_attempt *attempt)
{
    const struct shape *shape = attempt->shape;
    enum room as_asked = room_find_at(parts, attempt, AS_ASKED);
    if (as_asked == HAS_ROOM || as_asked == ROOM_OVER_LIMIT)
        return as_asked;
    bool ever_relaxes = shape_patience_s(shape) > 0;
    if (!ever_relaxes && shape_request(shape)->links.mode != LINKS_REQUIRE)
        return as_asked;

    /* A job that never relaxes is still tried so, to learn whether links are all that it waits for. */
    enum room relaxed = room_find_at(parts, attempt, RELAXED);
    if (relaxed == HAS_ROOM)
        attempt->turned_down = holds_out(parts, attempt);
    else
        hold_outs_withdraw_offer(parts->hold_outs, shape);
    if (!ever_relaxes || attempt->turned_down)
        return as_asked;
    attempt->strictness = RELAXED;
    return relaxed;
}
