#include "daemon/controller/jobs/queue.h"

#include "daemon/controller/core/commit.h"
#include "daemon/controller/core/holds.h"
#include "daemon/controller/core/parked.h"
#include "daemon/controller/core/statistics.h"
#include "daemon/controller/jobs/admit.h"
#include "daemon/controller/jobs/cron.h"
#include "daemon/controller/jobs/dependencies.h"
#include "daemon/controller/jobs/het_queue.h"
#include "daemon/controller/jobs/lifecycle.h"
#include "daemon/controller/jobs/magnets.h"
#include "daemon/controller/jobs/mail.h"
#include "daemon/controller/jobs/namesakes.h"
#include "daemon/controller/jobs/preempt.h"
#include "daemon/controller/jobs/priority.h"
#include "daemon/controller/jobs/reviews.h"
#include "daemon/controller/jobs/throttle.h"
#include "daemon/controller/jobs/timers.h"
#include "daemon/controller/tables/job.h"
#include "daemon/controller/tables/jobs.h"
#include "daemon/controller/tables/reservations.h"
#include "daemon/controller/tables/restore.h"
#include "daemon/controller/tables/specs.h"
#include "lib/sched/sched.h"

/* How long a waiting srun or salloc has to come back after the controller restarts. */
enum { CLIENT_GRACE_S = 300 };
enum { NAME_RETRY_S = 2 };

static Reason why_not_reserved(const struct controller *controller, struct job *job, int64_t *wake)
{
    const JobSpec *spec = job->spec->record;
    const Reservation *reservation = reservation_find(controller, spec->reservation);
    if (!reservation)
        return *spec->reservation ? REASON__ReservationDeleted : REASON__None;
    if (reservation->start_time > now_s(controller) && !(reservation->flags & RESERVATION_FLEX)) {
        *wake = MIN(*wake, reservation->start_time);
        return REASON__AwaitsReservation;
    }
    struct name_inquiry names = {.job_id = job->record->id};
    name_inquiry_begin(controller->users, &names);
    bool is_open = reservation_admits(controller, reservation, spec);
    name_inquiry_end(controller->users, &names);
    job->awaits_names = !name_inquiry_is_answered(&names);
    if (is_open)
        return REASON__None;
    /* Nothing tells the controller when a group changes, or when the name service is back. */
    if (names.has_failed)
        *wake = MIN(*wake, now_s(controller) + NAME_RETRY_S);
    else if (*reservation->groups)
        *wake = MIN(*wake, now_s(controller) + GROUP_CHECK_S);
    return REASON__AwaitsReservation;
}

static Reason why_not_eligible(struct controller *controller, struct job *job, int64_t *wake)
{
    job->awaits_names = false;
    Reason dependency = conditions_check(controller, job, wake);
    int64_t begin = MAX(job->spec->record->begin_time, job->record->not_before);
    if (job->record->hold != REASON__None)
        return job->record->hold;
    if (restore_keeps_back(controller, job->record->id))
        return REASON__Recovering;
    if (dependency != REASON__None)
        return dependency;
    if (begin <= now_s(controller))
        return why_not_reserved(controller, job, wake);
    *wake = MIN(*wake, begin);
    return REASON__BeginTime;
}

/* For a job that is eligible. */
static Reason why_not_queued(struct controller *controller, struct job *job)
{
    struct error unused;
    if (!spec_shape(controller, job->spec, &unused))
        return job->spec->shut_out != REASON__None ? job->spec->shut_out : REASON__PartitionConfig;
    Reason reason = spec_bar(job->spec);
    if (reason == REASON__OverLimit)
        record_set_text(&job->record->reason_name, shape_barring_limit(job->spec->shapes.items[0])->reason);
    if (reason != REASON__None || !throttle_is_full_for(job))
        return reason;
    throttle_keep_back(job);
    return REASON__JobArrayTaskLimit;
}

static void set_eligible(struct controller *controller, struct job *job, bool is_eligible)
{
    Job *record = job->record;
    if (is_eligible != (record->eligible_time != 0)) {
        record->eligible_time = is_eligible ? now_s(controller) : 0;
        job_touch(controller, job);
    }
    bool always_ages = controller->cluster->settings.priority.flags & PRIORITY_ACCRUE_ALWAYS;
    job->sched.ages_since = always_ages ? record->submit_time : record->eligible_time;
}

/* A priority that has only drifted is not worth storing. One that is 0, or no longer 0, tells of a hold. */
static void set_priority(struct controller *controller, struct job *job)
{
    if ((job->record->priority == 0) != (job->record->hold != REASON__None))
        job_touch(controller, job);
    job->record->priority = job_priority(controller, job);
}

