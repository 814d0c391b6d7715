#include "daemon/controller/queries/why_kept_back.h"

#include "daemon/controller/auth/rights.h"
#include "daemon/controller/jobs/admit.h"
#include "daemon/controller/jobs/cron.h"
#include "daemon/controller/jobs/namesakes.h"
#include "daemon/controller/jobs/queue.h"
#include "daemon/controller/jobs/throttle.h"
#include "daemon/controller/tables/jobs.h"
#include "daemon/controller/tables/reservations.h"
#include "daemon/controller/tables/restore.h"
#include "lib/explain/explain.h"
#include "lib/policy/admission.h"

static void explain_reservation(const struct controller *controller, const struct job *job, Explanation *explanation)
{
    SCOPED(buf, start);
    const JobSpec *spec = job->spec->record;
    const Reservation *reservation = reservation_find(controller, spec->reservation);
    struct name_inquiry names = {.since_us = steady_us(controller) - (int64_t)GROUP_CHECK_S * 1000000};
    name_inquiry_begin(controller->users, &names);
    bool is_open = reservation && reservation_admits(controller, reservation, spec);
    name_inquiry_end(controller->users, &names);
    if (!reservation) {
        explain_blocker(
            explanation, "reservation", NULL,
            "its reservation %s is over or was deleted; `scontrol update JobId=%u Reservation=` lets it run "
            "without one",
            spec->reservation, job->record->id);
    } else if (names.awaited) {
        explain_blocker(explanation, "reservation", NULL,
                        "its reservation %s is for groups, and the controller is looking up those of its user",
                        spec->reservation);
    } else if (names.has_failed) {
        explain_blocker(explanation, "reservation", NULL,
                        "its reservation %s is for groups, and the controller's name service does not answer",
                        spec->reservation);
    } else if (!is_open) {
        explain_blocker(explanation, "reservation", NULL, "its reservation %s is no longer open to it",
                        spec->reservation);
    } else if (reservation->start_time > now_s(controller) && !(reservation->flags & RESERVATION_FLEX)) {
        format_moment(&start, reservation->start_time, now_s(controller));
        explain_blocker(explanation, "reservation", NULL, "its reservation %s begins at %s", spec->reservation,
                        start.data);
    } else if (job->record->reason == REASON__AwaitsReservation) {
        explain_blocker(explanation, "reservation", NULL,
                        "its reservation %s was not open to it at the last check; `scontrol release %u` checks again",
                        spec->reservation, job->record->id);
    }
}

static void explain_access(struct controller *controller, const struct job *job, Explanation *explanation)
{
    SCOPED(arena, arena);
    const JobSpec *spec = job->spec->record;
    const struct partition *partition =
        cluster_find_partition(controller->cluster, arena_copy(&arena, spec->partition, strcspn(spec->partition, ",")));
    struct error err;
    if (*spec->reservation)
        explain_reservation(controller, job, explanation);
    if (job->spec->shapes.count)
        return;
    if (partition && policy_admits(controller->policy, spec, partition, &err) != REASON__None)
        explain_blocker(explanation, "account", NULL, "its account or QOS is no longer allowed: %s", err.hint);
    else if (!spec_try(controller, spec, &err))
        explain_blocker(explanation, "partition", NULL, "the config has changed, and it no longer fits: %s",
                        text_or(err.hint, err.text));
}

static void explain_condition(const struct call *call, const struct job *job, const Condition *condition,
                              Explanation *explanation)
{
    const struct controller *controller = call->controller;
    static const char *const events[] = {"start", "end", "succeed", "fail", "succeed in its matching task", "end"};
    SCOPED(numbers, ids);
    SCOPED(buf, text);
    const struct job *target = job_find(controller, condition->job_id);
    if (condition->kind == CONDITION__KIND__singleton) {
        namesakes_list_ahead(controller, job, &ids);
        format_job_ids(&text, &ids);
        buf_puts(&text, " of the same name");
    } else {
        VEC_PUSH(&ids, condition->job_id);
        buf_printf(&text, condition->whole_array ? "all of array %u" : "job %u", condition->job_id);
    }
    buf_printf(&text, " must %s first", events[MIN((size_t)condition->kind, COUNT(events) - 1)]);
    if (condition->delay_min)
        buf_printf(&text, ", by %u minutes", condition->delay_min);
    if (condition->failed)
        buf_printf(&text, ", and now never can; `scontrol update JobId=%u Dependency=` lets this one go",
                   job->record->id);
    else if (target && !condition->whole_array && caller_may_see(call, target))
        buf_printf(&text, ", and is %s", state_name(job_shown_state(target->record)));
    explain_blocker(explanation, "dependency", &ids, "%s", text.data);
}

