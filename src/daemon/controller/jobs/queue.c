/* Decides which waiting jobs go to the scheduler. A job is looked at only when something about it has changed. */
#include "daemon/controller/restore/recovery.h"

/* How long a waiting srun or salloc has to come back after the controller restarts. */
enum { CLIENT_GRACE_S = 300 };
enum { NAME_RETRY_S = 2, GROUP_CHECK_S = 300 };

void job_review_soon(struct controller *controller, struct job *job)
{
    if (!job->in_review)
        VEC_PUSH(&controller->to_review, job);
    job->in_review = true;
}

static void admit_next(struct controller *controller, struct family *family)
{
    for (; family->first_throttled < family->count; family->first_throttled++) {
        struct job *job = &family->jobs[family->first_throttled];
        if (job->record->state == JOB_STATE__PENDING && job->record->reason == REASON__JobArrayTaskLimit &&
            !job->in_review) {
            job_review_soon(controller, job);
            return;
        }
    }
}

void job_withdraw(struct controller *controller, struct job *job)
{
    sched_dequeue(controller->sched, &job->sched);
    job->family->admitted -= job->admitted;
    job->admitted = false;
    if (job->family->admitted < job->family->throttle)
        admit_next(controller, job->family);
}

void family_readmit(struct controller *controller, struct family *family)
{
    for (struct job *job = family->jobs; job < family->jobs + family->count; job++)
        if (job->record->state == JOB_STATE__PENDING)
            job_review_soon(controller, job);
    for (struct job *job = family->jobs; job < family->jobs + family->count; job++)
        if (job->record->state == JOB_STATE__PENDING)
            job_withdraw(controller, job);
}

void job_end_unstarted(struct controller *controller, struct job *job, JobState state, Reason reason)
{
    job->record->state = state;
    job->record->reason = reason;
    job->record->end_time = now_s(controller);
    job_withdraw(controller, job);
    heap_remove(&controller->timers, &job->timer);
    job_announce(controller, job);
    job_count_over(controller, job);
    controller->statistics->cancelled += state == JOB_STATE__CANCELLED;
    completion_note(controller, job);
    mail_end(controller, job);
}

static Reason why_not_reserved(const struct controller *controller, const JobSpec *spec, int64_t *wake)
{
    const Reservation *reservation = reservation_find(controller, spec->reservation);
    if (!reservation)
        return *spec->reservation ? REASON__ReservationDeleted : REASON__None;
    if (reservation->start_time > now_s(controller) && !(reservation->flags & RESERVATION_FLEX)) {
        *wake = MIN(*wake, reservation->start_time);
        return REASON__AwaitsReservation;
    }
    uint64_t failures = directory_failures(controller->directory);
    if (reservation_admits(controller, reservation, spec))
        return REASON__None;
    /* Nothing tells the controller when a group changes, or when the name service is back. */
    if (directory_failures(controller->directory) != failures)
        *wake = MIN(*wake, now_s(controller) + NAME_RETRY_S);
    else if (*reservation->groups)
        *wake = MIN(*wake, now_s(controller) + GROUP_CHECK_S);
    return REASON__AwaitsReservation;
}

static Reason why_not_eligible(struct controller *controller, struct job *job, int64_t *wake)
{
    Reason dependency = conditions_check(controller, job, wake);
    int64_t begin = MAX(job->spec->record->begin_time, job->record->not_before);
    if (job->record->hold != REASON__None)
        return job->record->hold;
    if (recovery_keeps_back(controller, job))
        return REASON__Recovering;
    if (dependency != REASON__None)
        return dependency;
    if (begin <= now_s(controller))
        return why_not_reserved(controller, job->spec->record, wake);
    *wake = MIN(*wake, begin);
    return REASON__BeginTime;
}

static Reason why_not_queued(struct controller *controller, struct job *job)
{
    struct family *family = job->family;
    struct error unused;
    Reason reason = spec_shape(controller, job->spec, &unused) ? spec_bar(job->spec)
                    : job->spec->shut_out                      ? job->spec->shut_out
                                                               : REASON__PartitionConfig;
    if (reason == REASON__OverLimit)
        record_set_text(&job->record->reason_name, shape_barring_limit(job->spec->shapes.items[0])->reason);
    if (reason != REASON__None || !family->throttle || job->admitted || family->admitted < family->throttle)
        return reason;
    family->first_throttled = MIN(family->first_throttled, (uint32_t)(job - family->jobs));
    return REASON__JobArrayTaskLimit;
}

