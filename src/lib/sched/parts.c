#include "lib/sched/parts.h"

/* Makes those that are never borrowed or copied. */
static void add_own_parts(struct sched_parts *parts)
{
    parts->walk = walk_new(parts->queue, parts->view);
    parts->findings = findings_new();
    parts->timeline = timeline_new(parts->view);
    parts->bookings = bookings_new(parts->books, parts->timeline);
    parts->backfill = backfill_new(parts->view, parts->bookings);
    parts->preempt = preempt_new(parts->books, parts->bookings, parts->backfill);
    parts->fits = fit_cache_new(parts->view);
    parts->reach = reach_cache_new(parts->view);
    parts->failures = failure_cache_new(&(struct failure_sources){
        .queue = parts->queue,
        .walk = parts->walk,
        .backfill = parts->backfill,
        .preempt = parts->preempt,
        .fits = parts->fits,
        .reach = parts->reach,
    });
}

void sched_parts_init(struct sched_parts *parts, const struct cluster *cluster, struct policy *policy)
{
    parts->policy = policy;
    parts->books = books_new(cluster);
    parts->view = books_view(parts->books);
    parts->shapes = shape_table_new(parts->view, policy);
    parts->queue = ticket_queue_new(cluster);
    parts->weighing = weighing_new(cluster, policy, parts->queue);
    parts->hold_outs = hold_outs_new();
    parts->scratch = xcalloc(cluster->nodes.count, sizeof(struct pool));
    add_own_parts(parts);
}

void sched_parts_borrow(struct sched_parts *parts, const struct sched_parts *original, struct sched *borrower)
{
    parts->policy = original->policy;
    parts->books = books_new_like(original->books);
    parts->view = books_view(parts->books);
    parts->shapes = original->shapes;
    parts->queue = original->queue;
    parts->loan = queue_loan_new(parts->queue, borrower);
    parts->hold_outs = hold_outs_copy(original->hold_outs);
    parts->scratch = original->scratch;
    add_own_parts(parts);
}

void sched_parts_done(struct sched_parts *parts)
{
    failure_cache_free(parts->failures);
    reach_cache_free(parts->reach);
    fit_cache_free(parts->fits);
    preempt_free(parts->preempt);
    backfill_free(parts->backfill);
    bookings_free(parts->bookings);
    timeline_free(parts->timeline);
    findings_free(parts->findings);
    hold_outs_free(parts->hold_outs);
    walk_free(parts->walk);
    if (parts->loan) {
        queue_loan_free(parts->loan);
    } else {
        free(parts->scratch);
        weighing_free(parts->weighing);
        ticket_queue_free(parts->queue);
        shape_table_free(parts->shapes);
    }
    books_free(parts->books);
}

void parts_begin_pass(const struct sched_parts *parts, int64_t now, bool is_thorough)
{
    hold_outs_begin_pass(parts->hold_outs);
    findings_begin_pass(parts->findings);
    bookings_begin_pass(parts->bookings, now, is_thorough);
    backfill_begin_pass(parts->backfill);
    preempt_begin_pass(parts->preempt);
    failure_cache_begin_pass(parts->failures);
}

void parts_dequeue(const struct sched_parts *parts, struct sched_job *job)
{
    for (size_t i = 0; i < job->ticket_count; i++) {
        struct ticket *ticket = &job->tickets[i];
        bookings_cancel(parts->bookings, ticket);
        if (ticket_queue_is_last_of_shape(parts->queue, ticket))
            hold_outs_withdraw_offer(parts->hold_outs, ticket->shape);
    }
    ticket_queue_remove(parts->queue, job);
}

static void put_one_shape(const struct sched_parts *parts, struct shape *shape)
{
    if (shape_has_one_user(shape))
        ticket_queue_forget_shape(parts->queue, shape);
    shape_table_put(parts->shapes, shape);
}

void parts_put_shape(const struct sched_parts *parts, struct shape *shape)
{
    if (shape_het(shape) && shape_has_one_user(shape))
        EACH_MEMBER (member, shape)
            put_one_shape(parts, member);
    put_one_shape(parts, shape);
}

/* More may be free than before. */
static void note_gain(const struct sched_parts *parts)
{
    fit_cache_note_gain(parts->fits);
    preempt_note_gain(parts->preempt);
}

static void note_node_change(const struct sched_parts *parts)
{
    note_gain(parts);
    reach_cache_note_node_change(parts->reach);
}

void parts_hold(const struct sched_parts *parts, struct sched_job *job, const struct alloc *alloc)
{
    books_hold(parts->books, job, alloc);
    fit_cache_note_start(parts->fits);
}

void parts_release(const struct sched_parts *parts, struct sched_job *job)
{
    books_release(parts->books, job);
    note_gain(parts);
}

void parts_set_lending(const struct sched_parts *parts, struct alloc *alloc, bool lends_cpus)
{
    books_set_lending(parts->books, alloc, lends_cpus);
    note_gain(parts);
}

bool parts_set_usable(const struct sched_parts *parts, uint32_t node, bool is_usable)
{
    if (!books_set_usable(parts->books, node, is_usable))
        return false;
    note_node_change(parts);
    return true;
}

bool parts_set_gpus_out(const struct sched_parts *parts, uint32_t node, uint64_t gpus)
{
    if (!books_set_gpus_out(parts->books, node, gpus))
        return false;
    note_node_change(parts);
    return true;
}

void parts_note_change(const struct sched_parts *parts)
{
    change_log_note_upheaval(books_changes(parts->books));
    note_node_change(parts);
}
