#include "lib/sched/backfill/bookings.h"

#include <assert.h>

#include "lib/sched/backfill/het_attempt.h"
#include "lib/sched/backfill/limit_counters.h"

/* After so many bookings have moved forward in a pass, the rest wait for a later one. */
enum { MAX_MOVES = 8 };

struct booking {
    struct ticket *ticket;
    struct booking_goal goal;
    enum strictness placed_at;
    bool met_limit; /* a limit or a licence kept it from an earlier time */
    bool is_kept;
    int64_t clear_at;        /* for a preemptor: when its victims should have gone */
    struct change_mark seen; /* the changes that it takes into account */
    size_t original_index;   /* of a copy */
    /* One for each of the job's components, all with the same start. They are in the books if they have placements,
     * which they lack if no time was found. */
    size_t count;
    struct alloc allocs[];
};

#define EACH_ALLOC(alloc, booking)                                                                                     \
    for (__typeof__(*(booking)->allocs) *alloc = (booking)->allocs; alloc < (booking)->allocs + (booking)->count;      \
         alloc++)

struct bookings {
    struct books *books;
    const struct books_view *view;
    struct change_log *changes;
    struct timeline *timeline;
    VEC(struct booking *)
    all; /* those that this pass has entered, in that order; then the others, in their old order */
    /* Of the latest pass. */
    int64_t now;
    bool is_thorough;
    size_t entered, moves;
    VEC(struct booking *) retired; /* which have no tickets, and are in the books until the pass ends */
};

struct bookings *bookings_new(struct books *books, struct timeline *timeline)
{
    struct bookings *bookings = xcalloc(1, sizeof(*bookings));
    bookings->books = books;
    bookings->view = books_view(books);
    bookings->changes = books_changes(books);
    bookings->timeline = timeline;
    return bookings;
}

static void booking_free(struct booking *booking)
{
    EACH_ALLOC (alloc, booking)
        alloc_done(alloc);
    free(booking);
}

void bookings_free(struct bookings *bookings)
{
    VEC_EACH (booking, &bookings->all)
        booking_free(*booking);
    VEC_FREE(&bookings->all);
    VEC_FREE(&bookings->retired);
    free(bookings);
}

static bool is_placed(const struct booking *booking)
{
    return booking->allocs->placement.count > 0;
}

static size_t index_of(const struct bookings *bookings, const struct booking *booking)
{
    size_t index = 0;
    while (bookings->all.items[index] != booking)
        index++;
    return index;
}

static struct booking *add_booking(struct bookings *bookings, struct ticket *ticket)
{
    assert(!ticket->booking);
    size_t count = shape_count_components(ticket->shape);
    ticket->booking = xcalloc(1, sizeof(*ticket->booking) + count * sizeof(struct alloc));
    ticket->booking->count = count;
    ticket->booking->ticket = ticket;
    VEC_PUSH(&bookings->all, ticket->booking);
    return ticket->booking;
}

/* Moves a booking to an earlier place in the list. */
static void move_up(struct bookings *bookings, size_t from, size_t to)
{
    struct booking **all = bookings->all.items;
    struct booking *booking = all[from];
    if (from == to)
        return;
    memmove(&all[to + 1], &all[to], (from - to) * sizeof(*all));
    all[to] = booking;
}

/* Gives up the booking's placement, which the bookings behind may then take. */
static void vacate(struct bookings *bookings, struct booking *booking)
{
    if (!is_placed(booking))
        return;
    EACH_ALLOC (alloc, booking) {
        change_log_note_opening(bookings->changes, alloc);
        books_remove_booking(bookings->books, alloc);
        alloc_done(alloc);
    }
}

/* Takes over the memory of `found`, which has an alloc for each component, and leaves those zeroed. */
static void occupy(struct bookings *bookings, struct booking *booking, struct alloc *found)
{
    for (size_t i = 0; i < booking->count; i++) {
        booking->allocs[i] = found[i];
        booking->allocs[i].job_id = ticket_job_id(booking->ticket) + (uint32_t)i;
        found[i] = (struct alloc){0};
        books_add_booking(bookings->books, &booking->allocs[i]);
    }
}

