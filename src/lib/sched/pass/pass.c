#include "lib/sched/pass/pass.h"

#include "lib/sched/pass/room.h"

/* How often a job is tried again when its limit eases with time. */
enum { LIMIT_RETRY_S = 60 };

struct pass {
    const struct sched_parts *parts;
    int64_t now;
    struct sched_starts *starts;
    struct pass_report report;
    struct pass_bounds bounds;
    size_t start_count;
    bool has_freed_room; /* which the jobs that it has gone past must be offered first */
    bool met_privilege;  /* a job that need not keep clear of every booking */
};

static void note_hindrance(struct pass *pass, enum hindrance hindrance)
{
    pass->report.hindrance = MAX(pass->report.hindrance, hindrance);
}

static void wake_by(struct pass *pass, int64_t time)
{
    pass->report.wake_at = MIN(pass->report.wake_at, time);
}

/* One that may preempt can, and so can one that has a reservation; see window.h. */
static bool may_take_bookings(const struct shape *shape)
{
    EACH_MEMBER (member, shape)
        if (shape_reservation(member))
            return true;
    return shape_may_preempt(shape);
}

/* Takes over the alloc's memory. */
static void hold(struct pass *pass, struct sched_job *job, struct alloc *alloc)
{
    /* The job may put a blocked job over a limit, or take what was booked for one. */
    if (backfill_next_rank(pass->parts->backfill) && (alloc->limit_uses.count || may_take_bookings(alloc->shape)))
        pass->report.is_unsettled = true;
    parts_hold(pass->parts, job, alloc);
    *alloc = (struct alloc){0};
    VEC_PUSH(pass->starts, job);
    pass->start_count++;
}

/* What is kept for a starting job, and that it does not take, is for the next pass to offer. */
static void release_bookings(struct pass *pass, const struct start_attempt *attempt)
{
    const struct sched_parts *parts = pass->parts;
    struct sched_job *job = attempt->ticket->job;
    if (backfill_forget_job(parts->backfill, job))
        pass->report.is_unsettled = true;
    if (attempt->is_as_booked && job->ticket_count == 1)
        bookings_fulfil(parts->bookings, attempt->ticket);
    for (struct ticket *ticket = job->tickets; ticket < job->tickets + job->ticket_count; ticket++) {
        if (ticket_is_preempting(ticket)) {
            bookings_retire(parts->bookings, ticket);
            pass->report.is_unsettled = true;
        }
    }
}

static struct pending_cause start_job(struct pass *pass, struct start_attempt *attempt)
{
    const struct sched_parts *parts = pass->parts;
    struct sched_job *job = attempt->ticket->job;
    uint32_t id = ticket_job_id(attempt->ticket);
    release_bookings(pass, attempt);
    job->holds_out_since = 0;
    walk_forget_job(parts->walk, job);
    parts_dequeue(parts, job);
    for (uint32_t i = 0; i < shape_count_components(attempt->shape); i++, job = job->next_component) {
        struct alloc *alloc = &start_attempt_allocs(attempt)[i];
        alloc->job_id = id + i;
        alloc->backfilled = attempt->is_behind;
        hold(pass, job, alloc);
    }
    return (struct pending_cause){.reason = REASON__None};
}

static struct pending_cause wait_for_limit(struct pass *pass, const struct start_attempt *attempt)
{
    const struct limit *limit = attempt->breach.limit;
    note_hindrance(pass, HINDERED_BY_LIMITS);
    if (limit_counts_minutes(limit))
        wake_by(pass, pass->now + LIMIT_RETRY_S);
    return (struct pending_cause){.reason = breach_reason(&attempt->breach), .limit = limit};
}

static struct pending_cause wait_for_nodes(struct pass *pass, const struct start_attempt *attempt,
                                           enum shape_reach reach)
{
    failure_cache_note_unreachable(pass->parts->failures, attempt);
    return (struct pending_cause){.reason = REASON__ReqNodeNotAvail, .lacks_gpus = reach == LACKS_GPUS};
}

