/* One scheduling pass. */
#include "lib/sched/pass.h"

#include "lib/policy/assoc_policy.h"

/* How often a job is tried again when its limit eases with time. */
enum { RETRY_S = 60 };
/* A plan costs by its nodes more than by its jobs. */
enum { MAX_PLANNED_NODES = 4096 };

static struct line *line_of(const struct pass *pass, const struct shape *shape)
{
    const struct cluster *cluster = pass->sched->cluster;
    return &pass->lines[shape->reservation ? cluster->partitions.count + shape->reservation->number
                                           : (size_t)(shape->demand.partition - cluster->partitions.items)];
}

/* It must be zeroed. */
static void attempt_begin(struct attempt *attempt, struct pass *pass, struct shape *shape, struct ticket *ticket,
                          size_t rank)
{
    size_t blocked_from = line_of(pass, shape)->blocked_from;
    attempt->pass = pass;
    attempt->shape = shape;
    attempt->ticket = ticket;
    attempt->behind = blocked_from && blocked_from <= rank;
    alloc_begin(&attempt->alloc, shape, ticket ? ticket->job : NULL, pass->now, rank);
}

void pass_book_waiters(struct pass *pass)
{
    for (; pass->booked < pass->waiters.count; pass->booked++) {
        const struct waiter *waiter = &pass->waiters.items[pass->booked];
        if (waiter->ticket && waiter->wish.demand)
            plan_book(pass->sched, waiter->ticket, waiter->wish, pass->booked, pass->now);
    }
}

static void start(struct attempt *attempt)
{
    struct pass *pass = attempt->pass;
    struct sched *sched = pass->sched;
    struct sched_job *job = attempt->ticket->job;
    uint64_t openings = sched->openings;
    size_t opened = sched->opened.count;
    job->holds_out_since = 0;
    attempt->alloc.job_id = (uint32_t)attempt->ticket->item.key;
    attempt->alloc.backfilled = attempt->behind;
    /* What was kept for it in another partition is now free, and jobs that it blocked there have had their turn. */
    for (size_t i = 0; job->ticket_count > 1 && i < pass->waiters.count; i++) {
        struct waiter *waiter = &pass->waiters.items[i];
        if (waiter->ticket && waiter->ticket->job == job) {
            waiter->ticket = NULL;
            pass->again = true;
        }
    }
    /* It may have put a job that was booked over a limit, or taken its room, so that the plan will change. */
    const struct assoc_policy *assoc_policy = attempt->shape->assoc_policy;
    pass->again |=
        pass->waiters.count && (attempt->alloc.limit_uses.count || (assoc_policy && assoc_policy->preempts_any));
    bool as_planned = attempt->as_booked && job->ticket_count == 1;
    sched_dequeue(sched, job);
    sched->openings = as_planned ? openings : sched->openings;
    sched->opened.count = as_planned ? opened : sched->opened.count;
    sched_adopt(sched, job, &attempt->alloc);
    attempt->alloc = (struct alloc){0};
    VEC_PUSH(pass->starts, job);
}

void pass_set_aside(struct pass *pass, struct ticket *ticket, struct wish wish)
{
    VEC_PUSH(&pass->waiters, (struct waiter){ticket, wish, ticket->shape->place.turn});
    if (ticket->booking)
        ticket->booking->seen_in = pass->sched->passes;
    heap_remove(&ticket->shape->tickets, &ticket->item);
}

static bool is_full(const struct pass *pass, const struct line *line)
{
    return line->length >= pass->sched->cluster->settings.plan_depth || line->nodes > MAX_PLANNED_NODES;
}

/* What has failed for this job fails for all of its form that come later and are no smaller. `for_all` says that they
 * would not be booked either, so that they need not be looked at. */