static void detach(struct bookings *bookings, struct booking *booking)
{
    struct booking **all = bookings->all.items;
    size_t index = index_of(bookings, booking);
    memmove(&all[index], &all[index + 1], (--bookings->all.count - index) * sizeof(*all));
    if (index < bookings->entered)
        bookings->entered--;
    booking->ticket->booking = NULL;
    booking->ticket = NULL;
}

static void remove_booking(struct bookings *bookings, struct booking *booking)
{
    detach(bookings, booking);
    booking_free(booking);
}

void bookings_cancel(struct bookings *bookings, struct ticket *ticket)
{
    if (!ticket->booking)
        return;
    vacate(bookings, ticket->booking);
    remove_booking(bookings, ticket->booking);
}

void bookings_retire(struct bookings *bookings, struct ticket *ticket)
{
    if (!ticket->booking)
        return;
    VEC_PUSH(&bookings->retired, ticket->booking);
    detach(bookings, ticket->booking);
}

void bookings_fulfil(struct bookings *bookings, struct ticket *ticket)
{
    EACH_ALLOC (alloc, ticket->booking) {
        if (alloc->end == NEVER) /* the plan has a time after such a job only once it runs */
            change_log_note_opening(bookings->changes, alloc);
        books_remove_booking(bookings->books, alloc);
    }
    remove_booking(bookings, ticket->booking);
}

void bookings_begin_pass(struct bookings *bookings, int64_t now, bool is_thorough)
{
    bookings->now = now;
    bookings->is_thorough = is_thorough;
    bookings->entered = 0;
    bookings->moves = 0;
    VEC_EACH (booking, &bookings->all) {
        (*booking)->is_kept = false;
        EACH_ALLOC (alloc, *booking)
            alloc->is_entered = false;
    }
    change_log_begin_pass(bookings->changes, now);
}

void booking_keep(struct ticket *ticket)
{
    if (ticket->booking)
        ticket->booking->is_kept = true;
}

/* Puts the booking after those that have been entered. An old booking no longer has to keep clear of those that it
 * overtakes, and they may now have to keep clear of it. */
static void take_next_place(struct bookings *bookings, struct booking *booking, bool is_new)
{
    size_t index = bookings->entered;
    for (; bookings->all.items[index] != booking; index++) {
        const struct booking *overtaken = bookings->all.items[index];
        if (is_new || overtaken->allocs->kind == ALLOC_PREEMPTING)
            continue;
        EACH_ALLOC (alloc, overtaken) {
            change_log_note_opening(bookings->changes, alloc);
            change_log_note_closing(bookings->changes, alloc);
        }
    }
    move_up(bookings, index, bookings->entered++);
}

static struct window window_for(const struct bookings *bookings, struct alloc *alloc)
{
    return (struct window){.books = bookings->view, .own = alloc, .now = bookings->now};
}

/* A booking whose time has passed, because a job has overrun, is for now. */
static void bring_up_to_now(struct bookings *bookings, struct booking *booking)
{
    if (booking->allocs->start >= bookings->now)
        return;
    EACH_ALLOC (alloc, booking) {
        books_remove_booking(bookings->books, alloc);
        alloc_move(alloc, bookings->now);
        books_add_booking(bookings->books, alloc);
    }
}

static void begin_attempt(const struct bookings *bookings, const struct booking *booking, int64_t start,
                          struct start_attempt *attempt)
{
    struct ticket *ticket = booking->ticket;
    start_attempt_begin(attempt, bookings->view, NULL, ticket->shape, ticket, bookings->now, booking->allocs->rank);
    attempt->window.is_at_once = false;
    alloc_move(&attempt->alloc, start);
}

static bool het_still_holds(const struct bookings *bookings, const struct booking *booking)
{
    SCOPED(start_attempt, whole);
    begin_attempt(bookings, booking, booking->allocs->start, &whole);
    return het_attempt_take(bookings->books, &whole, booking->allocs);
}