static struct pending_cause wait_for_victims(struct pass *pass, const struct start_attempt *attempt,
                                             struct shape_finding *finding)
{
    const struct sched_parts *parts = pass->parts;
    finding->is_preempting = true;
    backfill_add_preemptor(parts->backfill, attempt->ticket, ticket_queue_turn_of_shape(parts->queue, attempt->shape));
    return (struct pending_cause){.reason = REASON__Resources};
}

/* Has the job booked, if its partition's plan has room. */
static void add_to_plan(struct pass *pass, struct ticket *ticket, struct booking_goal goal,
                        struct shape_finding *finding)
{
    const struct sched_parts *parts = pass->parts;
    if (!backfill_add(parts->backfill, ticket, ticket_queue_turn_of_shape(parts->queue, ticket->shape), goal))
        return;
    finding->is_booked = true;
    finding->booked_at = goal.strictness;
    /* In its other partitions the job need not keep clear of this booking, so no other's failure speaks for it. */
    for (size_t i = 0; i < ticket->job->ticket_count; i++)
        walk_insist_on(parts->walk, ticket->job->tickets[i].shape);
}

static Reason reason_for_no_room(const struct start_attempt *attempt, bool waits_for_resources)
{
    if (attempt->turned_down && !shape_request(attempt->shape)->max_switches)
        return REASON__GpuLinks;
    return waits_for_resources ? REASON__Resources : REASON__Priority;
}

static struct pending_cause wait_for_room(struct pass *pass, const struct start_attempt *attempt, enum room room,
                                          struct shape_finding *finding)
{
    const struct sched_parts *parts = pass->parts;
    const struct shape *shape = attempt->shape;
    const struct sched_reservation *kept_out_by = reach_cache_find_reservation(parts->reach, attempt);
    size_t rank = backfill_next_rank(parts->backfill);
    bool plan_was_full = backfill_is_full(parts->backfill, shape);
    bool is_first_blocked = !attempt->is_behind && !kept_out_by;
    bool gives_way = room != NO_ROOM && backfill_has_rivals(parts->backfill, shape);
    bool waits_for_resources = is_first_blocked && !gives_way;
    if (waits_for_resources)
        backfill_begin_at(parts->backfill, shape, rank + 1); /* this job is about to be added */
    else if (is_first_blocked && plan_was_full)
        backfill_begin_at(parts->backfill, shape, rank);

    struct booking_goal goal = {.strictness = attempt->strictness, .is_first = waits_for_resources};
    if (attempt->turned_down && is_first_blocked)
        goal.relaxes_at = hold_out_end(attempt->ticket->job, shape);
    add_to_plan(pass, attempt->ticket, goal, finding);

    /* A job that is holding out could start, and a later one of its class may have less patience left. */
    if (attempt->turned_down && shape_patience_s(shape))
        failure_cache_note_holding_out(parts->failures, attempt);
    else
        failure_cache_note_no_room(parts->failures, attempt, kept_out_by != NULL);

    if (attempt->turned_down)
        note_hindrance(pass, HINDERED_BY_LINKS);
    else if (room != NO_ROOM)
        note_hindrance(pass, HINDERED_BY_PLAN);
    Reason reason = reason_for_no_room(attempt, waits_for_resources);
    return kept_out_by ? cause_kept_out_by(kept_out_by) : (struct pending_cause){.reason = reason};
}

/* A job that lists several partitions preempts in only one, and in none while one that it has yet to try has room. */
static bool may_preempt(const struct pass *pass, const struct ticket *ticket)
{
    const struct sched_job *job = ticket->job;
    if (!shape_may_preempt(ticket->shape))
        return false;
    for (const struct ticket *other = job->tickets; other < job->tickets + job->ticket_count; other++) {
        if (other == ticket)
            continue;
        if (ticket_is_preempting(other))
            return false;
        if (ticket_is_preempting(ticket) || findings_are_current(pass->parts->findings, other->shape))
            continue;
        if (books_fit_free_for(pass->parts->view, shape_demand(other->shape), shape_tenant(other->shape).uid))
            return false;
    }
    return true;
}

static void stop_preempting(struct pass *pass, struct ticket *ticket)
{
    preempt_give_up(pass->parts->preempt, ticket);
    pass->has_freed_room = true;
    pass->report.is_unsettled = true;
}