static bool dies_of_dependency(const struct controller *controller, const JobSpec *spec)
{
    const struct settings *site = &controller->cluster->settings;
    return choice_or(spec->kill_on_invalid_dep, site->kill_invalid_depend);
}

uint32_t spec_priority(const JobSpec *spec)
{
    return spec->priority ? spec->priority : (uint32_t)MIN((int64_t)DEFAULT_PRIORITY - spec->nice, UINT32_MAX);
}

uint32_t job_priority(const struct controller *controller, const struct job *job)
{
    uint32_t given = spec_priority(job->spec->record), most = job->spec->shapes.count ? 0 : 1;
    VEC_EACH (shape, &job->spec->shapes)
        most = MAX(most, sched_priority(controller->sched, *shape, &job->sched, given));
    return job->record->hold != REASON__None ? 0 : most;
}

void job_set_timer(struct controller *controller, struct job *job, int64_t time)
{
    heap_remove(&controller->timers, &job->timer);
    if (time != NEVER)
        heap_put(&controller->timers, &job->timer, (uint64_t)MIN(time, INT64_MAX / 1000));
}

/* A priority that has only drifted is not worth storing. */
static void queue_or_keep_back(struct controller *controller, struct job *job, Reason reason)
{
    Job *record = job->record;
    bool eligible = reason == REASON__None,
         always_ages = (controller->cluster->settings.priority.flags & PRIORITY_ACCRUE_ALWAYS);
    if (eligible != (record->eligible_time != 0) || !record->priority != (record->hold != REASON__None))
        job_touch(controller, job);
    if (reason == REASON__DependencyNeverSatisfied && record->reason != reason) {
        mail_invalid_dependency(controller, job);
        job_touch(controller, job);
    }
    record->eligible_time = !eligible ? 0 : record->eligible_time ? record->eligible_time : now_s(controller);
    job->sched.ages_since = always_ages ? record->submit_time : record->eligible_time;
    record->priority = job_priority(controller, job);
    record->reason = eligible ? why_not_queued(controller, job) : reason;
    if (record->reason != REASON__None) {
        job_withdraw(controller, job);
        return;
    }
    job->family->admitted += !job->admitted;
    job->admitted = true;
    job->sched.eligible_since = record->eligible_time;
    sched_enqueue(controller->sched, &job->sched, job->spec->shapes.items, job->spec->shapes.count,
                  spec_priority(job->spec->record), record->id);
}

static void review(struct controller *controller, struct job *job)
{
    int64_t now = now_s(controller), latest = spec_last_start(job->spec->record),
            wake = latest == NEVER ? NEVER : latest + 1;
    Reason reason = why_not_eligible(controller, job, &wake);
    bool away = job->spec->record->kind != JOB_KIND__BATCH && !job->client;
    int64_t given_up_at = MAX(controller->started_at, job->client_lost_at) + CLIENT_GRACE_S;
    if (away) {
        reason = REASON__ClientAway;
        wake = MIN(wake, given_up_at);
    }
    if (now > latest) {
        job_end_unstarted(controller, job, JOB_STATE__DEADLINE, REASON__DeadLine);
    } else if ((away && now >= given_up_at) ||
               (reason == REASON__DependencyNeverSatisfied && dies_of_dependency(controller, job->spec->record))) {
        job_end_unstarted(controller, job, JOB_STATE__CANCELLED, reason);
    } else {
        job_set_timer(controller, job, wake);
        queue_or_keep_back(controller, job, reason);
    }
}

static void run_pass(struct controller *controller)
{
    const struct controller_io *io = controller->io;
    struct sched_starts starts = {0};
    int64_t began_us = io->steady_us(io->context);
    size_t count;
    sched_weigh(controller->sched, now_exact_s(controller), false);
    sched_run(controller->sched, now_s(controller), &starts);
    statistics_count_pass(controller, io->steady_us(io->context) - began_us);
    VEC_EACH (start, &starts)
        job_start(controller, CONTAINER_OF(*start, struct job, sched));
    VEC_FREE(&starts);
    const struct preempt_action *actions = sched_preempt_actions(controller->sched, &count);
    for (size_t i = 0; i < count; i++)
        job_take_preempt_action(controller, &actions[i]);
}

void queue_advance(struct controller *controller)
{
    /* A review can add to the list. */
    for (size_t i = 0; i < controller->to_review.count; i++) {
        struct job *job = controller->to_review.items[i];
        job->in_review = false;
        if (job->record->state == JOB_STATE__PENDING)
            review(controller, job);
        else
            job_watch(controller, job);
    }
    controller->to_review.count = 0;
    if (sched_has_news(controller->sched, now_s(controller)))
        run_pass(controller);
}
