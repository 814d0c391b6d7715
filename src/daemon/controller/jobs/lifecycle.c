#include "daemon/controller/jobs/lifecycle.h"

#include <assert.h>

#include "daemon/controller/core/commit.h"
#include "daemon/controller/core/parked.h"
#include "daemon/controller/core/shutdown.h"
#include "daemon/controller/core/statistics.h"
#include "daemon/controller/jobs/allocs.h"
#include "daemon/controller/jobs/charges.h"
#include "daemon/controller/jobs/completions.h"
#include "daemon/controller/jobs/dependents.h"
#include "daemon/controller/jobs/het_fate.h"
#include "daemon/controller/jobs/het_queue.h"
#include "daemon/controller/jobs/magnets.h"
#include "daemon/controller/jobs/mail.h"
#include "daemon/controller/jobs/namesakes.h"
#include "daemon/controller/jobs/next_attempt.h"
#include "daemon/controller/jobs/orders.h"
#include "daemon/controller/jobs/reviews.h"
#include "daemon/controller/jobs/run.h"
#include "daemon/controller/jobs/site_programs.h"
#include "daemon/controller/jobs/start_record.h"
#include "daemon/controller/jobs/steps.h"
#include "daemon/controller/jobs/throttle.h"
#include "daemon/controller/jobs/waking.h"
#include "daemon/controller/jobs/watches.h"
#include "daemon/controller/tables/jobs.h"
#include "daemon/controller/tables/reservations.h"
#include "daemon/controller/tables/restore.h"
#include "lib/base/log.h"
#include "lib/sched/sched.h"

/* Each of these first changes the record and its phase. What is the same for every change follows in job_apply(). */

static void start(struct controller *controller, struct job *job)
{
    assert(job->sched.alloc && !job->run);
    job_set_phase(job->record, JOB_RUNNING, NO_OUTCOME);
    job_record_start(controller, job);
    job_note_magnet(controller, job);
    run_begin(controller, job);
    job_begin_charge(controller, job, (double)job->record->start_time + job->record->start_fraction_ms / 1000.0);
    job_review_soon(controller, job); /* which sets its timer */
    statistics_count_start(controller, job->record);

    const Recovery *restored = restore_record(controller);
    if (restored && job->record->id <= restored->last_saved_id && !job->record->attempt)
        log_line("job %u starts, and may have run once already after the backup was made", job->record->id);
    job_wake_nodes(controller, job);
    if (job->record->configuring)
        return;
    mail_begin(controller, job);
    user_cache_refresh(controller->users, job->spec->record->uid); /* in case its node does not know the user */
    if (job->record->preparing)
        site_program_add_prolog(controller, job);
    else
        job_launch(controller, job);
}

static void suspend(struct controller *controller, struct job *job)
{
    job_set_phase(job->record, JOB_SUSPENDED, NO_OUTCOME);
    job->record->suspend_time = now_s(controller);
    job_end_charge(controller, job, now_exact_s(controller));
    job_send_control(controller, job);
}

static void resume(struct controller *controller, struct job *job)
{
    int64_t now = now_s(controller);
    job_set_phase(job->record, JOB_RUNNING, NO_OUTCOME);
    job->record->suspended_s += now - job->record->suspend_time;
    job->record->suspend_time = now;
    job->record->stopped = false; /* its processes are sent CONT */
    job_begin_charge(controller, job, now_exact_s(controller));
    job_send_control(controller, job);
}

/* It keeps its resources until its nodes have said that its processes are gone. */
static void stop(struct controller *controller, struct job *job, enum job_phase next, const struct job_change *change)
{
    Job *record = job->record;
    int64_t now = now_s(controller);
    if (job_phase(record) == JOB_SUSPENDED)
        record->suspended_s += now - record->suspend_time;
    job_set_phase(record, next, change->outcome);
    record->reason = change->reason;
    record->end_time = change->time ? MAX(record->start_time, MIN(change->time, now)) : now;
    bool daemon_was_away = change->time && change->time < now - 1;
    job_end_charge(controller, job, daemon_was_away ? (double)record->end_time : now_exact_s(controller));
    job_send_control(controller, job);
}

static void tell_of_end(struct controller *controller, struct job *job)
{
    statistics_count_end(controller, job->record);
    completion_note(controller, job);
    mail_end(controller, job);
}

static void finish(struct controller *controller, struct job *job, JobState outcome)
{
    job_set_phase(job->record, JOB_FINISHED, outcome);
    job_count_finished(controller, job, now_s(controller)); /* first, since an array's mail waits for its last task */
    tell_of_end(controller, job);
}

