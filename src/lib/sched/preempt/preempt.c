#include "lib/sched/preempt/preempt.h"

#include "lib/sched/preempt/victims.h"

/* Each fact holds while its version is the module's. */
struct shape_victims {
    uint64_t found_none_version;
    struct change_mark found_none_at;
    uint64_t gave_up_version;
};

struct preempt {
    struct books *books;
    struct bookings *bookings;
    struct backfill *backfill;
    VEC(struct preempt_action) actions;
    uint64_t version;
    struct side_table shapes;
};

struct preempt *preempt_new(struct books *books, struct bookings *bookings, struct backfill *backfill)
{
    struct preempt *preempt = xcalloc(1, sizeof(*preempt));
    preempt->books = books;
    preempt->bookings = bookings;
    preempt->backfill = backfill;
    preempt->version = 1;
    preempt->shapes = side_table_for(sizeof(struct shape_victims), NULL);
    return preempt;
}

void preempt_free(struct preempt *preempt)
{
    VEC_FREE(&preempt->actions);
    side_table_done(&preempt->shapes);
    free(preempt);
}

void preempt_note_gain(struct preempt *preempt)
{
    preempt->version++;
}

void preempt_begin_pass(struct preempt *preempt)
{
    preempt->actions.count = 0;
}

const struct preempt_action *preempt_actions(const struct preempt *preempt, size_t *count)
{
    *count = preempt->actions.count;
    return preempt->actions.items;
}

static bool is_worth_looking(const struct preempt *preempt, const struct shape_victims *known)
{
    /* After a preemptor has given up, the plan may move back to where it could preempt again, and so on for ever. */
    if (known->gave_up_version == preempt->version)
        return false;
    return known->found_none_version != preempt->version ||
           change_log_has_opening(books_changes(preempt->books), &known->found_none_at);
}

/* A job that is waiting for its victims keeps their place, unless a limit now forbids that. */
static void begin_from_booking(struct start_attempt *attempt)
{
    int64_t unused;
    attempt->is_as_booked = false;
    attempt->alloc.placement.count = 0;
    if (ticket_is_preempting(attempt->ticket))
        placement_assign(&attempt->alloc.placement, &booking_alloc(attempt->ticket, &unused)->placement);
    limit_uses_list(books_counters(attempt->window.books), &attempt->alloc, NULL);
    if (limit_counters_check(&attempt->window).found)
        attempt->alloc.placement.count = 0;
}

static bool find_victims(struct preempt *preempt, struct start_attempt *attempt, bool follows_preemptor,
                         struct allocs *victims)
{
    struct shape_victims *known = side_table_at(&preempt->shapes, shape_slot(attempt->shape));
    int64_t exempt_until = NEVER;
    if (!ticket_is_preempting(attempt->ticket) && !is_worth_looking(preempt, known))
        return false;
    backfill_book_all(preempt->backfill);
    begin_from_booking(attempt);
    if (victims_choose(attempt, victims, &exempt_until))
        return true;
    attempt->retry_at = MIN(attempt->retry_at, exempt_until);
    if (exempt_until == NEVER && !follows_preemptor) {
        known->found_none_version = preempt->version;
        known->found_none_at = change_log_mark(books_changes(preempt->books));
    }
    return false;
}

static void preempt_job(struct preempt *preempt, struct alloc *victim, const struct start_attempt *attempt)
{
    const struct assoc_policy *rules = victim->assoc_policy;
    struct preempt_action action = {
        .job = victim->job,
        .mode = rules->preempt_mode,
        .for_job = ticket_job_id(attempt->ticket),
    };
    VEC_PUSH(&preempt->actions, action);
    if (action.mode == PREEMPT_SUSPEND) {
        books_set_yielding(preempt->books, victim, true);
    } else {
        victim->is_preempted = true;
        books_set_end(preempt->books, victim, MIN(victim->end, attempt->window.now + rules->grace_s));
    }
}

enum preempt_result preempt_make_room(struct preempt *preempt, struct start_attempt *attempt, bool follows_preemptor)
{
    SCOPED(allocs, victims);
    int64_t now = attempt->window.now;
    if (!find_victims(preempt, attempt, follows_preemptor, &victims))
        return NO_VICTIMS;
    int64_t clear_at = 0;
    VEC_EACH (victim, &victims) {
        if (alloc_is_suspendable(*victim, now))
            continue;
        if (!alloc_is_going(*victim, now))
            preempt_job(preempt, *victim, attempt);
        clear_at = MAX(clear_at, alloc_end(*victim, now));
    }
    if (clear_at) {
        bookings_enter_preemptor(preempt->bookings, attempt->ticket, &attempt->alloc, clear_at);
        attempt->alloc = (struct alloc){0};
        return VICTIMS_LEAVING;
    }
    VEC_EACH (victim, &victims)
        if (!(*victim)->yields_cpus)
            preempt_job(preempt, *victim, attempt);
    return VICTIMS_CLEARED;
}

void preempt_give_up(struct preempt *preempt, struct ticket *ticket)
{
    struct shape_victims *known = side_table_at(&preempt->shapes, shape_slot(ticket->shape));
    known->gave_up_version = preempt->version;
    bookings_cancel(preempt->bookings, ticket);
}

/* Whether `entry` keeps a suspended job from its part of the same node. */
static bool keeps_suspended(const struct node_entry *entry, const struct alloc *suspended, const struct part *part)
{
    const struct alloc *other = entry->alloc;
    if (other == suspended || other->lends_cpus || !bits_in_common(entry->part->pool.cpus, part->pool.cpus, CPU_WORDS))
        return false;
    /* Of two suspended jobs, the one that may preempt the other resumes first. */
    return !other->yields_cpus || assoc_policy_preempts(other->assoc_policy, suspended->assoc_policy);
}

static bool may_resume(const struct books_view *books, const struct alloc *suspended)
{
    VEC_EACH (part, &suspended->placement)
        VEC_EACH (entry, &books->held.nodes[part->node])
            if (keeps_suspended(entry, suspended, part))
                return false;
    return true;
}

void preempt_resume_jobs(struct preempt *preempt)
{
    const struct books_view *books = books_view(preempt->books);
    for (size_t i = books->yielding.count; i--;) {
        struct alloc *alloc = books->yielding.items[i];
        if (!may_resume(books, alloc))
            continue;
        books_set_yielding(preempt->books, alloc, false);
        VEC_PUSH(&preempt->actions, (struct preempt_action){.job = alloc->job, .mode = PREEMPT_OFF});
    }
}
