#include "lib/sched/pass/reasons.h"

#include "lib/sched/pass/room.h"

/* The pass skipped the shape, as another of its class had failed. If no other cause is found, that one is ahead of it.
 */
static struct pending_cause work_out_cause(struct last_pass last, struct shape *shape)
{
    const struct sched_parts *parts = last.parts;
    SCOPED(start_attempt, attempt);
    start_attempt_begin(&attempt, parts->view, parts->scratch, shape, NULL, last.time, SIZE_MAX);
    attempt.strictness = shape_final_strictness(shape);
    if (!room_is_within_limits(parts, &attempt))
        return (struct pending_cause){.reason = breach_reason(&attempt.breach), .limit = attempt.breach.limit};
    const struct limit *placed_limit = failure_cache_placed_limit(parts->failures, shape);
    if (placed_limit)
        return (struct pending_cause){.reason = REASON__OverLimit, .limit = placed_limit};

    enum shape_reach reach = reach_cache_reach(parts->reach, shape, attempt.strictness);
    if (reach != REACHABLE)
        return (struct pending_cause){.reason = REASON__ReqNodeNotAvail, .lacks_gpus = reach == LACKS_GPUS};
    const struct sched_reservation *kept_out_by = reach_cache_find_reservation(parts->reach, &attempt);
    if (kept_out_by)
        return cause_kept_out_by(kept_out_by);
    bool insists_on_links = shape_request(shape)->links.mode == LINKS_REQUIRE && !shape_patience_s(shape);
    if (insists_on_links && !shape_het(shape) && start_attempt_place(&attempt, RELAXED))
        return (struct pending_cause){.reason = REASON__GpuLinks};
    return (struct pending_cause){.reason = REASON__Priority};
}

struct pending_cause reasons_for_shape(struct last_pass last, struct shape *shape)
{
    struct shape_findings *findings = last.parts->findings;
    if (!last.is_stale && !findings_are_current(findings, shape)) {
        findings_of(findings, shape)->cause = work_out_cause(last, shape);
        findings_confirm(findings, shape);
    }
    struct pending_cause cause = findings_peek(findings, shape)->cause;
    cause.shape = shape;
    return cause;
}

static struct pending_cause cause_for_ticket(struct last_pass last, const struct ticket *ticket)
{
    struct pending_cause cause = reasons_for_shape(last, ticket->shape);
    if (cause.reason != REASON__Resources || ticket_is_preempting(ticket))
        return cause;
    /* Only the first of a shape waits for resources. The others wait for that one. */
    if (!ticket_queue_is_first_of_shape(last.parts->queue, ticket))
        cause.reason = REASON__Priority;
    return cause;
}

struct pending_cause reasons_for_job(struct last_pass last, const struct sched_job *job)
{
    struct pending_cause cause = {.reason = REASON__None};
    for (size_t i = 0; i < job->ticket_count && cause.reason != REASON__Resources; i++)
        cause = cause_for_ticket(last, &job->tickets[i]);
    return cause;
}
