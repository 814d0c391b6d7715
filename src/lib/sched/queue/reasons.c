/* Why a job waits. A pass says so for the shapes that it tries; for those that it passes over, it is worked out when
 * someone asks. */
#include "lib/sched/pass.h"

static Reason judge(struct shape *shape)
{
    struct sched *sched = shape->form->sched;
    struct pass pass = {sched, sched->ran_at};
    SCOPED(attempt, attempt);
    attempt = (struct attempt){&pass, shape, .alloc = alloc_for(shape, NULL, pass.now, SIZE_MAX)};
    struct aim aim = aim_of(shape, request_patience_s(&shape->demand.request));
    shape_forget_reason(shape);
    if (!attempt_is_within_limits(&attempt))
        return (shape->limit = attempt.breach.limit) ? REASON__OverLimit : REASON__Licenses;
    if (!aim_is_reachable(sched, aim)) {
        shape->lacks_gpus = aim.trial->lacks_gpus;
        return REASON__ReqNodeNotAvail;
    }
    if ((shape->kept_out_by = attempt_find_reserve(&attempt, aim)))
        return REASON__ReqNodeNotAvail;
    bool insists = shape->demand.request.links.mode == LINKS_REQUIRE && !request_patience_s(&shape->demand.request);
    return insists && attempt_place(&attempt, aim_of(shape, true)) ? REASON__GpuLinks : REASON__Priority;
}

Reason shape_why(struct shape *shape)
{
    const struct sched *sched = shape->form->sched;
    if (shape->blocked_in != sched->passes && shape->judged_in != sched->passes && !sched->has_news) {
        shape->waiting_for = judge(shape);
        shape->judged_in = sched->passes;
    }
    return shape->waiting_for;
}

static Reason why_of(const struct ticket *ticket)
{
    Reason reason = shape_why(ticket->shape);
    bool leads = heap_first(&ticket->shape->tickets) == &ticket->item || has_claim(ticket);
    return reason == REASON__Resources && !leads ? REASON__Priority : reason;
}

static const struct ticket *telling_ticket(const struct sched_job *job)
{
    const struct ticket *ticket = job->tickets;
    while (why_of(ticket) != REASON__Resources && ticket + 1 < job->tickets + job->ticket_count)
        ticket++;
    return ticket;
}

Reason sched_why(const struct sched_job *job)
{
    return job->ticket_count ? why_of(telling_ticket(job)) : REASON__None;
}

struct pending_cause sched_pending_cause(const struct sched_job *job)
{
    if (!job->ticket_count)
        return (struct pending_cause){.reason = REASON__None};
    const struct ticket *ticket = telling_ticket(job);
    const struct shape *shape = ticket->shape;
    return (struct pending_cause){.reason = why_of(ticket),
                                  .shape = shape,
                                  .limit = shape->limit,
                                  .lacks_gpus = shape->lacks_gpus,
                                  .kept_out_by = shape->kept_out_by};
}

enum hindrance sched_hindrance(const struct sched *sched)
{
    return sched->hindrance;
}