static void note_failure(const struct attempt *attempt, bool for_all)
{
    const struct shape *shape = attempt->shape;
    struct form *form = shape->form;
    const struct line *line = line_of(attempt->pass, shape);
    struct bulk bulk = shape->place.bulk;
    if (attempt->pass->sched->is_naive || attempt->met_limit ||
        (shape->assoc_policy && shape->assoc_policy->preempts_any))
        return;
    bool finds_no_room =
        form->fittings[request_patience_s(&shape->demand.request) > 0].releases == attempt->pass->sched->releases &&
        form->fittings[request_patience_s(&shape->demand.request) > 0].memory <= bulk.memory;
    bars_add(&form->failures, (struct bulk){finds_no_room ? 0 : bulk.length, bulk.memory});
    if (for_all)
        bars_add(&form->passed_over, bulk);
    if (is_full(attempt->pass, line) && line->blocked_from && line->blocked_from <= attempt->pass->waiters.count)
        VEC_EACH (failure, &form->failures)
            bars_add(&form->passed_over, *failure);
}

static void note_hindrance(const struct pass *pass, enum hindrance hindrance)
{
    pass->sched->hindrance = MAX(pass->sched->hindrance, hindrance);
}

/* The job is to be booked, if its partition's plan has room. */
static void join_line(struct pass *pass, struct ticket *ticket, struct wish wish)
{
    struct line *line = line_of(pass, ticket->shape);
    const struct assoc_policy *assoc_policy = ticket->shape->assoc_policy;
    if ((assoc_policy && !assoc_policy->reserves) || (is_full(pass, line) && !wish.is_first))
        return;
    line->length++;
    line->nodes += ticket->shape->smallest.count;
    ticket->shape->form->has_waiters = true;
    ticket->shape->in_line = wish.demand;
    pass_set_aside(pass, ticket, wish);
}

static Reason wait_for_limit(const struct attempt *attempt)
{
    const struct limit *limit = attempt->breach.limit;
    struct sched *sched = attempt->pass->sched;
    attempt->shape->limit = limit;
    note_hindrance(attempt->pass, HINDERED_BY_LIMITS);
    if (!limit && !attempt->shape->form->has_waiters)
        note_failure(attempt, true);
    if (limit && (limit->spent || limit->kind->measure == MEASURE_MINUTES))
        sched->wake_at = MIN(sched->wake_at, attempt->pass->now + RETRY_S);
    return limit ? REASON__OverLimit : REASON__Licenses;
}

static Reason wait_for_room(struct attempt *attempt, struct aim aim, enum outcome outcome, bool turned_down)
{
    struct pass *pass = attempt->pass;
    struct shape *shape = attempt->shape;
    struct line *line = line_of(pass, shape);
    shape->kept_out_by = attempt_find_reserve(attempt, aim);
    bool yields = outcome != NO_ROOM && (shape->reservation ? line->length : pass->waiters.count),
         was_full = is_full(pass, line);
    bool heads = !attempt->behind && !shape->kept_out_by, leads = heads && !yields;
    if (leads || (heads && was_full)) /* only the first of these is about to be a waiter */
        line->blocked_from = pass->waiters.count + leads;
    join_line(pass, attempt->ticket,
              (struct wish){aim.demand, turned_down && heads ? sched_holds_out_until(attempt->ticket->job, shape) : 0,
                            leads});
    if (!turned_down || !request_patience_s(&shape->demand.request))
        note_failure(attempt, was_full && shape->kept_out_by);
    note_hindrance(pass, turned_down ? HINDERED_BY_LINKS : outcome == NO_ROOM ? HINDERED_BY_ROOM : HINDERED_BY_PLAN);
    bool for_links = turned_down && !shape->demand.request.max_switches;
    return shape->kept_out_by ? REASON__ReqNodeNotAvail
           : for_links        ? REASON__GpuLinks
           : leads            ? REASON__Resources
                              : REASON__Priority;
}

/* The plan may then move back to where a claim is possible, so none is made until something has been released. */
static void give_up_claim(struct pass *pass, struct ticket *ticket)
{
    sched_drop_booking(pass->sched, ticket);
    ticket->shape->claim_lost_at = pass->sched->releases;
    pass->again = true;
}