static double count_gpus(const struct shape *shape)
{
    double count = 0;
    EACH_MEMBER (member, shape) {
        SCOPED(tres_list, asked);
        shape_list_tres(member, &asked);
        count += tres_get(&asked, "gres/gpu");
    }
    return count;
}

/* The rules for one job. The reason is None if it has started. */
static struct pending_cause decide(struct pass *pass, struct start_attempt *attempt, struct shape_finding *finding)
{
    const struct sched_parts *parts = pass->parts;
    struct ticket *ticket = attempt->ticket;
    if (!room_is_within_limits(parts, attempt)) {
        failure_cache_note_over_limit(parts->failures, attempt);
        return wait_for_limit(pass, attempt);
    }

    /* A job that is clearing a linked set of GPUs does not take the first pieces to come free. */
    bool is_preempting = ticket_is_preempting(ticket);
    bool keeps_to_victims = is_preempting && count_gpus(ticket->shape) > 1;
    enum room room = keeps_to_victims ? NO_ROOM : room_find(parts, attempt);
    if (room == HAS_ROOM)
        return start_job(pass, attempt);
    if (room == ROOM_OVER_LIMIT) {
        failure_cache_note_over_limit_as_placed(parts->failures, attempt);
        return wait_for_limit(pass, attempt);
    }

    if (room == NO_ROOM && !is_preempting) {
        enum shape_reach reach = reach_cache_reach(parts->reach, ticket->shape, attempt->strictness);
        if (reach != REACHABLE)
            return wait_for_nodes(pass, attempt, reach);
    }

    if (may_preempt(pass, ticket) && !failure_cache_rules_out_victims(parts->failures, attempt)) {
        enum preempt_result result = preempt_make_room(parts->preempt, attempt);
        if (result == VICTIMS_CLEARED)
            return start_job(pass, attempt);
        if (result == VICTIMS_LEAVING)
            return wait_for_victims(pass, attempt, finding);
    }
    if (is_preempting)
        stop_preempting(pass, ticket);
    finding->is_preempting = false;
    return wait_for_room(pass, attempt, room, finding);
}

static void begin_attempt(const struct sched_parts *parts, struct start_attempt *attempt, struct shape *shape,
                          struct ticket *ticket, int64_t now, size_t rank)
{
    start_attempt_begin(attempt, parts->view, parts->scratch, shape, ticket, now, rank);
    attempt->is_behind = backfill_is_behind(parts->backfill, shape, rank);
}

static struct pending_cause try_job(struct pass *pass, struct ticket *ticket, struct shape_finding *finding)
{
    const struct sched_parts *parts = pass->parts;
    SCOPED(start_attempt, attempt);
    if (may_take_bookings(ticket->shape))
        pass->met_privilege = true;
    begin_attempt(parts, &attempt, ticket->shape, ticket, pass->now, backfill_next_rank(parts->backfill));
    struct pending_cause cause = decide(pass, &attempt, finding);
    wake_by(pass, attempt.retry_at);
    return cause;
}

/* Returns whether the job has started. */
static bool take_turn(struct pass *pass, struct ticket *ticket)
{
    struct shape_findings *findings = pass->parts->findings;
    const struct shape *shape = ticket->shape;
    struct shape_finding *finding = findings_of(findings, shape);
    if (!findings_are_current(findings, shape)) {
        *finding = (struct shape_finding){0};
        finding->cause = try_job(pass, ticket, finding);
        if (finding->cause.reason == REASON__None)
            return true;
        findings_confirm(findings, shape);
        return false;
    }
    /* A job behind a blocked one of its own shape is blocked too, unless it can find victims of its own. */
    if (finding->is_preempting || ticket_is_preempting(ticket)) {
        struct pending_cause cause = try_job(pass, ticket, finding);
        if (cause.limit)
            finding->cause.limit = cause.limit;
        return cause.reason == REASON__None;
    }
    if (finding->is_booked)
        add_to_plan(pass, ticket, (struct booking_goal){.strictness = finding->booked_at}, finding);
    return false;
}

