#include "lib/sched/whatif.h"

#include "lib/sched/parts.h"
#include "lib/sched/pass/pass.h"

/* A forecast gives up after so many passes, or so many passes times nodes and shapes. */
enum { MAX_FORECAST_PASSES = 5000, MAX_FORECAST_WORK = 400000 };

/* The copy of a job. */
struct stand_in {
    struct sched_job job;
    struct shape **shapes; /* none if the job was running already */
    size_t shape_count;
    uint32_t priority, id;
};

struct whatif {
    struct arena arena;
    struct sched *sched;
    const struct sched_parts *parts, *original;
    VEC(struct stand_in *) queued;
    struct stand_in *watched;
    const struct shape *judged;
    size_t bookings_left_out; /* that had a placement; the next run counts them as an opening */
    bool has_settled;         /* for whatif_would_start() */
};

static const struct sched_reservation *own_reservation(const struct whatif *whatif,
                                                       const struct sched_reservation *original)
{
    return original ? whatif->parts->view->reservations.items[original->number] : NULL;
}

static struct shape *copy_shape(struct whatif *whatif, const struct shape *original)
{
    struct shape *copy = shape_table_borrow(whatif->parts->shapes, original);
    if (shape_table_has(whatif->original->shapes, original))
        hold_outs_copy_offer(whatif->parts->hold_outs, copy, whatif->original->hold_outs, original);
    return copy;
}

static void copy_booking(struct whatif *whatif, struct ticket *ticket, const struct ticket *original)
{
    int64_t unused;
    if (!original->booking || ticket->booking)
        return;
    bookings_copy(whatif->parts->bookings, ticket, whatif->original->bookings, original);
    if (booking_alloc(ticket, &unused))
        whatif->bookings_left_out--;
}

/* Takes over `shapes`, which are in the arena, and turns each into its copy. */
static struct stand_in *copy_waiting_job(struct whatif *whatif, const struct sched_job *job, struct shape **shapes,
                                         size_t count, uint32_t priority, uint32_t id)
{
    struct stand_in *stand_in = ARENA_NEW(&whatif->arena, struct stand_in, 1);
    *stand_in = (struct stand_in){.shapes = shapes, .shape_count = count, .priority = priority, .id = id};
    stand_in->job.eligible_since = job->eligible_since;
    stand_in->job.ages_since = job->ages_since;
    stand_in->job.holds_out_since = job->holds_out_since;
    VEC_PUSH(&whatif->queued, stand_in);
    for (size_t i = 0; i < count; i++)
        shapes[i] = copy_shape(whatif, shapes[i]);
    sched_enqueue(whatif->sched, &stand_in->job, shapes, count, priority, id);
    /* No copy of a shape is barred, so each has a ticket. */
    for (const struct ticket *original = job->tickets; original && original < job->tickets + job->ticket_count;
         original++)
        for (size_t i = 0; original->booking && i < count; i++)
            if (shapes[i] == copy_shape(whatif, original->shape))
                copy_booking(whatif, &stand_in->job.tickets[i], original);
    return stand_in;
}

struct queue_copying {
    struct whatif *whatif;
    const struct numbers *without;
};

static void copy_queued_job(void *context, const struct sched_job *job)
{
    const struct queue_copying *copying = context;
    uint32_t id = ticket_job_id(job->tickets);
    if (numbers_has(copying->without, id))
        return;
    struct shape **shapes = ARENA_NEW(&copying->whatif->arena, struct shape *, job->ticket_count);
    for (size_t i = 0; i < job->ticket_count; i++)
        shapes[i] = job->tickets[i].shape;
    copy_waiting_job(copying->whatif, job, shapes, job->ticket_count, ticket_given_priority(job->tickets), id);
}

static void copy_books(struct whatif *whatif, const struct numbers *without)
{
    const struct books_view *books = whatif->original->view;
    VEC_EACH (reservation, &books->reservations) {
        struct sched_reservation copy = **reservation;
        copy.alloc = alloc_copy(&copy.alloc);
        sched_add_reservation(whatif->sched, &copy);
    }
    for (uint32_t node = 0; node < books->cluster->nodes.count; node++) {
        sched_set_usable(whatif->sched, node, books->usable[node]);
        sched_set_gpus_out(whatif->sched, node, ~books->serving[node].gpus);
    }
    VEC_EACH (alloc, &books->held.all) {
        if (numbers_has(without, (*alloc)->job_id)) {
            change_log_note_release(books_changes(whatif->parts->books), *alloc);
            continue;
        }
        struct alloc copy = alloc_copy(*alloc);
        copy.reservation = own_reservation(whatif, copy.reservation);
        sched_adopt(whatif->sched, ARENA_NEW(&whatif->arena, struct sched_job, 1), &copy);
    }
}

struct whatif *whatif_new(const struct sched *sched, const struct numbers *without)
{
    struct whatif *whatif = xcalloc(1, sizeof(*whatif));
    const struct sched_parts *original = whatif->original = sched_parts_of(sched);
    whatif->sched = sched_new(original->view->cluster, original->policy);
    whatif->parts = sched_parts_of(whatif->sched);
    ticket_queue_set_priority_time(whatif->parts->queue, ticket_queue_priority_time(original->queue));
    copy_books(whatif, without);
    whatif->bookings_left_out = original->view->booked.all.count - original->view->reservations.count;
    ticket_queue_visit_jobs(original->queue, copy_queued_job,
                            &(struct queue_copying){.whatif = whatif, .without = without});
    return whatif;
}