/* Starts the job and returns None, or says why not. */
static Reason try_ticket(struct pass *pass, struct ticket *ticket)
{
    struct shape *shape = ticket->shape;
    struct aim aim = aim_of(shape, false);
    bool turned_down = false;
    SCOPED(attempt, attempt);
    attempt_begin(&attempt, pass, shape, ticket, pass->waiters.count);
    if (!attempt_is_within_limits(&attempt))
        return wait_for_limit(&attempt);

    /* Having cleared a linked set, it does not take the first pieces to come free. */
    bool committed = has_claim(ticket) && tres_get(&shape->asked, "gres/gpu") > 1;
    enum outcome outcome = committed ? NO_ROOM : attempt_try_both(&attempt, &aim, &turned_down);
    if (outcome == OVER_LIMIT)
        return wait_for_limit(&attempt);
    if (outcome == NO_ROOM && !has_claim(ticket) && !aim_is_reachable(pass->sched, aim)) {
        shape->lacks_gpus = aim.trial->lacks_gpus;
        if (!turned_down)
            note_failure(&attempt, true);
        return REASON__ReqNodeNotAvail;
    }
    enum outcome by_force = outcome == FITS ? FITS : pass_preempt(&attempt, aim.demand);
    if (by_force == FITS) {
        start(&attempt);
        return REASON__None;
    }
    if (by_force == ROOM_IS_PROMISED)
        return REASON__Resources;
    if (has_claim(ticket))
        give_up_claim(pass, ticket);
    shape->preempting = false;
    return wait_for_room(&attempt, aim, outcome, turned_down);
}

/* A job that is first in several partitions of a tier tries them in the order in which it lists them. */
static struct ticket *next_ticket(const struct tier *tier)
{
    const struct shape *shape = CONTAINER_OF(heap_first(&tier->forms), struct form, turn)->first;
    struct ticket *ticket = CONTAINER_OF(heap_first(&shape->tickets), struct ticket, item);
    if (ticket->is_first_choice)
        return ticket;
    ticket = ticket->job->tickets;
    while (ticket->shape->place.turn != shape->place.turn || ticket->shape->form->tier != tier)
        ticket++;
    return ticket;
}

static void form_begin_turn(struct pass *pass, struct form *form, uint64_t turn)
{
    form->last_turn = turn;
    if (form->tried_in == form->sched->passes)
        return;
    VEC_PUSH(&pass->forms, form);
    form->tried_in = form->sched->passes;
    form->failures.count = form->passed_over.count = 0;
    form->has_waiters = false;
}

/* Those behind a blocked job of their own shape are blocked too, unless they can find victims of their own. */
static void take_turn(struct pass *pass, struct ticket *ticket)
{
    struct sched *sched = pass->sched;
    struct shape *shape = ticket->shape;
    size_t waiters = pass->waiters.count;
    Reason reason = shape->waiting_for;
    form_begin_turn(pass, shape->form, shape->place.turn);
    pass->has_preemptor |= shape->assoc_policy && shape->assoc_policy->preempts_any;
    if (shape->blocked_in != sched->passes) {
        shape_forget_reason(shape);
        shape->in_line = NULL;
        shape->preempting = false;
        reason = shape->waiting_for = try_ticket(pass, ticket);
    } else if (shape->preempting || has_claim(ticket)) {
        reason = try_ticket(pass, ticket);
    } else if (shape->in_line) {
        join_line(pass, ticket, (struct wish){shape->in_line});
    }
    if (reason == REASON__None)
        return;
    if (shape->blocked_in != sched->passes)
        VEC_PUSH(&pass->skipped, shape);
    shape->blocked_in = sched->passes;
    if (pass->waiters.count > waiters && shape->tickets.count) {
        sched_requeue_shape(sched, shape);
    } else {
        shelf_set_turn(&shape->place, NO_TURN);
        form_requeue(shape->form);
    }
}