static void queue_or_keep_back(struct controller *controller, struct job *job, Reason reason, int64_t *wake)
{
    Job *record = job->record;
    if (reason == REASON__DependencyNeverSatisfied && record->reason != reason) {
        mail_invalid_dependency(controller, job);
        job_touch(controller, job);
    }
    set_eligible(controller, job, reason == REASON__None || (job->awaits_names && record->eligible_time));
    set_priority(controller, job);
    record->reason = reason == REASON__None ? why_not_queued(controller, job) : reason;
    if (record->reason != REASON__None) {
        throttle_withdraw(controller, job);
        return;
    }
    throttle_admit(job);
    job->sched.eligible_since = record->eligible_time;
    if (record->het_id) /* its components are queued together */
        return;
    if (job->spec->drawn.count)
        job_enqueue_with_magnets(controller, job, wake);
    else
        sched_enqueue(controller->sched, &job->sched, job->spec->shapes.items, job->spec->shapes.count,
                      spec_priority(job->spec->record), record->id);
}

static void end_waiting_job(struct controller *controller, struct job *job, JobState outcome, Reason reason)
{
    job_apply(controller, job, &(struct job_change){.event = JOB_END, .outcome = outcome, .reason = reason});
}

static void review_pending(struct controller *controller, struct job *job)
{
    const JobSpec *spec = job->spec->record;
    int64_t now = now_s(controller), last_start = spec_last_start(spec);
    int64_t wake = last_start == NEVER ? NEVER : last_start + 1;
    namesakes_place(controller, job);
    Reason reason = why_not_eligible(controller, job, &wake);
    int64_t client_due = NEVER;
    if (spec->kind != JOB_KIND__BATCH && !job->client && !job_is_follower(job->record)) {
        reason = REASON__ClientAway;
        client_due = MAX(controller->started_at, job->client_lost_at) + CLIENT_GRACE_S;
    }
    if (job_lacks_crontab(job)) {
        reason = REASON__ClientAway;
        client_due = job->record->attempt ? now : job->record->submit_time + CRON_TABLE_WAIT_S;
    }
    bool dies_of_dependency = reason == REASON__DependencyNeverSatisfied &&
                              choice_or(spec->kill_on_invalid_dep, controller->cluster->settings.kill_invalid_depend);
    if (now > last_start) {
        end_waiting_job(controller, job, JOB_STATE__DEADLINE, REASON__DeadLine);
    } else if (now >= client_due || dies_of_dependency) {
        end_waiting_job(controller, job, JOB_STATE__CANCELLED, reason);
    } else {
        queue_or_keep_back(controller, job, reason, &wake);
        job_set_timer(controller, job, MIN(wake, client_due));
        if (job->record->het_id)
            het_queue_if_whole(controller, job);
    }
}

void job_review_now(struct controller *controller, struct job *job)
{
    if (job_phase(job->record) == JOB_PENDING)
        review_pending(controller, job);
    else if (job->run)
        job_review_running(controller, job);
}

/* A heterogeneous job's first component comes last, since its launch tells of the others' nodes. */
static void start_whole(struct controller *controller, struct job *job)
{
    for (uint32_t i = MAX(job->record->het_size, 1); !job_is_follower(job->record) && i--;)
        job_apply(controller, job + i, &(struct job_change){.event = JOB_START});
}

static void run_pass(struct controller *controller)
{
    struct sched_starts starts = {0};
    hold_turn_to(controller, "scheduling");
    int64_t began_us = steady_us(controller);
    sched_weigh(controller->sched, now_exact_s(controller), false);
    sched_run(controller->sched, now_s(controller), &starts);
    statistics_count_pass(controller, steady_us(controller) - began_us);
    VEC_EACH (start, &starts)
        start_whole(controller, CONTAINER_OF(*start, struct job, sched));
    VEC_FREE(&starts);

    size_t count;
    const struct preempt_action *actions = sched_preempt_actions(controller->sched, &count);
    for (size_t i = 0; i < count; i++)
        job_take_preempt_action(controller, &actions[i]);
    parked_note_news(controller, NEWS_OF_PASS);
}

void queue_advance(struct controller *controller)
{
    if (commit_rest_left_us(controller))
        return;
    hold_turn_to(controller, "reviewing jobs");
    for (size_t done = 0; reviews_are_due(controller) && hold_allows_more(controller, done); done++) {
        struct job *job = reviews_take(controller);
        if (job)
            job_review_now(controller, job);
    }
    if (!sched_has_news(controller->sched, now_s(controller)))
        return;
    reviews_ask_for_pass(controller);
    if (reviews_keep_pass_waiting(controller))
        return;
    reviews_note_pass(controller);
    run_pass(controller);
}

bool queue_awaits_pass(const struct controller *controller)
{
    return !commit_rest_left_us(controller) && sched_has_news(controller->sched, now_s(controller));
}

bool queue_has_work(const struct controller *controller)
{
    if (reviews_are_due(controller))
        return true;
    return sched_has_news(controller->sched, now_s(controller)) && !reviews_keep_pass_waiting(controller);
}