static bool must_stop_short(const struct pass *pass)
{
    return pass->has_freed_room || pass->start_count >= pass->bounds.starts ||
           *pass->parts->view->effort >= pass->bounds.effort;
}

/* Returns whether it got to the end, and nothing that it went past is to be looked at again. */
static bool walk_queue(struct pass *pass)
{
    const struct sched_parts *parts = pass->parts;
    struct ticket *ticket;
    walk_begin(parts->walk);
    /* What is kept for a preemptor is closed to all others, so no other's failure speaks for it. */
    for (size_t i = 0; i < bookings_count(parts->bookings); i++)
        if (ticket_is_preempting(bookings_ticket(parts->bookings, i)))
            walk_insist_on(parts->walk, bookings_ticket(parts->bookings, i)->shape);

    while ((ticket = walk_next(parts->walk)) && !must_stop_short(pass)) {
        size_t rank = backfill_next_rank(parts->backfill);
        *parts->view->effort += EFFORT_OF_A_TURN;
        if (parts->loan)
            ticket = queue_loan_take(parts->loan, ticket);
        if (take_turn(pass, ticket))
            continue;
        /* If the job has not been listed as blocked, nor would those behind it in its shape be. */
        if (backfill_next_rank(parts->backfill) > rank)
            walk_set_aside(parts->walk, ticket);
        else
            walk_leave_shape(parts->walk, ticket->shape);
    }
    walk_end(parts->walk);
    return !ticket && !pass->has_freed_room;
}

/* Cancels the bookings of the jobs that this pass has not found blocked. */
static void cancel_stale_bookings(struct pass *pass)
{
    struct bookings *bookings = pass->parts->bookings;
    for (size_t i = bookings_count(bookings); i--;) {
        struct ticket *ticket = bookings_find_stale(bookings, i);
        if (ticket && ticket_is_preempting(ticket))
            stop_preempting(pass, ticket);
        else if (ticket)
            bookings_cancel(bookings, ticket);
    }
}

struct pass_report pass_run(const struct sched_parts *parts, int64_t now, bool is_thorough, struct pass_bounds bounds,
                            struct sched_starts *starts)
{
    struct pass pass = {.parts = parts, .now = now, .starts = starts, .bounds = bounds, .report = {.wake_at = NEVER}};
    parts_begin_pass(parts, now, is_thorough);
    if (ticket_queue_has_parked(parts->queue))
        note_hindrance(&pass, HINDERED_BY_LIMITS);
    if (!walk_queue(&pass)) {
        preempt_end_pass(parts->preempt);
        bookings_end_pass(parts->bookings, !pass.met_privilege);
        pass.report.is_unsettled = true;
        return pass.report;
    }
    if (is_thorough || backfill_is_crowded(parts->backfill))
        backfill_book_all(parts->backfill);
    preempt_end_pass(parts->preempt);

    /* With victims going, the jobs ahead of their preemptor may be booked sooner. */
    size_t victims;
    preempt_actions(parts->preempt, &victims);
    if (victims)
        pass.report.is_unsettled = true;
    preempt_resume_jobs(parts->preempt);

    cancel_stale_bookings(&pass);
    bookings_end_pass(parts->bookings, !pass.met_privilege);
    VEC_EACH (reservation, &parts->view->reservations)
        if ((*reservation)->alloc.end > now)
            wake_by(&pass, (*reservation)->alloc.end);
    return pass.report;
}

bool pass_would_start(const struct sched_parts *parts, struct shape *shape, uint64_t turn, int64_t now)
{
    if (shape_bar(shape) != REASON__None || ticket_queue_turn_of_shape(parts->queue, shape) < turn)
        return false;
    SCOPED(start_attempt, attempt);
    begin_attempt(parts, &attempt, shape, NULL, now, backfill_rank_of(parts->backfill, shape, turn));
    /* A new job holds out, unless what it holds out for is out of service. */
    bool relaxes = shape_patience_s(shape) && reach_cache_reach(parts->reach, shape, AS_ASKED) != REACHABLE;
    return room_is_within_limits(parts, &attempt) &&
           room_find_at(parts, &attempt, relaxes ? RELAXED : AS_ASKED) == HAS_ROOM;
}
