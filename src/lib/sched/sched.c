#include "lib/sched/sched.h"

#include <assert.h>

#include "lib/sched/parts.h"
#include "lib/sched/pass/pass.h"
#include "lib/sched/pass/reasons.h"
#include "lib/sched/shape/het_fit.h"
#include "lib/sched/shape/het_shape.h"

struct sched {
    struct sched_parts parts;
    struct pass_bounds bounds;
    /* Whether a pass is due, and of what kind. */
    bool has_news;
    bool wants_plan;
    int64_t planned_at; /* a thorough pass settled then, and the queue has not changed since; or 0 */
    /* The latest pass. */
    int64_t ran_at;
    struct pass_report report;
};

static struct sched *sched_without_parts(void)
{
    struct sched *sched = xcalloc(1, sizeof(*sched));
    sched->bounds = (struct pass_bounds){.starts = SIZE_MAX, .effort = UINT64_MAX};
    sched->report.wake_at = NEVER;
    return sched;
}

struct sched *sched_new(const struct cluster *cluster, struct policy *policy)
{
    struct sched *sched = sched_without_parts();
    sched_parts_init(&sched->parts, cluster, policy);
    return sched;
}

struct sched *sched_new_borrower(struct sched *original, uint64_t effort)
{
    struct sched *sched = sched_without_parts();
    sched_parts_borrow(&sched->parts, &original->parts, sched);
    sched->bounds.effort = effort;
    return sched;
}

void sched_bound_starts(struct sched *sched, size_t most)
{
    sched->bounds.starts = most;
}

void sched_free(struct sched *sched)
{
    if (!sched)
        return;
    sched_parts_done(&sched->parts);
    free(sched);
}

void sched_be_naive(struct sched *sched)
{
    assert(!shape_table_count(sched->parts.shapes));
    books_be_naive(sched->parts.books);
}

void sched_check(const struct sched *sched)
{
    books_check(sched->parts.books);
    ticket_queue_check(sched->parts.queue);
    bookings_check(sched->parts.bookings);
}

bool sched_would_make_shape(const struct sched *sched, const struct partition *partition, const JobSpec *spec,
                            const struct shape *shape)
{
    return shape_table_would_make(sched->parts.shapes, partition, spec, shape);
}

void sched_explain_infeasible_with(struct sched *sched, infeasible_explainer *explainer)
{
    shape_table_set_explainer(sched->parts.shapes, explainer);
}

const struct sched_parts *sched_parts_of(const struct sched *sched)
{
    return &sched->parts;
}

static void note_change(struct sched *sched)
{
    parts_note_change(&sched->parts);
    sched->has_news = true;
    sched->planned_at = 0;
}

void sched_put_reservation(struct sched *sched, const struct sched_reservation *reservation)
{
    books_put_reservation(sched->parts.books, reservation);
    note_change(sched);
}

void sched_end_reservation(struct sched *sched, const char *name)
{
    books_end_reservation(sched->parts.books, name);
    note_change(sched);
}

void sched_renew_nodes(struct sched *sched)
{
    books_renew_nodes(sched->parts.books);
    note_change(sched);
}

void sched_renew_policy(struct sched *sched, double now)
{
    sched_weigh(sched, now, false);
    note_change(sched);
}

void sched_set_assoc_policy(struct sched *sched, struct sched_job *job, const struct assoc_policy *assoc_policy)
{
    books_set_rules(sched->parts.books, job->alloc, assoc_policy, job->alloc->reservation);
    note_change(sched);
}

void sched_outdate_shapes(struct sched *sched)
{
    shape_table_outdate(sched->parts.shapes);
}

void sched_forget_reservations(struct sched *sched)
{
    books_forget_reservations(sched->parts.books);
}

const struct sched_reservation *sched_find_reservation(const struct sched *sched, const char *name)
{
    return books_find_reservation(sched->parts.view, name);
}

struct shape *sched_get_shape(struct sched *sched, const struct partition *partition, const JobSpec *spec,
                              struct error *err)
{
    return shape_table_get(sched->parts.shapes, partition, spec, UNLIMITED, err);
}

struct shape *sched_get_exact_shape(struct sched *sched, const struct partition *partition, const JobSpec *spec,
                                    uint32_t limit_s, struct error *err)
{
    return shape_table_get(sched->parts.shapes, partition, spec, limit_s, err);
}

struct shape *sched_get_het_shape(struct sched *sched, const struct het_component *components, size_t count,
                                  struct error *err)
{
    return het_shape_get(sched->parts.shapes, sched->parts.view, components, count, err);
}

void sched_put_shape(struct sched *sched, struct shape *shape)
{
    parts_put_shape(&sched->parts, shape);
}

/* Whether the last pass could have decided anything otherwise, had the new ticket been there. */
static bool is_worth_a_pass(const struct sched_parts *parts, const struct ticket *ticket)
{
    /* A job behind a blocked one of its own shape is blocked too, unless it can find victims of its own. */
    if (!ticket_queue_is_first_of_shape(parts->queue, ticket) &&
        !findings_peek(parts->findings, ticket->shape)->is_preempting)
        return false;
    return !walk_would_have_skipped(parts->walk, ticket->shape);
}

