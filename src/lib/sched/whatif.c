#include "lib/sched/whatif.h"

#include "lib/sched/parts.h"
#include "lib/sched/pass/pass.h"

enum { MAX_LOOKED_AT = 2 * MAX_LISTED_AHEAD };
/* A short queue is allowed enough for a forecast to come to the end of it. */
enum { MAX_EFFORT = 400000, SHORT_QUEUE = 1000, MAX_EFFORT_IF_SHORT = 3000000 };

struct whatif {
    struct sched *sched;
    const struct sched_parts *parts, *original;
    struct sched_job *running; /* a stand-in for each of the original's */
    struct sched_job watched;
    struct sched_job *watched_others; /* its further components; or NULL */
    uint64_t max_effort;
    uint64_t judged_turn;
    const struct shape *judged;
    size_t bookings_left_out; /* that had a placement; the next run counts them as an upheaval */
    bool has_settled;         /* for whatif_would_start() */
};

void whatif_omissions_done(struct whatif_omissions *omissions)
{
    numbers_done(&omissions->running);
    VEC_FREE(&omissions->waiting);
}

void whatif_omit_waiting(struct whatif_omissions *omissions, const struct sched_job *job)
{
    if (sched_is_queued(job))
        VEC_PUSH(&omissions->waiting, sched_job_in_queue(job)->tickets->job);
}

/* ---- Making one ---- */

static void copy_running_job(struct whatif *whatif, const struct alloc *alloc, const struct numbers *without)
{
    if (!numbers_has(without, alloc->job_id)) {
        struct alloc copy = alloc_copy(alloc);
        sched_adopt(whatif->sched, &whatif->running[alloc->index], &copy);
        return;
    }
    change_log_note_release(books_changes(whatif->parts->books), alloc);
}

/* The ring has only the components that still run. */
static void join_components(struct whatif *whatif, const struct alloc *alloc)
{
    struct sched_job *stand_in = &whatif->running[alloc->index];
    EACH_COMPONENT (component, alloc->job)
        if (component->alloc && !stand_in->next_component)
            stand_in->next_component = &whatif->running[component->alloc->index];
}

static void copy_running_jobs(struct whatif *whatif, const struct numbers *without)
{
    const struct alloc_index *held = &whatif->original->view->held;
    whatif->running = xcalloc(held->all.count, sizeof(struct sched_job));
    /* In the order in which they end, which is the quickest for the books to take them in. */
    VEC_EACH (end, &held->ends)
        if (end == held->ends.items || end[-1].alloc != end->alloc)
            copy_running_job(whatif, end->alloc, without);
    VEC_EACH (alloc, &held->all) {
        if (!(*alloc)->placement.count)
            copy_running_job(whatif, *alloc, without);
        join_components(whatif, *alloc);
    }
}

/* Gives the stand-in a copy of each booking that the job has under the same shape. */
static void copy_bookings(struct whatif *whatif, struct sched_job *stand_in, const struct sched_job *job)
{
    int64_t unused;
    for (size_t i = 0; i < job->ticket_count; i++) {
        for (size_t j = 0; job->tickets[i].booking && j < stand_in->ticket_count; j++) {
            struct ticket *ticket = &stand_in->tickets[j];
            if (ticket->shape != job->tickets[i].shape || ticket->booking)
                continue;
            bookings_copy(whatif->parts->bookings, ticket, whatif->original->bookings, &job->tickets[i]);
            if (booking_alloc(ticket, &unused))
                whatif->bookings_left_out -= shape_count_components(ticket->shape);
        }
    }
}

struct whatif *whatif_new(struct sched *sched, const struct whatif_omissions *without)
{
    struct whatif *whatif = xcalloc(1, sizeof(*whatif));
    const struct sched_parts *original = whatif->original = sched_parts_of(sched);
    whatif->max_effort = ticket_queue_count_jobs(original->queue) <= SHORT_QUEUE ? MAX_EFFORT_IF_SHORT : MAX_EFFORT;
    whatif->sched = sched_new_borrower(sched, whatif->max_effort);
    whatif->parts = sched_parts_of(whatif->sched);
    copy_running_jobs(whatif, &without->running);
    VEC_EACH (job, &without->waiting)
        queue_loan_omit(whatif->parts->loan, *job);

    whatif->bookings_left_out = original->view->booked.all.count - original->view->reservations.count;
    for (size_t i = 0; i < bookings_count(original->bookings); i++) {
        struct ticket *ticket = bookings_ticket(original->bookings, i);
        if (ticket->item.place)
            copy_bookings(whatif, queue_loan_take(whatif->parts->loan, ticket)->job, ticket->job);
    }
    return whatif;
}

void whatif_free(struct whatif *whatif)
{
    if (!whatif)
        return;
    sched_dequeue(whatif->sched, &whatif->watched);
    sched_free(whatif->sched);
    free(whatif->running);
    free(whatif->watched_others);
    free(whatif);
}

