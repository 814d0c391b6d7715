#include "lib/sched/preempt/preempt.h"

#include "lib/sched/preempt/het_victims.h"
#include "lib/sched/preempt/victims.h"

/* What one pass has found among the running jobs, for the preemptors of one QOS and partition. */
struct candidate_scan {
    const Qos *qos;
    const struct partition *partition;
    size_t scanned; /* a pass only adds to the running jobs */
    bool has_any;
    int64_t exempt_until;
};

struct preempt {
    struct books *books;
    struct bookings *bookings;
    struct backfill *backfill;
    VEC(struct preempt_action) actions;
    uint64_t version;
    struct side_table gave_up; /* for each shape, the version at which one of its jobs last did */
    VEC(struct candidate_scan) scans;
};

struct preempt *preempt_new(struct books *books, struct bookings *bookings, struct backfill *backfill)
{
    struct preempt *preempt = xcalloc(1, sizeof(*preempt));
    preempt->books = books;
    preempt->bookings = bookings;
    preempt->backfill = backfill;
    preempt->version = 1;
    preempt->gave_up = side_table_for(sizeof(uint64_t), NULL);
    return preempt;
}

void preempt_free(struct preempt *preempt)
{
    VEC_FREE(&preempt->actions);
    VEC_FREE(&preempt->scans);
    side_table_done(&preempt->gave_up);
    free(preempt);
}

void preempt_note_gain(struct preempt *preempt)
{
    preempt->version++;
}

void preempt_begin_pass(struct preempt *preempt)
{
    preempt->actions.count = 0;
    preempt->scans.count = 0;
}

void preempt_end_pass(struct preempt *preempt)
{
    VEC_EACH (action, &preempt->actions)
        action->job->alloc->former_end = 0;
}

const struct preempt_action *preempt_actions(const struct preempt *preempt, size_t *count)
{
    *count = preempt->actions.count;
    return preempt->actions.items;
}

static struct candidate_scan *scan_for(struct preempt *preempt, const struct assoc_policy *rules)
{
    VEC_EACH (scan, &preempt->scans)
        if (scan->qos == rules->qos && scan->partition == rules->partition)
            return scan;
    VEC_PUSH(&preempt->scans,
             (struct candidate_scan){.qos = rules->qos, .partition = rules->partition, .exempt_until = NEVER});
    return &preempt->scans.items[preempt->scans.count - 1];
}

static bool has_candidates(struct preempt *preempt, const struct shape *shape, int64_t now, int64_t *exempt_until)
{
    if (!shape_may_preempt(shape))
        return false;
    const struct assoc_policy *rules = shape_assoc_policy(shape);
    const struct allocs *running = &books_view(preempt->books)->held.all;
    struct candidate_scan *scan = scan_for(preempt, rules);
    while (!scan->has_any && scan->scanned < running->count)
        scan->has_any = victims_include(rules, running->items[scan->scanned++], now, &scan->exempt_until);
    if (!scan->has_any)
        *exempt_until = MIN(*exempt_until, scan->exempt_until);
    return scan->has_any;
}

bool preempt_has_candidates(struct preempt *preempt, const struct shape *shape, int64_t now, int64_t *exempt_until)
{
    EACH_MEMBER (member, shape)
        if (has_candidates(preempt, member, now, exempt_until))
            return true;
    return false;
}

static bool choose_victims(struct preempt *preempt, struct start_attempt *attempt, struct allocs *victims,
                           int64_t *exempt_until)
{
    int64_t unused;
    const struct alloc *booked = ticket_is_preempting(attempt->ticket) ? booking_alloc(attempt->ticket, &unused) : NULL;
    attempt->is_as_booked = false;
    if (attempt->components)
        return het_victims_choose(preempt->books, attempt, booked, victims, exempt_until);
    victims_begin_from(attempt, booked);
    return victims_choose(attempt, victims, exempt_until);
}

static bool find_victims(struct preempt *preempt, struct start_attempt *attempt, struct allocs *victims)
{
    bool is_preempting = ticket_is_preempting(attempt->ticket);
    if (!is_preempting && !preempt_has_candidates(preempt, attempt->shape, attempt->window.now, &attempt->retry_at))
        return false;
    backfill_book_for_rival(preempt->backfill);

    /* After a preemptor has given up, the plan may move back to where it could preempt again, and so on for ever. */
    const uint64_t *gave_up_version = side_table_find(&preempt->gave_up, shape_slot(attempt->shape));
    if (!is_preempting && gave_up_version && *gave_up_version == preempt->version)
        return false;

    int64_t exempt_until = NEVER;
    if (choose_victims(preempt, attempt, victims, &exempt_until))
        return true;
    attempt->retry_at = MIN(attempt->retry_at, exempt_until);
    return false;
}