static bool still_holds(const struct bookings *bookings, struct booking *booking)
{
    struct window window = window_for(bookings, booking->allocs);
    if (booking->allocs->start >= FAR_FUTURE && !booking->goal.is_first)
        return false;
    if (booking->count > 1)
        return het_still_holds(bookings, booking);
    bool is_disturbed = bookings->view->is_naive ||
                        change_log_has_closing(bookings->changes, &booking->seen, &booking->allocs->placement);
    if (is_disturbed && !window_has_room(&window))
        return false;
    return !limit_counters_check(&window).found;
}

/* A time is of use to the booking only if it is before this. */
static int64_t time_to_beat(const struct bookings *bookings, const struct booking *booking)
{
    /* Cards that it leaves open soon have younger parts than its own, so following those would empty none. */
    if (is_placed(booking) && booking->allocs->start >= FAR_FUTURE && booking->allocs->start < AFTER_PARTS)
        return FAR_FUTURE;
    /* A small gain is not worth moving every booking behind. The job is still started as soon as it can be. */
    if (is_placed(booking))
        return booking->allocs->start + 1 - bookings->view->cluster->settings.plan_resolution_s;
    return booking->goal.is_first ? NEVER : FAR_FUTURE;
}

/* A limit on minutes eases with time alone. One on a type of GPU may be kept by another choice of nodes, to which any
 * job's start can lead. */
static bool may_lift_without_opening(const struct booking *booking)
{
    const struct assoc_policy *rules = shape_assoc_policy(booking->ticket->shape);
    for (size_t i = 0; rules && i < rules->limits.count; i++) {
        const struct limit *limit = &rules->limits.items[i];
        if (limit_counts_minutes(limit) || text_after(limit->record->tres, "gres/gpu:"))
            return true;
    }
    return false;
}

/* Whether any of the openings could take part of a job of the shape before that time. */
static bool could_use(const struct bookings *bookings, const struct booking *booking, const struct shape *shape,
                      const struct opening *openings, size_t count, int64_t before)
{
    const struct demand *demand = shape_relaxed_demand(shape);
    struct node_need need = node_need_of(&demand->request);
    struct alloc trial = {0};
    struct window window = window_for(bookings, &trial);
    shape_begin_alloc(shape, &trial, booking->ticket->job, bookings->now, booking->allocs->rank);
    for (size_t i = 0; i < count; i++)
        if (openings[i].until > bookings->now && timeline_node_serves(&window, demand, need, openings[i].node, before))
            return true;
    return false;
}

/* False only if a search would find nothing. For a heterogeneous job, whose search is not exact, this is instead the
 * rule for when one is made, and a naive scheduler keeps it too. */
static bool might_gain(const struct bookings *bookings, const struct booking *booking)
{
    const struct opening *openings;
    size_t count;
    if (bookings->view->is_naive && booking->count == 1)
        return true;
    if (!change_log_list_openings(bookings->changes, &booking->seen, &openings, &count))
        return true;
    if (booking->met_limit) /* which an opening on any node might have lifted */
        return change_log_has_opening(bookings->changes, &booking->seen) || may_lift_without_opening(booking);
    int64_t before = time_to_beat(bookings, booking);
    if (!count || before <= bookings->now)
        return false;
    EACH_MEMBER (member, booking->ticket->shape)
        if (could_use(bookings, booking, member, openings, count, before))
            return true;
    return false;
}

/* Moves the attempt to the first time that it fits. */
static bool find_time(struct bookings *bookings, struct start_attempt *attempt, enum strictness strictness,
                      int64_t before)
{
    attempt->strictness = strictness;
    if (attempt->components)
        return het_attempt_find_time(bookings->books, bookings->timeline, attempt, strictness, before);
    return timeline_find(bookings->timeline, &attempt->window, shape_demand_at(attempt->shape, strictness), before,
                         &attempt->met_limit);
}