void whatif_free(struct whatif *whatif)
{
    sched_free(whatif->sched);
    VEC_FREE(&whatif->queued);
    arena_done(&whatif->arena);
    free(whatif);
}

struct sched *whatif_sched(struct whatif *whatif)
{
    return whatif->sched;
}

void whatif_watch(struct whatif *whatif, const struct sched_job *job, struct shape *const *shapes, size_t count,
                  const struct shape *judged, uint32_t priority, uint32_t id)
{
    struct shape **open = ARENA_NEW(&whatif->arena, struct shape *, count);
    size_t kept = 0;
    for (size_t i = 0; i < count; i++)
        if (shape_bar(shapes[i]) == REASON__None || shapes[i] == judged)
            open[kept++] = shapes[i];
    whatif->watched = copy_waiting_job(whatif, job, open, kept, priority, id);
    whatif->judged = judged;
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
        change_log_note_unplaced_opening(books_changes(whatif->parts->books));
    whatif->bookings_left_out = 0;
    do
        run_once(whatif, now);
    while (sched_has_news(whatif->sched, now));
    return whatif->watched && whatif->watched->job.alloc;
}

static bool share_a_license(const struct request *a, const struct request *b)
{
    for (size_t i = 0; i < MAX_LICENSE_KINDS && a->licenses[i].count; i++)
        for (size_t j = 0; j < MAX_LICENSE_KINDS && b->licenses[j].count; j++)
            if (a->licenses[i].index == b->licenses[j].index)
                return true;
    return false;
}

static uint64_t turn_of(const struct whatif *whatif, const struct stand_in *stand_in, const struct shape *shape)
{
    return queue_turn(sched_priority(whatif->sched, shape, &stand_in->job, stand_in->priority), stand_in->id);
}

/* Whether the other job, under that shape, comes before the watched one and competes with it. */
static bool is_ahead(const struct whatif *whatif, const struct stand_in *other, const struct shape *shape)
{
    const struct partition *theirs = shape_partition(shape);
    const struct partition *own = shape_partition(whatif->judged);
    if (theirs->tier < own->tier)
        return false;
    if (theirs->tier == own->tier && turn_of(whatif, other, shape) >= turn_of(whatif, whatif->watched, whatif->judged))
        return false;
    return partitions_share_a_node(theirs, own) || share_a_license(shape_request(shape), shape_request(whatif->judged));
}

/* Whether the shape's jobs would wait even if no other job wanted their nodes. */
static bool waits_for_something_else(const struct whatif *whatif, struct shape *shape)
{
    struct pending_cause cause = sched_shape_cause(whatif->sched, shape);
    if (cause.reason == REASON__ReqNodeNotAvail)
        return !cause.kept_out_by;
    return cause.reason == REASON__Licenses || cause.reason == REASON__OverLimit;
}

void whatif_list_ahead(const struct whatif *whatif, bool all, struct numbers *ids)
{
    VEC_EACH (entry, &whatif->queued) {
        const struct stand_in *other = *entry;
        for (size_t i = 0; other != whatif->watched && i < other->shape_count; i++) {
            if (!is_ahead(whatif, other, other->shapes[i]))
                continue;
            if (all || other->job.alloc || !waits_for_something_else(whatif, other->shapes[i])) {
                VEC_PUSH(ids, other->id);
                break;
            }
        }
    }
}

int64_t whatif_foresee(struct whatif *whatif, int64_t now)
{
    const struct books_view *books = whatif->parts->view;
    const struct allocs *running = &books->held.all;
    size_t pass_cost = books->cluster->nodes.count + shape_table_count_borrowed(whatif->parts->shapes);
    for (size_t passes = MIN(MAX_FORECAST_PASSES, MAX_FORECAST_WORK / pass_cost); passes--;) {
        if (whatif_run(whatif, now))
            return now;
        int64_t next = sched_wake_time(whatif->sched);
        VEC_EACH (alloc, running)
            next = MIN(next, (*alloc)->end);
        if (next == NEVER)
            return NEVER;
        now = MAX(now, next);
        for (size_t i = running->count; i--;)
            if (running->items[i]->end <= now)
                sched_release(whatif->sched, running->items[i]->job);
    }
    return 0;
}

bool whatif_would_start(struct whatif *whatif, struct shape *shape, uint32_t priority, int64_t now)
{
    if (!whatif->has_settled) {
        whatif_run(whatif, now);
        run_once(whatif, now); /* a pass that starts nothing, so that its blocked jobs are just those that wait */
        whatif->has_settled = true;
    }
    uint64_t turn = queue_turn(sched_priority(whatif->sched, shape, &(struct sched_job){0}, priority), UINT32_MAX);
    return pass_would_start(whatif->parts, shape, turn, now);
}

const struct alloc *whatif_alloc(const struct whatif *whatif)
{
    return whatif->watched->job.alloc;
}

const struct sched_reservation *whatif_find_reservation(const struct whatif *whatif, int64_t now)
{
    const struct books_view *books = whatif->parts->view;
    struct alloc own = {0};
    struct window window = {.books = books, .own = &own, .now = now, .is_at_once = true};
    shape_begin_alloc(whatif->judged, &own, NULL, now, 0);
    own.reservation = own_reservation(whatif, own.reservation);
    return window_find_reservation(&window, shape_demand(whatif->judged), books->free, whatif->parts->scratch);
}