struct sched *whatif_sched(struct whatif *whatif)
{
    return whatif->sched;
}

void whatif_watch(struct whatif *whatif, const struct sched_job *job, struct shape *const *shapes, size_t count,
                  const struct shape *judged, uint32_t priority, uint32_t id)
{
    struct queue_request request = {
        .shapes = shapes, .shape_count = count, .priority = priority, .id = id, .unbarred = judged};
    whatif->watched = (struct sched_job){
        .eligible_since = job->eligible_since,
        .ages_since = job->ages_since,
        .holds_out_since = job->holds_out_since,
        .sched = whatif->sched,
    };
    size_t others = count ? shape_count_components(shapes[0]) - 1 : 0;
    if (others)
        whatif->watched_others = xcalloc(others, sizeof(struct sched_job));
    sched_job_join(&whatif->watched, whatif->watched_others, others);
    ticket_queue_add(whatif->parts->queue, &whatif->watched, &request);
    copy_bookings(whatif, &whatif->watched, job);
    whatif->judged = judged;
    if (judged)
        whatif->judged_turn = queue_turn(sched_priority(whatif->sched, judged, job, priority), id);
}

/* ---- Running it ---- */

bool whatif_has_given_up(const struct whatif *whatif)
{
    return *whatif->parts->view->effort >= whatif->max_effort;
}

static void run_once(struct whatif *whatif, int64_t now)
{
    struct sched_starts starts = {0};
    sched_run(whatif->sched, now, &starts);
    VEC_FREE(&starts);
}

bool whatif_run(struct whatif *whatif, int64_t now)
{
    if (whatif->bookings_left_out)
        change_log_note_upheaval(books_changes(whatif->parts->books));
    whatif->bookings_left_out = 0;
    do
        run_once(whatif, now);
    while (sched_has_news(whatif->sched, now) && !whatif->watched.alloc && !whatif_has_given_up(whatif));
    return whatif->watched.alloc;
}

/* A booking is something to fall back on. It is put off, since making it before the scheduler would can change where
 * jobs go. Returns whether it has been asked for. */
static bool plan_if_late(struct whatif *whatif, int64_t now)
{
    if (*whatif->parts->view->effort + MAX_EFFORT < whatif->max_effort)
        return false;
    sched_want_plan(whatif->sched, now);
    return true;
}

int64_t whatif_foresee(struct whatif *whatif, int64_t now)
{
    const struct alloc_index *running = &whatif->parts->view->held;
    int64_t booked_for = 0;
    bool has_plan = plan_if_late(whatif, now);
    while (!whatif_run(whatif, now)) {
        sched_booking(&whatif->watched, &booked_for);
        if (whatif_has_given_up(whatif))
            return booked_for;
        int64_t next = sched_wake_time(whatif->sched);
        if (running->ends.count)
            next = MIN(next, running->ends.items->alloc->end);
        if (next == NEVER)
            return NEVER;
        now = MAX(now, next);
        while (running->ends.count && running->ends.items->alloc->end <= now)
            sched_release(whatif->sched, running->ends.items->alloc->job);
        has_plan = has_plan || plan_if_late(whatif, now);
    }
    return now;
}

bool whatif_would_start(struct whatif *whatif, struct shape *shape, uint32_t priority, int64_t now)
{
    if (!whatif->has_settled) {
        whatif_run(whatif, now);
        run_once(whatif, now); /* a pass that starts nothing, so that its blocked jobs are just those that wait */
        whatif->has_settled = !whatif_has_given_up(whatif);
    }
    uint64_t turn = queue_turn(sched_priority(whatif->sched, shape, &(struct sched_job){0}, priority), UINT32_MAX);
    return whatif->has_settled && pass_would_start(whatif->parts, shape, turn, now);
}

const struct alloc *whatif_alloc(const struct whatif *whatif)
{
    return whatif_component_alloc(whatif, 0);
}

const struct alloc *whatif_component_alloc(const struct whatif *whatif, size_t index)
{
    int64_t unused;
    const struct sched_job *job = index ? &whatif->watched_others[index - 1] : &whatif->watched;
    if (job->alloc || !whatif_has_given_up(whatif))
        return job->alloc;
    return sched_booking(job, &unused);
}

static const struct sched_reservation *find_reservation_for(const struct whatif *whatif, const struct shape *shape,
                                                            int64_t now)
{
    const struct books_view *books = whatif->parts->view;
    struct alloc own = {0};
    struct window window = {.books = books, .own = &own, .now = now, .is_at_once = true};
    shape_begin_alloc(shape, &own, NULL, now, 0);
    if (!books->reservations.count || !books_have_terms_for(books, &own.tenant))
        return window_find_reservation(&window, shape_demand(shape), books->free, whatif->parts->scratch);

    size_t size = books->cluster->nodes.count * sizeof(struct pool);
    struct pool *pools = memcpy(xrealloc(NULL, size), books->serving, size);
    for (uint32_t node = 0; node < books->cluster->nodes.count; node++)
        books_take_held(books, &own.tenant, ALL_TENANCY_RULES, node, NULL, &pools[node]);
    const struct sched_reservation *found =
        window_find_reservation(&window, shape_demand(shape), pools, whatif->parts->scratch);
    free(pools);
    return found;
}