void sched_enqueue(struct sched *sched, struct sched_job *job, struct shape *const *shapes, size_t count,
                   uint32_t priority, uint32_t id)
{
    struct queue_request request = {.shapes = shapes, .shape_count = count, .priority = priority, .id = id};
    if (ticket_queue_has_as_requested(sched->parts.queue, job, &request))
        return;
    bool is_arrival = !sched_is_queued(job) && !sched->parts.loan;
    for (size_t i = 0; is_arrival && i < count; i++)
        shape_table_note_arrival(sched->parts.shapes, shapes[i]);
    sched_dequeue(sched, job);
    ticket_queue_add(sched->parts.queue, job, &request);
    job->sched = sched;
    sched->planned_at = 0;
    for (size_t i = 0; i < job->ticket_count && !sched->has_news; i++)
        sched->has_news = is_worth_a_pass(&sched->parts, &job->tickets[i]);
}

void sched_dequeue(struct sched *sched, struct sched_job *job)
{
    job = sched_job_in_queue(job);
    if (!job->ticket_count)
        return;
    for (size_t i = 0; i < job->ticket_count; i++)
        if (job->tickets[i].booking || ticket_queue_is_first_of_shape(sched->parts.queue, &job->tickets[i]))
            sched->has_news = true;
    sched->planned_at = 0;
    parts_dequeue(&sched->parts, job);
}

bool sched_is_queued(const struct sched_job *job)
{
    return sched_job_in_queue(job)->ticket_count > 0;
}

void sched_weigh(struct sched *sched, double now, bool regardless)
{
    if (weighing_run(sched->parts.weighing, now, shape_table_count(sched->parts.shapes), regardless))
        sched->has_news = true;
}

int64_t sched_weighing_time(const struct sched *sched)
{
    return weighing_next_time(sched->parts.weighing);
}

int64_t sched_weighed_at(const struct sched *sched)
{
    return ticket_queue_priority_time(sched->parts.queue);
}

uint32_t sched_priority(const struct sched *sched, const struct shape *shape, const struct sched_job *job,
                        uint32_t given)
{
    return ticket_queue_priority(sched->parts.queue, shape, job->ages_since, given);
}

void sched_run(struct sched *sched, int64_t now, struct sched_starts *starts)
{
    sched->ran_at = now;
    sched->report = pass_run(&sched->parts, now, sched->wants_plan, sched->bounds, starts);
    sched->has_news = sched->report.is_unsettled;
    sched->planned_at = 0;
    if (sched->wants_plan && !sched->report.is_unsettled) {
        sched->wants_plan = false;
        sched->planned_at = now;
    }
}

const struct preempt_action *sched_preempt_actions(const struct sched *sched, size_t *count)
{
    return preempt_actions(sched->parts.preempt, count);
}

bool sched_has_news(const struct sched *sched, int64_t now)
{
    return sched->has_news || now >= sched->report.wake_at;
}

int64_t sched_wake_time(const struct sched *sched)
{
    return sched->report.wake_at;
}

void sched_want_plan(struct sched *sched, int64_t now)
{
    if (!sched->has_news && sched->planned_at == now)
        return;
    sched->has_news = true;
    sched->wants_plan = true;
}

size_t sched_count_bookings(const struct sched *sched)
{
    return bookings_count(sched->parts.bookings);
}

/* The job is a component of a heterogeneous one that is queued, or a copy of such. */
static const struct alloc *booking_of_component(const struct sched_job *job, int64_t *start)
{
    const struct sched_job *component = sched_job_in_queue(job);
    const struct alloc *alloc = booking_alloc(component->tickets, start);
    for (; alloc && component->next_component != job->next_component; alloc++)
        component = component->next_component;
    return alloc;
}

const struct alloc *sched_booking(const struct sched_job *job, int64_t *start)
{
    const struct alloc *earliest = NULL;
    if (job->next_component && sched_is_queued(job))
        return booking_of_component(job, start);
    for (size_t i = 0; i < job->ticket_count; i++) {
        int64_t time;
        const struct alloc *alloc = booking_alloc(&job->tickets[i], &time);
        if (alloc && (!earliest || time < *start)) {
            earliest = alloc;
            *start = time;
        }
    }
    return earliest;
}

void sched_adopt(struct sched *sched, struct sched_job *job, const struct alloc *alloc)
{
    parts_hold(&sched->parts, job, alloc);
    if (alloc->yields_cpus) /* it may be able to resume */
        sched->has_news = true;
}

void sched_release(struct sched *sched, struct sched_job *job)
{
    if (!job->alloc)
        return;
    parts_release(&sched->parts, job);
    sched->has_news = true;
}

