/* The bookings of the jobs that wait. They stay in the books from pass to pass, and each is looked at again only if
 * something has happened on its nodes, or on a node that could bring it forward. */
#include "lib/sched/internal.h"

/* A booking that has more than this to read is searched for afresh instead. */
enum { MAX_OPENINGS_KEPT = 8192 };
/* One booking that moves forward makes room for the next. After this many the rest wait for a later pass. */
enum { MAX_MOVES = 8 };

void sched_enter(struct sched *sched, struct ledger *ledger, struct alloc *alloc)
{
    ledger_add(ledger, alloc);
    plan_note_closing(sched, alloc);
    VEC_EACH (part, &alloc->placement)
        sched->stock.nodes[part->node].is_idle = false;
}

void plan_note_closing(struct sched *sched, const struct alloc *alloc)
{
    sched->closings++;
    VEC_EACH (part, &alloc->placement)
        sched->closed_at[part->node] = sched->closings;
}

void plan_note_opening(struct sched *sched, const struct alloc *alloc)
{
    for (size_t i = 0; sched->bookings.count && i < alloc->placement.count; i++)
        VEC_PUSH(&sched->opened, (struct opening){alloc->placement.items[i].node, alloc->end});
}

static void vacate(struct sched *sched, struct alloc *alloc)
{
    if (!alloc->placement.count)
        return;
    sched->openings++;
    plan_note_opening(sched, alloc);
    ledger_remove(&sched->booked, alloc);
    VEC_EACH (part, &alloc->placement)
        stock_note(sched, part->node);
    alloc_done(alloc);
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
    struct booking *booking = ticket->booking, **all = sched->bookings.items;
    size_t at = 0;
    if (!booking)
        return;
    vacate(sched, &booking->alloc);
    alloc_done(&booking->alloc);
    while (all[at] != booking)
        at++;
    memmove(&all[at], &all[at + 1], (--sched->bookings.count - at) * sizeof(*all));
    sched->bookings_entered -= at < sched->bookings_entered;
    free(booking);
    ticket->booking = NULL;
}

/* It no longer has to keep clear of those that it overtakes, and they may now have to keep clear of it. */
static void take_place(struct sched *sched, struct booking *booking, bool is_new)
{
    struct booking *passed = booking;
    for (struct booking **slot = &sched->bookings.items[sched->bookings_entered++];; slot++) {
        struct booking *there = *slot;
        *slot = passed;
        if (there == booking)
            return;
        passed = there;
        if (is_new || there->alloc.kind == ALLOC_PROMISED)
            continue;
        sched->openings++;
        plan_note_opening(sched, &there->alloc);
        plan_note_closing(sched, &there->alloc);
    }
}

static bool was_disturbed(const struct sched *sched, const struct booking *booking)
{
    VEC_EACH (part, &booking->alloc.placement)
        if (sched->closed_at[part->node] > booking->checked_at)
            return true;
    return booking->upheavals != sched->upheavals || sched->is_naive;
}

static bool still_holds(struct sched *sched, struct booking *booking, int64_t now)
{
    struct alloc *alloc = &booking->alloc;
    struct window window = {sched, alloc, now};
    if (alloc->start < now) {
        ledger_remove(&sched->booked, alloc);
        alloc_move(alloc, now);
        sched_enter(sched, &sched->booked, alloc);
    }
    return (alloc->start < FAR || booking->wish.is_first) &&
           (!was_disturbed(sched, booking) || window_has_room(&window)) &&
           (!alloc->limit_uses.count || !limit_counters_check(&window).found);
}

/* Where a limit stood in its way, any opening might have lifted that. */
static bool might_gain(struct sched *sched, const struct booking *booking, int64_t now, int64_t before)
{
    const struct ticket *ticket = booking->ticket;
    if (booking->upheavals != sched->upheavals || sched->is_naive || booking->read < sched->opened_before)
        return true;
    if (booking->met_limit)
        return booking->searched_at != sched->openings;
    if (booking->read == sched->opened_before + sched->opened.count || before <= now)
        return false;
    struct alloc trial = alloc_for(ticket->shape, ticket->job, now, booking->alloc.rank);
    struct window window = {sched, &trial, now};
    struct need need = need_of(&ticket->shape->eased.request);
    for (size_t i = booking->read - sched->opened_before; i < sched->opened.count; i++)
        if (sched->opened.items[i].until > now &&
            timeline_node_serves(&window, &ticket->shape->eased, need, sched->opened.items[i].node, before))
            return true;
    return false;
}