const struct sched_reservation *whatif_find_reservation(const struct whatif *whatif, int64_t now)
{
    EACH_MEMBER (member, whatif->judged) {
        const struct sched_reservation *reservation = find_reservation_for(whatif, member, now);
        if (reservation)
            return reservation;
    }
    return NULL;
}

/* ---- The jobs ahead ---- */

static bool share_a_license(const struct request *a, const struct request *b)
{
    for (size_t i = 0; i < MAX_LICENSE_KINDS && a->licenses[i].count; i++)
        for (size_t j = 0; j < MAX_LICENSE_KINDS && b->licenses[j].count; j++)
            if (a->licenses[i].index == b->licenses[j].index)
                return true;
    return false;
}

static bool competes_with(const struct shape *own, const struct shape *shape)
{
    EACH_MEMBER (member, shape)
        if (partitions_share_a_node(shape_partition(member), shape_partition(own)) ||
            share_a_license(shape_request(member), shape_request(own)))
            return true;
    return false;
}

static bool competes(const struct whatif *whatif, const struct shape *shape)
{
    EACH_MEMBER (own, whatif->judged)
        if (competes_with(own, shape))
            return true;
    return false;
}

static bool comes_first(const struct whatif *whatif, const struct ticket *ticket)
{
    uint32_t tier = shape_partition(ticket->shape)->tier;
    uint32_t own_tier = shape_partition(whatif->judged)->tier;
    uint32_t priority = sched_priority(whatif->sched, ticket->shape, ticket->job, ticket_given_priority(ticket));
    return tier != own_tier ? tier > own_tier : queue_turn(priority, ticket_job_id(ticket)) < whatif->judged_turn;
}

/* Whether the shape's jobs would wait even if no other job wanted their nodes. */
static bool waits_for_something_else(const struct whatif *whatif, struct shape *shape)
{
    struct pending_cause cause = sched_shape_cause(whatif->sched, shape);
    if (cause.reason == REASON__ReqNodeNotAvail)
        return !cause.is_kept_out;
    return cause.reason == REASON__Licenses || cause.reason == REASON__ImexChannels ||
           cause.reason == REASON__OverLimit;
}

static void list_started(const struct whatif *whatif, struct whatif_omissions *ahead, struct numbers *ids)
{
    VEC_EACH (stand_in, queue_loan_stand_ins(whatif->parts->loan)) {
        struct sched_job *job = (*stand_in)->original;
        for (size_t i = 0; (*stand_in)->job.alloc && i < job->ticket_count; i++) {
            if (comes_first(whatif, &job->tickets[i]) && competes(whatif, job->tickets[i].shape)) {
                VEC_PUSH(&ahead->waiting, job);
                VEC_PUSH(ids, ticket_job_id(job->tickets));
                break;
            }
        }
    }
}

static void list_if_in_the_way(struct whatif *whatif, struct ticket *ticket, bool all, struct whatif_omissions *ahead,
                               struct numbers *ids)
{
    struct walk *walk = whatif->parts->walk;
    if (!competes(whatif, ticket->shape)) {
        walk_skip_larger(walk, ticket->shape, IN_CLASS, (struct shape_size){0});
        walk_leave_shape(walk, ticket->shape);
    } else if (!all && waits_for_something_else(whatif, ticket->shape)) {
        walk_skip_larger(walk, ticket->shape, IN_LANE, shape_size(ticket->shape));
        walk_leave_shape(walk, ticket->shape);
    } else {
        bool is_stand_in = ticket->job->sched == whatif->sched;
        VEC_PUSH(&ahead->waiting,
                 is_stand_in ? CONTAINER_OF(ticket->job, struct stand_in, job)->original : ticket->job);
        VEC_PUSH(ids, ticket_job_id(ticket));
        walk_set_aside(walk, ticket);
    }
}

bool whatif_list_ahead(struct whatif *whatif, bool all, struct whatif_omissions *ahead, struct numbers *ids)
{
    struct walk *walk = whatif->parts->walk;
    bool is_whole = true;
    size_t looked_at = 0;
    list_started(whatif, ahead, ids);
    walk_begin(walk);
    for (struct ticket *ticket; is_whole && (ticket = walk_next(walk)) && comes_first(whatif, ticket);) {
        is_whole = ids->count < MAX_LISTED_AHEAD && looked_at++ < MAX_LOOKED_AT;
        if (ticket->job == &whatif->watched)
            walk_set_aside(walk, ticket);
        else if (is_whole)
            list_if_in_the_way(whatif, ticket, all, ahead, ids);
    }
    walk_end(walk);
    return is_whole;
}