void sched_set_end(struct sched *sched, struct sched_job *job, int64_t end)
{
    if (end == job->alloc->end)
        return;
    books_set_end(sched->parts.books, job->alloc, end);
    sched->has_news = true;
}

void sched_lend_cpus(struct sched *sched, struct sched_job *job, bool lend)
{
    parts_set_lending(&sched->parts, job->alloc, lend);
    sched->has_news = true;
}

void sched_set_usable(struct sched *sched, uint32_t node, bool usable)
{
    if (parts_set_usable(&sched->parts, node, usable))
        sched->has_news = true;
}

void sched_set_sleep(struct sched *sched, uint32_t node, enum node_sleep sleep)
{
    if (books_set_sleep(sched->parts.books, node, sleep))
        sched->has_news = true;
}

void sched_set_gpus_out(struct sched *sched, uint32_t node, uint64_t gpus)
{
    if (parts_set_gpus_out(&sched->parts, node, gpus))
        sched->has_news = true;
}

static struct last_pass last_pass_of(const struct sched *sched)
{
    return (struct last_pass){.parts = &sched->parts, .time = sched->ran_at, .is_stale = sched->has_news};
}

struct pending_cause sched_pending_cause(const struct sched_job *job)
{
    job = sched_job_in_queue(job);
    if (!job->ticket_count)
        return (struct pending_cause){.reason = REASON__None};
    return reasons_for_job(last_pass_of(job->sched), job);
}

Reason sched_why(const struct sched_job *job)
{
    return sched_pending_cause(job).reason;
}

struct pending_cause sched_shape_cause(const struct sched *sched, struct shape *shape)
{
    return reasons_for_shape(last_pass_of(sched), shape);
}

enum hindrance sched_hindrance(const struct sched *sched)
{
    return sched->report.hindrance;
}

int64_t sched_holds_out_until(const struct sched_job *job, const struct shape *shape)
{
    return hold_out_end(job, shape);
}

bool sched_foresee(struct sched *sched, const struct shape *shape, int64_t now, int64_t *start,
                   struct placement *placement)
{
    SCOPED(alloc, alloc);
    struct window window = {.books = sched->parts.view, .own = &alloc, .now = now};
    const struct demand *demand = shape_demand_at(shape, shape_final_strictness(shape));
    bool met_limit = false;
    shape_begin_alloc(shape, &alloc, NULL, now, 0);
    if (!timeline_find(sched->parts.timeline, &window, demand, NEVER, &met_limit))
        return false;
    *start = alloc.start >= FAR_FUTURE ? NEVER : alloc.start;
    *placement = alloc.placement;
    alloc.placement = (struct placement){0};
    return true;
}

bool sched_het_fits(const struct sched *sched, const struct shape *shape, enum strictness strictness,
                    struct het_ground ground)
{
    return het_fits(shape_het(shape), strictness, sched->parts.view, ground);
}

bool sched_find_excess(const struct sched *sched, const struct shape *shape, const struct limit *limit, int64_t now,
                       struct limit_excess *excess)
{
    bool broke_when_placed = findings_peek(sched->parts.findings, shape)->cause.limit == limit ||
                             failure_cache_placed_limit(sched->parts.failures, shape) == limit;
    return limit_counters_find_excess(sched->parts.view, shape, limit, broke_when_placed, now, excess);
}

const struct pool *sched_free_on(const struct sched *sched, uint32_t node)
{
    return &sched->parts.view->free[node];
}

const struct pool *sched_serving_on(const struct sched *sched, uint32_t node)
{
    return &sched->parts.view->serving[node];
}

void sched_take_held(const struct sched *sched, const struct shape *shape, unsigned rules, uint32_t node,
                     const struct numbers *without, struct pool *pool)
{
    struct tenant tenant = shape_tenant(shape);
    books_take_held(sched->parts.view, &tenant, rules, node, without, pool);
}

bool sched_has_terms_for(const struct sched *sched, const struct shape *shape)
{
    struct tenant tenant = shape_tenant(shape);
    return books_have_terms_for(sched->parts.view, &tenant);
}

bool sched_is_booked(const struct sched *sched, uint32_t node, int64_t by)
{
    VEC_EACH (entry, &sched->parts.view->booked.nodes[node])
        if (entry->alloc->kind != ALLOC_RESERVED && entry->start <= by)
            return true;
    return false;
}

bool sched_is_usable(const struct sched *sched, uint32_t node)
{
    return sched->parts.view->usable[node];
}

const struct alloc *const *sched_allocs(const struct sched *sched, size_t *count)
{
    const struct allocs *held = &sched->parts.view->held.all;
    *count = held->count;
    return (const struct alloc *const *)held->items;
}

uint64_t sched_licenses_free(const struct sched *sched, const struct shape *shape, size_t license, int64_t now)
{
    return licenses_free(sched->parts.view, shape, license, now);
}

uint64_t sched_licenses_used(const struct sched *sched, size_t license)
{
    return licenses_used(sched->parts.view, license);
}