/* A job that is holding out for links keeps its worse set, unless a better one will be free in time. */
static void search(struct sched *sched, struct booking *booking, int64_t now, int64_t before)
{
    const struct ticket *ticket = booking->ticket;
    int64_t settles_at = booking->wish.settles_at;
    SCOPED(alloc, fresh);
    fresh = alloc_for(ticket->shape, ticket->job, now, booking->alloc.rank);
    struct window window = {sched, &fresh, now};
    booking->met_limit = false;
    bool eased = booking->wish.demand == &ticket->shape->eased,
         found = timeline_find(&window, booking->wish.demand, settles_at ? MIN(before, settles_at + 1) : before,
                               &booking->met_limit);
    if (!found && settles_at) {
        alloc_move(&fresh, MAX(settles_at, now));
        found = eased = timeline_find(&window, &ticket->shape->eased, before, &booking->met_limit);
    }
    if (!found)
        return;
    sched->moves += booking->alloc.placement.count > 0;
    vacate(sched, &booking->alloc);
    fresh.job_id = (uint32_t)ticket->item.key;
    booking->alloc = fresh;
    booking->eased = eased;
    fresh = (struct alloc){0};
    sched_enter(sched, &sched->booked, &booking->alloc);
}

void plan_book(struct sched *sched, struct ticket *ticket, struct wish wish, size_t rank, int64_t now)
{
    bool is_new = !ticket->booking;
    struct booking *booking = is_new ? sched_add_booking(sched, ticket) : ticket->booking;
    struct alloc *alloc = &booking->alloc;
    bool same = booking->wish.demand == wish.demand && booking->wish.settles_at == wish.settles_at,
         must_search = !same || (wish.is_first && !booking->wish.is_first);
    take_place(sched, booking, is_new);
    booking->wish = wish;
    alloc->rank = rank;
    if (alloc->placement.count && (!same || !still_holds(sched, booking, now))) {
        vacate(sched, alloc);
        must_search = true;
    }
    /* A small gain is not worth moving every booking behind it. The job is still started as soon as it can be. */
    int64_t before = alloc->placement.count ? alloc->start + 1 - sched->cluster->settings.plan_resolution_s
                     : wish.is_first        ? NEVER
                                            : FAR;
    bool waits = !must_search && alloc->placement.count && sched->moves >= MAX_MOVES && !sched->wants_plan;
    if (must_search || (!waits && might_gain(sched, booking, now, before)))
        search(sched, booking, now, before);
    booking->seen_in = alloc->planned_in = sched->passes;
    booking->checked_at = sched->closings;
    if (waits)
        return;
    booking->searched_at = sched->openings;
    booking->upheavals = sched->upheavals;
    booking->read = sched->opened_before + sched->opened.count;
}

void plan_forget_openings(struct sched *sched)
{
    uint64_t end = sched->opened_before + sched->opened.count, oldest = end;
    VEC_EACH (booking, &sched->bookings)
        if ((*booking)->read >= sched->opened_before && end - (*booking)->read <= MAX_OPENINGS_KEPT)
            oldest = MIN(oldest, (*booking)->read);
    if (oldest != end && oldest != sched->opened_before)
        memmove(sched->opened.items, sched->opened.items + (oldest - sched->opened_before),
                (end - oldest) * sizeof(struct opening));
    sched->opened.count = end - oldest;
    sched->opened_before = oldest;
}

void sched_want_plan(struct sched *sched, int64_t now)
{
    if (sched->has_news || sched->planned_at != now)
        sched->has_news = sched->wants_plan = true;
}

const struct alloc *sched_booking(const struct sched_job *job, int64_t *start)
{
    const struct alloc *best = NULL;
    for (size_t i = 0; i < job->ticket_count; i++) {
        const struct booking *booking = job->tickets[i].booking;
        if (!booking || !booking->alloc.placement.count)
            continue;
        int64_t time = booking->alloc.kind == ALLOC_PROMISED ? booking->clear_at : booking->alloc.start;
        time = time >= FAR ? NEVER : time;
        if (!best || time < *start) {
            best = &booking->alloc;
            *start = time;
        }
    }
    return best;
}

size_t sched_count_bookings(const struct sched *sched)
{
    return sched->bookings.count;
}
