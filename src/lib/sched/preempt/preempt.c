/* Making room by force during a pass, and giving it back. */
#include "lib/policy/assoc_policy.h"
#include "lib/sched/pass.h"

/* A job that is in several partitions displaces nobody while one that it has yet to try has room. */
static bool has_other_way(const struct pass *pass, const struct ticket *ticket)
{
    struct sched *sched = pass->sched;
    for (const struct ticket *other = ticket->job->tickets; other < ticket->job->tickets + ticket->job->ticket_count;
         other++)
        if (other != ticket && (has_claim(other) || (!has_claim(ticket) && other->shape->blocked_in != sched->passes &&
                                                     fits_free(sched, &other->shape->demand))))
            return true;
    return false;
}

static void give_verdict(struct pass *pass, struct alloc *victim, uint32_t for_job)
{
    enum preempt_mode mode = victim->assoc_policy->preempt_mode;
    VEC_PUSH(&pass->sched->verdicts, (struct preempt_action){victim->job, mode, for_job});
    pass->again = true; /* the jobs ahead may now be planned sooner */
    if (mode == PREEMPT_SUSPEND) {
        victim->yields_cpus = true;
        VEC_PUSH(&pass->sched->yielding, victim);
    } else {
        victim->is_preempted = true;
        sched_set_end(pass->sched, victim->job, MIN(victim->end, pass->now + victim->assoc_policy->grace_s));
    }
}

/* Keeps the placement from all others until the victims have gone, which should be by `start`. */
static void claim(struct attempt *attempt, int64_t start)
{
    struct pass *pass = attempt->pass;
    struct booking *booking = sched_add_booking(pass->sched, attempt->ticket);
    booking->alloc = attempt->alloc;
    attempt->alloc = (struct alloc){0};
    alloc_move(&booking->alloc, start);
    booking->alloc.start = pass->now;
    booking->alloc.kind = ALLOC_PROMISED;
    booking->alloc.job_id = (uint32_t)attempt->ticket->item.key;
    booking->clear_at = start;
    sched_enter(pass->sched, &pass->sched->booked, &booking->alloc);
    attempt->shape->preempting = true;
    pass_set_aside(pass, attempt->ticket, (struct wish){0});
}

static bool find_victims(struct attempt *attempt, const struct demand *demand, struct allocs *victims)
{
    struct sched *sched = attempt->pass->sched;
    struct ticket *ticket = attempt->ticket;
    struct window window = window_of(attempt);
    int64_t wake = NEVER;
    if (!attempt->shape->assoc_policy || !attempt->shape->assoc_policy->preempts_any ||
        has_other_way(attempt->pass, ticket) ||
        (!has_claim(ticket) && (attempt->shape->no_victims_at == sched->releases + sched->openings ||
                                attempt->shape->claim_lost_at == sched->releases)))
        return false;
    pass_book_waiters(attempt->pass);
    attempt->alloc.placement.count = 0;
    for (size_t i = 0; has_claim(ticket) && i < ticket->booking->alloc.placement.count; i++)
        VEC_PUSH(&attempt->alloc.placement, ticket->booking->alloc.placement.items[i]);
    limit_counters_list_uses(sched, &attempt->alloc, NULL);
    if (limit_counters_check(&window).found)
        attempt->alloc.placement.count = 0;
    bool found = victims_choose(&window, demand, victims, &wake);
    sched->wake_at = MIN(sched->wake_at, found ? NEVER : wake);
    if (!found && wake == NEVER && !attempt->shape->preempting)
        attempt->shape->no_victims_at = sched->releases + sched->openings;
    return found;
}

enum outcome pass_preempt(struct attempt *attempt, const struct demand *demand)
{
    struct pass *pass = attempt->pass;
    SCOPED(allocs, victims);
    uint32_t id = (uint32_t)attempt->ticket->item.key;
    int64_t clear_at = 0;
    if (!find_victims(attempt, demand, &victims))
        return NO_ROOM;
    VEC_EACH (victim, &victims) {
        if (alloc_stays(*victim, pass->now))
            continue;
        if (!(*victim)->is_preempted && (*victim)->end > pass->now)
            give_verdict(pass, *victim, id);
        clear_at = MAX(clear_at, alloc_end(*victim, pass->now));
    }
    if (clear_at) {
        claim(attempt, clear_at);
        return ROOM_IS_PROMISED;
    }
    VEC_EACH (victim, &victims)
        if (!(*victim)->yields_cpus)
            give_verdict(pass, *victim, id);
    return FITS;
}

static bool overlaps(const struct tenant *a, const struct part *b)
{
    return bits_in_common(a->part->pool.cpus, b->pool.cpus, CPU_WORDS) > 0;
}

static bool may_resume(const struct sched *sched, const struct alloc *alloc)
{
    VEC_EACH (part, &alloc->placement) {
        VEC_EACH (tenant, &sched->held.nodes[part->node]) {
            const struct alloc *other = tenant->alloc;
            if (other != alloc && !other->lends_cpus && overlaps(tenant, part) &&
                (!other->yields_cpus || assoc_policy_preempts(other->assoc_policy, alloc->assoc_policy)))
                return false;
        }
    }
    return true;
}

void sched_resume_yielding(struct sched *sched)
{
    for (size_t i = sched->yielding.count; i--;) {
        struct alloc *alloc = sched->yielding.items[i];
        if (!may_resume(sched, alloc))
            continue;
        alloc->yields_cpus = false;
        VEC_PUSH(&sched->verdicts, (struct preempt_action){alloc->job, PREEMPT_OFF});
        VEC_SWAP_OUT(&sched->yielding, i);
    }
}