static void pass_begin(struct pass *pass, struct sched *sched, int64_t now, struct sched_starts *starts)
{
    *pass = (struct pass){sched, now, starts};
    pass->lines = xcalloc(sched->cluster->partitions.count + sched->reserves.count, sizeof(struct line));
    sched->passes++;
    sched->ran_at = now;
    sched->bookings_entered = sched->moves = 0;
    sched->hindrance = HINDERED_BY_ROOM;
    sched->openings += sched->latest_released_end > now;
    sched->latest_released_end = 0;
    sched->verdicts.count = 0;
    sched->wake_at = NEVER;
    VEC_EACH (reserve, &sched->reserves)
        if ((*reserve)->alloc.end > now)
            sched->wake_at = MIN(sched->wake_at, (*reserve)->alloc.end);
}

static void run(struct pass *pass)
{
    struct sched *sched = pass->sched;
    sched->is_in_pass = true;
    VEC_EACH (tier, &sched->tiers)
        while (tier->forms.count)
            take_turn(pass, next_ticket(tier));
    if (sched->wants_plan || pass->is_crowded)
        pass_book_waiters(pass);
    sched_resume_yielding(sched);
    VEC_EACH (waiter, &pass->waiters)
        if (waiter->ticket)
            heap_put(&waiter->ticket->shape->tickets, &waiter->ticket->item, waiter->ticket->item.key);
    VEC_EACH (shape, &pass->skipped)
        shape_take_turn(sched, *shape);
    sched->is_in_pass = false;
    VEC_EACH (form, &pass->forms)
        form_requeue(*form);
}

static void pass_done(struct pass *pass)
{
    struct sched *sched = pass->sched;
    for (size_t i = sched->bookings.count; i--;) {
        struct booking *booking = sched->bookings.items[i];
        if (booking->seen_in != sched->passes && has_claim(booking->ticket))
            give_up_claim(pass, booking->ticket);
        else if (booking->seen_in != sched->passes)
            sched_drop_booking(sched, booking->ticket);
    }
    /* All that came after a booking has kept clear of it. */
    for (size_t i = 0; !pass->has_preemptor && i < sched->bookings_entered; i++)
        sched->bookings.items[i]->checked_at = sched->closings;
    plan_forget_openings(sched);
    sched->has_news = pass->again;
    sched->planned_at = sched->wants_plan && !pass->again ? pass->now : 0;
    sched->wants_plan &= pass->again;
    VEC_FREE(&pass->waiters);
    VEC_FREE(&pass->skipped);
    VEC_FREE(&pass->forms);
    free(pass->lines);
}

void sched_run(struct sched *sched, int64_t now, struct sched_starts *starts)
{
    struct pass pass;
    pass_begin(&pass, sched, now, starts);
    run(&pass);
    pass_done(&pass);
}

struct pass *pass_keep(struct sched *sched, int64_t now)
{
    struct sched_starts starts = {0};
    struct pass *pass = xcalloc(1, sizeof(*pass));
    pass_begin(pass, sched, now, &starts);
    run(pass);
    pass->starts = NULL;
    VEC_FREE(&starts);
    return pass;
}

static bool comes_before(const struct shape *queued, uint64_t its_turn, const struct shape *shape, uint64_t turn)
{
    uint32_t theirs = queued->demand.partition->tier, own = shape->demand.partition->tier;
    return theirs != own ? theirs > own : its_turn < turn;
}

bool pass_would_start(struct pass *pass, struct shape *shape, uint64_t turn)
{
    struct aim aim = aim_of(shape, false), eased = aim_of(shape, true);
    size_t rank = 0;
    if (shape->barred != REASON__None || shape->place.turn < turn)
        return false;
    VEC_EACH (waiter, &pass->waiters)
        if (waiter->ticket && comes_before(waiter->ticket->shape, waiter->turn, shape, turn))
            rank = (size_t)(waiter - pass->waiters.items) + 1;
    SCOPED(attempt, attempt);
    attempt_begin(&attempt, pass, shape, NULL, rank);
    bool settles = request_patience_s(&shape->demand.request) && !aim_is_reachable(pass->sched, aim);
    return attempt_is_within_limits(&attempt) && attempt_try(&attempt, settles ? eased : aim) == FITS;
}

void pass_free(struct pass *pass)
{
    if (pass)
        pass_done(pass);
    free(pass);
}
