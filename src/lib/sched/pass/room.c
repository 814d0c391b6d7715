#include "lib/sched/pass/room.h"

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

enum room room_find_at(const struct sched_parts *parts, struct start_attempt *attempt, enum strictness strictness)
{
    const struct shape *shape = attempt->shape;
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