static void end_unstarted(struct controller *controller, struct job *job, const struct job_change *change)
{
    job->record->reason = change->reason;
    job->record->end_time = now_s(controller);
    job_set_timer(controller, job, NEVER);
    finish(controller, job, change->outcome);
    throttle_withdraw(controller, job);
}

/* Stores the job's record as an earlier attempt, if it is that of one, and puts another in its place. */
static void replace_record(struct controller *controller, struct job *job, Job *next)
{
    Job *past = job->record;
    if (job_phase(past) == JOB_FINISHED)
        job_count_revived(controller, job);
    if (job_phase(past) != JOB_PENDING) {
        job_set_phase(past, JOB_FINISHED, past->state);
        batch_put_attempt(commit_batch(controller), past, job->spec->id, job->spec->record->uid);
    }
    watches_store(controller, job->submission);
    record_free(past);
    job->record = next;
}

static void wait_again(struct controller *controller, struct job *job)
{
    replace_record(controller, job, job_next_attempt(controller, job));
    job_forget_magnet(controller, job);
    job_review_soon(controller, job);
}

static void end_run(struct controller *controller, struct job *job, enum job_phase next)
{
    assert(run_has_left_all_nodes(job));
    steps_end_all(controller, job);
    run_free(job);
    sched_release(controller->sched, &job->sched);
    throttle_withdraw(controller, job);
    job_set_timer(controller, job, NEVER);
    if (shutdown_is_under_way(controller))
        parked_note_news(controller, NEWS_OF_NODES);
    if (!job->record->configuring)
        site_program_add_epilog(controller, job);
    if (next == JOB_PENDING) {
        tell_of_end(controller, job);
        wait_again(controller, job);
    } else {
        job->client = NULL;
        finish(controller, job, job->record->state);
    }
}

static void adopt(struct controller *controller, struct job *job, enum job_phase next, Job *found)
{
    sched_dequeue(controller->sched, &job->sched);
    replace_record(controller, job, found);
    job_set_phase(found, next, NO_OUTCOME);
    run_begin(controller, job);
    job_adopt_alloc(controller, job);
    if (next == JOB_RUNNING)
        job_begin_charge(controller, job, (double)found->start_time);
}

static void end_or_requeue(struct controller *controller, struct job *job, enum job_phase next,
                           const struct job_change *change)
{
    switch (job_phase(job->record)) {
    case JOB_PENDING:
        end_unstarted(controller, job, change);
        break;
    case JOB_RUNNING:
    case JOB_SUSPENDED:
        stop(controller, job, next, change);
        break;
    case JOB_FINISHED:
        wait_again(controller, job);
        break;
    default: /* its nodes are stopping it already, and only what follows is different */
        job_set_phase(job->record, next, change->outcome ? change->outcome : job->record->state);
        break;
    }
}

static void apply_to_one(struct controller *controller, struct job *job, const struct job_change *change)
{
    bool had_processes = job->run != NULL;
    enum job_phase next = job_phase_after(job_phase(job->record), change->event);
    assert(next != JOB_NO_PHASE);
    switch (change->event) {
    case JOB_START:
        start(controller, job);
        break;
    case JOB_SUSPEND:
        suspend(controller, job);
        break;
    case JOB_RESUME:
        resume(controller, job);
        break;
    case JOB_END:
    case JOB_REQUEUE:
        end_or_requeue(controller, job, next, change);
        break;
    case JOB_GONE:
        end_run(controller, job, next);
        break;
    default:
        adopt(controller, job, next, change->found);
        break;
    }
    assert(job_phase(job->record) == next);
    assert((job->run != NULL) == job_has_processes(job->record));
    if (!had_processes || !job->run) /* else it counts against the same limits as before */
        job_count_submitted(controller, job, next != JOB_FINISHED);
    reservation_note_use(controller, job->spec->record->reservation);
    watch_end(controller, job);
    namesakes_place(controller, job);
    job_announce(controller, job);
}

void job_apply(struct controller *controller, struct job *job, const struct job_change *change)
{
    struct het_fate fate;
    apply_to_one(controller, job, change);
    if (!job->record->het_id)
        return;
    if (het_fate_of(job, change->event, &fate)) {
        EACH_OF_HET (other, job) {
            struct job_change shared = {.event = fate.event, .reason = fate.reason, .time = change->time};
            if (het_fate_befalls(&fate, other, &shared.outcome))
                apply_to_one(controller, other, &shared);
        }
    }
    het_withdraw(controller, job);
    if (change->event == JOB_END) /* so the others need not wait for its nodes */
        job_note_readiness(controller, job);
}
