#include "daemon/controller/jobs/outcome.h"

#include <sys/wait.h>

#include "daemon/controller/core/shutdown.h"
#include "daemon/controller/jobs/cron.h"
#include "daemon/controller/jobs/lifecycle.h"
#include "daemon/controller/jobs/run.h"
#include "daemon/controller/jobs/steps.h"
#include "daemon/controller/jobs/stop.h"
#include "daemon/controller/nodes/stale.h"
#include "daemon/controller/tables/jobs.h"
#include "daemon/controller/tables/nodes.h"
#include "lib/base/log.h"
#include "lib/base/ranges.h"
#include "lib/wire/channel.h"

void job_take_usage(struct job *job, size_t node_index, const Report *report)
{
    NodeAlloc *part = job->record->node_allocs[node_index];
    for (size_t i = 0; i < MIN(part->n_gpus, report->n_gpus); i++) {
        record_free(part->gpus[i]->use);
        part->gpus[i]->use = record_clone(report->gpus[i]);
    }
    if (node_index == 0 && report->usage) {
        record_free(job->record->batch_usage);
        job->record->batch_usage = record_clone(report->usage);
    }
}

JobState report_end_state(const Report *report)
{
    switch (report->state) {
    case JOB_STATE__COMPLETED:
    case JOB_STATE__FAILED:
    case JOB_STATE__TIMEOUT:
    case JOB_STATE__NODE_FAIL:
    case JOB_STATE__OUT_OF_MEMORY:
        return report->state;
    default:
        return JOB_STATE__CANCELLED;
    }
}

/* A job that carries on after a step has run out of memory may still succeed. */
static JobState state_after(const struct job *job, const Report *report)
{
    if (report->state == JOB_STATE__FAILED && job->run->ran_out_of_memory)
        return JOB_STATE__OUT_OF_MEMORY;
    return report_end_state(report);
}

static Reason reason_for(JobState outcome, const Report *report)
{
    if (outcome == JOB_STATE__TIMEOUT)
        return REASON__TimeLimit;
    if (outcome == JOB_STATE__OUT_OF_MEMORY)
        return REASON__OutOfMemory;
    if (outcome != JOB_STATE__FAILED)
        return REASON__None;
    if (*report->failure)
        return REASON__JobLaunchFailure;
    return WIFSIGNALED(report->status) ? REASON__RaisedSignal : REASON__NonZeroExitCode;
}

static bool is_listed(const char *codes, uint32_t status)
{
    SCOPED(numbers, list);
    uint32_t code = WEXITSTATUS(status);
    return *codes && WIFEXITED(status) && ranges_parse(codes, UINT8_MAX, &list) &&
           bsearch(&code, list.items, list.count, sizeof(code), compare_u32);
}

/* RequeueExit and RequeueExitHold. Returns whether the job is to wait again. */
static bool requeue_for_status(const struct controller *controller, struct job *job)
{
    const struct settings *site = &controller->cluster->settings;
    if (!job_has_script(job) || *job->spec->record->cron || shutdown_is_under_way(controller))
        return false;
    if (!is_listed(site->requeue_exit_hold, job->record->status))
        return is_listed(site->requeue_exit, job->record->status);
    job_hold_for_site(job->record);
    job->record->special_exit = true;
    return true;
}

void job_take_outcome(struct controller *controller, struct job *job, size_t node_index, const Report *report)
{
    Job *record = job->record;
    job_touch(controller, job);
    if (node_index == 0 && (job_is_active(record) || !job_is_follower(record))) /* or it has the first's */
        record->status = report->status;
    if (*report->failure && !*record->failure)
        record_set_text(&record->failure, report->failure);
    if (!job_is_active(record))
        return;

    JobState outcome = state_after(job, report);
    struct job_change change = {.event = JOB_END, .outcome = outcome, .reason = reason_for(outcome, report)};
    bool ended_by_itself = outcome == JOB_STATE__COMPLETED || outcome == JOB_STATE__FAILED;
    if (ended_by_itself && record->preempt_end) /* in its grace, so it may only have saved its work */
        change = job_preemption(controller, job);
    else if (ended_by_itself && requeue_for_status(controller, job))
        change.event = JOB_REQUEUE;
    change.time = report->time;
    job_apply(controller, job, &change);
}

static void end_run_if_gone(struct controller *controller, struct job *job)
{
    if (!run_has_left_all_nodes(job))
        return;
    if (job_phase(job->record) == JOB_COMPLETING && job_recurs(job->record) && !shutdown_is_under_way(controller))
        job_apply(controller, job, &(struct job_change){.event = JOB_REQUEUE});
    /* Whatever asked for it, a job that rests on its nodes' word is never launched. */
    if (job_phase(job->record) == JOB_REQUEUEING && job->record->adopted && !job_has_script(job))
        job_apply(controller, job, &(struct job_change){.event = JOB_END});
    job_apply(controller, job, &(struct job_change){.event = JOB_GONE});
}

void job_end_on_node(struct controller *controller, struct job *job, size_t node_index, const Report *report)
{
    run_leave_node(controller, job, node_index);
    job_take_outcome(controller, job, node_index, report);
    end_run_if_gone(controller, job);
}

/* --no-kill. What the job had there stays its own, and idle, until it ends. */
static void go_on_without(struct controller *controller, struct job *job, size_t node_index, bool is_gone,
                          const char *cause)
{
    struct live_node *node = node_of_job(controller, job, node_index);
    log_line("job %u goes on, though %s", job->record->id, cause);
    if (!is_gone && node && node->agent) {
        Attempt attempt = attempt_of(job->record->id, job->record->attempt);
        node_kill_stale(controller, node, &attempt);
    }
    run_leave_node(controller, job, node_index);
    steps_lose_node(controller, job, node_index);
    job_note_readiness(controller, job);
}

void job_lose_node(struct controller *controller, struct job *job, size_t node_index, bool is_gone, const char *cause)
{
    bool can_go_on = job->spec->record->no_kill == CHOICE__YES && node_index > 0 && !job->record->gpu_fault;
    if (job_is_active(job->record) && can_go_on && !job->record->configuring) {
        go_on_without(controller, job, node_index, is_gone, cause);
        return;
    }
    if (is_gone)
        run_leave_node(controller, job, node_index);
    if (job_is_active(job->record))
        job_fail_for_node(controller, job, node_index, REASON__NodeDown, cause);
    end_run_if_gone(controller, job);
}