/* Moves the booking forward if it can. A job that is holding out is booked for its relaxed demand, unless the other
 * will fit before its patience ends. */
static void search(struct bookings *bookings, struct booking *booking)
{
    int64_t before = time_to_beat(bookings, booking);
    int64_t relaxes_at = booking->goal.relaxes_at;
    SCOPED(start_attempt, fresh);
    begin_attempt(bookings, booking, bookings->now, &fresh);
    bool found =
        find_time(bookings, &fresh, booking->goal.strictness, relaxes_at ? MIN(before, relaxes_at + 1) : before);
    if (!found && relaxes_at) {
        alloc_move(&fresh.alloc, MAX(relaxes_at, bookings->now));
        found = find_time(bookings, &fresh, RELAXED, before);
    }
    booking->met_limit = fresh.met_limit;
    if (!found)
        return;
    if (is_placed(booking))
        bookings->moves++;
    vacate(bookings, booking);
    booking->placed_at = fresh.strictness;
    occupy(bookings, booking, start_attempt_allocs(&fresh));
}

/* Gives the booking its goal, and vacates it if it no longer serves. Returns whether it must be searched for. */
static bool review(struct bookings *bookings, struct booking *booking, struct booking_goal goal)
{
    bool is_same_demand = goal.strictness == booking->goal.strictness && goal.relaxes_at == booking->goal.relaxes_at;
    bool has_become_first = goal.is_first && !booking->goal.is_first;
    booking->goal = goal;
    if (!is_same_demand) {
        vacate(bookings, booking);
        return true;
    }
    if (!is_placed(booking))
        return has_become_first;
    bring_up_to_now(bookings, booking);
    if (still_holds(bookings, booking))
        return has_become_first;
    vacate(bookings, booking);
    return true;
}

void bookings_enter(struct bookings *bookings, struct ticket *ticket, struct booking_goal goal, size_t rank)
{
    assert(!ticket_is_preempting(ticket));
    bool is_new = !ticket->booking;
    struct booking *booking = is_new ? add_booking(bookings, ticket) : ticket->booking;
    take_next_place(bookings, booking, is_new);
    EACH_ALLOC (alloc, booking)
        alloc->rank = rank;
    bool must_search = review(bookings, booking, goal) || is_new;
    bool must_stay = !must_search && is_placed(booking) && bookings->moves >= MAX_MOVES && !bookings->is_thorough;
    if (must_search || (!must_stay && might_gain(bookings, booking)))
        search(bookings, booking);
    booking->is_kept = true;
    EACH_ALLOC (alloc, booking)
        alloc->is_entered = true;
    if (must_stay) /* so the openings are left for a later pass to read */
        change_log_skip_closings(bookings->changes, &booking->seen);
    else
        booking->seen = change_log_mark(bookings->changes);
}

void bookings_enter_preemptor(struct bookings *bookings, struct ticket *ticket, struct alloc *allocs, int64_t clear_at)
{
    bookings_cancel(bookings, ticket);
    struct booking *booking = add_booking(bookings, ticket);
    for (struct alloc *alloc = allocs; alloc < allocs + booking->count; alloc++) {
        /* It lasts from now until the job would end if it started at `clear_at`. */
        alloc_move(alloc, clear_at);
        alloc->start = bookings->now;
        alloc->kind = ALLOC_PREEMPTING;
    }
    booking->clear_at = clear_at;
    booking->is_kept = true;
    occupy(bookings, booking, allocs);
}

void bookings_end_pass(struct bookings *bookings, bool kept_clear)
{
    VEC_EACH (booking, &bookings->retired) {
        vacate(bookings, *booking);
        booking_free(*booking);
    }
    bookings->retired.count = 0;

    uint64_t first_needed = UINT64_MAX;
    for (size_t i = 0; i < bookings->all.count; i++) {
        struct booking *booking = bookings->all.items[i];
        if (kept_clear && i < bookings->entered)
            change_log_skip_closings(bookings->changes, &booking->seen);
        uint64_t needed = change_log_first_needed(bookings->changes, &booking->seen);
        first_needed = MIN(first_needed, needed);
    }
    change_log_forget_before(bookings->changes, first_needed);
}