static void preempt_alloc(struct preempt *preempt, struct alloc *victim, const struct start_attempt *attempt)
{
    const struct assoc_policy *rules = victim->assoc_policy;
    struct preempt_action action = {
        .job = victim->job,
        .mode = alloc_preempt_mode(victim),
        .for_job = ticket_job_id(attempt->ticket),
    };
    VEC_PUSH(&preempt->actions, action);
    if (action.mode == PREEMPT_SUSPEND) {
        books_set_yielding(preempt->books, victim, true);
    } else {
        victim->is_preempted = true;
        victim->former_end = victim->end;
        books_set_end(preempt->books, victim, MIN(victim->end, attempt->window.now + rules->grace_s));
    }
}

/* With all its components, if it is a heterogeneous job. */
static void preempt_job(struct preempt *preempt, struct alloc *victim, const struct start_attempt *attempt)
{
    int64_t now = attempt->window.now;
    if (!victim->job->next_component)
        preempt_alloc(preempt, victim, attempt);
    EACH_COMPONENT (component, victim->job) {
        struct alloc *alloc = component->alloc;
        if (alloc && !alloc_is_going(alloc, now) && !(alloc->yields_cpus && alloc_is_suspendable(alloc, now)))
            preempt_alloc(preempt, alloc, attempt);
    }
}

enum preempt_result preempt_make_room(struct preempt *preempt, struct start_attempt *attempt)
{
    SCOPED(allocs, victims);
    int64_t now = attempt->window.now;
    if (!find_victims(preempt, attempt, &victims))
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
        bookings_enter_preemptor(preempt->bookings, attempt->ticket, start_attempt_allocs(attempt), clear_at);
        return VICTIMS_LEAVING;
    }
    VEC_EACH (victim, &victims)
        if (!(*victim)->yields_cpus)
            preempt_job(preempt, *victim, attempt);
    return VICTIMS_CLEARED;
}

void preempt_give_up(struct preempt *preempt, struct ticket *ticket)
{
    uint64_t *gave_up_version = side_table_at(&preempt->gave_up, shape_slot(ticket->shape));
    *gave_up_version = preempt->version;
    bookings_cancel(preempt->bookings, ticket);
}

/* Whether a suspended job must leave the other its CPUs. */
static bool comes_before(const struct alloc *other, const struct alloc *suspended)
{
    if (other == suspended || other->lends_cpus)
        return false;
    /* Of two suspended jobs, the one that may preempt the other resumes first. */
    return !other->yields_cpus || assoc_policy_preempts(other->assoc_policy, suspended->assoc_policy);
}

static bool may_resume(const struct books_view *books, const struct alloc *suspended)
{
    unsigned rules = ALL_TENANCY_RULES & ~RULE_ONE_USER; /* since it has never left its nodes */
    VEC_EACH (part, &suspended->placement) {
        struct occupancy occupancy;
        occupancy_begin(&occupancy, books->cluster, part->node, &suspended->tenant, rules, &part->pool);
        VEC_EACH (entry, &books->held.nodes[part->node])
            if (comes_before(entry->alloc, suspended))
                occupancy_add(&occupancy, &entry->alloc->tenant, &entry->part->pool);
        if (!occupancy_has_cpus(&occupancy, &part->pool))
            return false;
    }
    return true;
}

static bool may_resume_whole(const struct books_view *books, const struct alloc *suspended)
{
    EACH_COMPONENT (component, suspended->job)
        if (component->alloc && component->alloc->yields_cpus && !may_resume(books, component->alloc))
            return false;
    return may_resume(books, suspended);
}

static void resume(struct preempt *preempt, struct alloc *alloc)
{
    books_set_yielding(preempt->books, alloc, false);
    VEC_PUSH(&preempt->actions, (struct preempt_action){.job = alloc->job, .mode = PREEMPT_OFF});
}

void preempt_resume_jobs(struct preempt *preempt)
{
    const struct books_view *books = books_view(preempt->books);
    for (size_t i = books->yielding.count; i--;) {
        struct alloc *alloc = books->yielding.items[i];
        if (!may_resume_whole(books, alloc))
            continue;
        resume(preempt, alloc);
        EACH_COMPONENT (component, alloc->job)
            if (component->alloc && component->alloc->yields_cpus)
                resume(preempt, component->alloc);
        i = MIN(i, books->yielding.count);
    }
}