static void explain_throttle(const struct job *job, Explanation *explanation)
{
    SCOPED(numbers, ids);
    const struct submission *submission = job->submission;
    if (!throttle_is_full_for(job))
        return;
    for (const struct job *task = submission->jobs; task < submission->jobs + submission->count; task++)
        if (task->admitted || (task < job && task->record->state == JOB_STATE__PENDING &&
                               task->record->reason == REASON__JobArrayTaskLimit))
            VEC_PUSH(&ids, task->record->id);
    explain_blocker(explanation, "array_limit", &ids, "its array's limit of tasks at a time is %u, with %zu before it",
                    submission->throttle, ids.count);
}

static void explain_delay(const struct controller *controller, const struct job *job, Explanation *explanation)
{
    SCOPED(buf, text);
    const Job *record = job->record;
    if (record->not_before <= now_s(controller))
        return;
    format_moment(&text, record->not_before, now_s(controller));
    if (record->recurs) {
        explain_blocker(explanation, "crontab", NULL,
                        "it runs at the times \"%s\" of its owner's crontab, and next at %s", job->spec->record->cron,
                        text.data);
        return;
    }
    explain_blocker(explanation, "requeue_delay", NULL,
                    "its last %u runs each went back to the queue within a minute, so it waits until %s; "
                    "`scontrol release %u` ends the wait",
                    record->short_runs, text.data, record->id);
}

static void explain_hold(const struct controller *controller, const struct job *job, Explanation *explanation)
{
    const Job *record = job->record;
    const JobSpec *spec = job->spec->record;
    if (record->hold == REASON__JobHeldUser && record->held_by_site && spec->rebuilt)
        explain_blocker(
            explanation, "hold", NULL,
            "it was held because %s; submit it again, or check it with `scontrol show job %u` and let it go "
            "with `scontrol release %u`",
            spec->admin_comment, record->id, record->id);
    else if (record->hold == REASON__JobHeldAdmin &&
             record->failed_prologs > controller->cluster->settings.max_failed_launches)
        explain_blocker(explanation, "hold", NULL,
                        "it was held after its prolog had failed %u times (MaxBatchRequeue); from an administrator, "
                        "`scontrol release %u` lets it go",
                        record->failed_prologs, record->id);
    else if (record->hold == REASON__JobHeldUser && record->held_by_site)
        explain_blocker(explanation, "hold", NULL, "it was held because %s; `scontrol release %u` lets it go",
                        text_or(record->restart_cause, "its exit code is in the site's RequeueExitHold"), record->id);
    else if (record->hold)
        explain_blocker(explanation, "hold", NULL, "%s holds it; %s`scontrol release %u` lets it go",
                        record->hold == REASON__JobHeldUser ? "its owner" : "an administrator",
                        record->hold == REASON__JobHeldUser ? "" : "from an administrator, ", record->id);
}

bool explain_kept_back(const struct call *call, const struct job *job, Explanation *explanation)
{
    struct controller *controller = call->controller;
    SCOPED(buf, text);
    const Job *record = job->record;
    const JobSpec *spec = job->spec->record;
    explain_hold(controller, job, explanation);
    for (size_t i = 0; i < record->n_conditions; i++)
        explain_condition(call, job, record->conditions[i], explanation);
    if (record->any_condition && record->n_conditions > 1)
        explain_detail(explanation, "any one of its dependencies will do");
    explain_throttle(job, explanation);
    if (job_lacks_crontab(job))
        explain_blocker(explanation, "crontab", NULL,
                        "scrontab has submitted it, but not yet its table; without that it "
                        "is cancelled after %d seconds",
                        CRON_TABLE_WAIT_S);
    else if (record->reason == REASON__ClientAway)
        explain_blocker(explanation, "client", NULL,
                        "its srun or salloc has not come back since it lost touch with the controller");
    if (record->reason == REASON__Recovering)
        explain_blocker(explanation, "recovery", NULL, "the cluster has been restored from a backup, and %s",
                        restore_awaits_reports(controller) ? "a node that has yet to report may be running it"
                                                           : "a node is running it already");
    explain_delay(controller, job, explanation);
    explain_access(controller, job, explanation);
    bool changeable = !explanation->n_blockers;
    if (spec->begin_time > now_s(controller)) {
        format_moment(&text, spec->begin_time, now_s(controller));
        explain_blocker(explanation, "begin_time", NULL, "it asked not to start before %s", text.data);
    }
    buf_resize(&text, 0);
    spec_describe_bar(job->spec, &text);
    if (text.size && spec_bar(job->spec) != REASON__OverLimit)
        explain_blocker(explanation, "partition", NULL, "%s", text.data);
    return changeable;
}