size_t bookings_count(const struct bookings *bookings)
{
    return bookings->all.count;
}

struct ticket *bookings_ticket(const struct bookings *bookings, size_t index)
{
    return bookings->all.items[index]->ticket;
}

struct ticket *bookings_find_stale(const struct bookings *bookings, size_t index)
{
    const struct booking *booking = bookings->all.items[index];
    return booking->is_kept ? NULL : booking->ticket;
}

bool ticket_is_preempting(const struct ticket *ticket)
{
    return ticket->booking && ticket->booking->allocs->kind == ALLOC_PREEMPTING;
}

const struct alloc *booking_alloc(const struct ticket *ticket, int64_t *start)
{
    const struct booking *booking = ticket->booking;
    if (!booking || !is_placed(booking))
        return NULL;
    int64_t time = ticket_is_preempting(ticket) ? booking->clear_at : booking->allocs->start;
    *start = time >= FAR_FUTURE ? NEVER : time;
    return booking->allocs;
}

static bool is_due(const struct bookings *bookings, const struct booking *booking, enum strictness strictness)
{
    return booking && is_placed(booking) && booking->allocs->start <= bookings->now && booking->placed_at == strictness;
}

const struct placement *bookings_find_due(const struct bookings *bookings, const struct ticket *ticket,
                                          enum strictness strictness)
{
    const struct booking *booking = ticket->booking;
    if (!is_due(bookings, booking, strictness))
        return NULL;
    return change_log_has_opening(bookings->changes, &booking->seen) ? NULL : &booking->allocs->placement;
}

const struct alloc *bookings_find_due_het(const struct bookings *bookings, const struct ticket *ticket,
                                          enum strictness strictness)
{
    return is_due(bookings, ticket->booking, strictness) ? ticket->booking->allocs : NULL;
}

void bookings_copy(struct bookings *bookings, struct ticket *ticket, const struct bookings *from,
                   const struct ticket *original)
{
    struct booking *booking = add_booking(bookings, ticket);
    *booking = *original->booking;
    booking->ticket = ticket;
    booking->is_kept = false;
    booking->seen = change_log_copy_mark(bookings->changes, from->changes, &original->booking->seen);
    if (booking->count > 1) /* a search that the original would not make might find another place */
        change_log_copy_position(bookings->changes, &booking->seen, from->changes, &original->booking->seen);
    for (size_t i = 0; i < booking->count; i++) {
        struct alloc *alloc = &booking->allocs[i];
        *alloc = alloc_copy(&original->booking->allocs[i]);
        alloc->is_entered = false;
        alloc->job = ticket->job;
        if (is_placed(booking))
            books_add_booking(bookings->books, alloc);
    }

    /* In any other order, the copies would seem to have overtaken each other. */
    size_t last = bookings->all.count - 1;
    size_t index = last;
    booking->original_index = index_of(from, original->booking);
    while (index && bookings->all.items[index - 1]->original_index > booking->original_index)
        index--;
    move_up(bookings, last, index);
}

void bookings_check(const struct bookings *bookings)
{
    size_t placed = 0;
    assert(bookings->entered <= bookings->all.count && !bookings->retired.count);
    VEC_EACH (entry, &bookings->all) {
        const struct booking *booking = *entry;
        assert(booking->ticket->booking == booking);
        EACH_ALLOC (alloc, booking) {
            assert(alloc_index_has(&bookings->view->booked, alloc) == is_placed(booking));
            if (!is_placed(booking))
                continue;
            placed++;
            assert(alloc->job == booking->ticket->job && alloc->start == booking->allocs->start);
            assert(alloc->kind == ALLOC_BOOKED || alloc->kind == ALLOC_PREEMPTING);
        }
    }
    assert(bookings->view->booked.all.count == placed + bookings->view->reservations.count);
}
