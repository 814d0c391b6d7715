#include "daemon/controller/reservations/expiry.h"

#include "daemon/controller/config/in_place.h"
#include "daemon/controller/core/commit.h"
#include "daemon/controller/jobs/allocs.h"
#include "daemon/controller/jobs/reviews.h"
#include "daemon/controller/jobs/site_programs.h"
#include "daemon/controller/reservations/history.h"
#include "daemon/controller/reservations/recurrence.h"
#include "daemon/controller/tables/cohorts.h"
#include "daemon/controller/tables/job.h"
#include "daemon/controller/tables/jobs.h"
#include "daemon/controller/tables/reservations.h"
#include "daemon/controller/tables/specs.h"

static void record_maintenance(struct controller *controller, const Reservation *reservation)
{
    Outage outage = OUTAGE__INIT;
    outage.start_time = reservation->start_time;
    outage.end_time = MIN(reservation->end_time, now_s(controller));
    outage.reason = reservation->name;
    outage.planned = true;
    for (size_t i = 0; i < reservation->n_node_allocs; i++) {
        outage.node = reservation->node_allocs[i]->node;
        if ((reservation->flags & RESERVATION_MAINT) && outage.start_time < outage.end_time)
            batch_put_outage(commit_batch(controller), &outage);
    }
}

/* Its running jobs have ResvOverRun left. */
static void end_occurrence(struct controller *controller, const Reservation *reservation)
{
    SCOPED(job_set, jobs);
    uint32_t overrun_min = controller->cluster->settings.overrun_min;
    record_maintenance(controller, reservation);
    reservation_keep_in_history(controller, reservation);
    if (overrun_min != UNLIMITED && !(reservation->flags & RESERVATION_FLEX))
        jobs_list_running(controller, &jobs);
    VEC_EACH (job, &jobs) {
        Job *record = (*job)->record;
        if (job_is_active(record) && record->reservation_id == reservation->id && !record->reserved_until) {
            record->reserved_until = MIN(reservation->end_time, now_s(controller)) + (int64_t)overrun_min * 60;
            job_touch(controller, *job);
            job_review_soon(controller, *job);
        }
    }
}

static bool is_named_by_a_cohort(const struct controller *controller, const Reservation *reservation)
{
    SCOPED(cohort_set, cohorts);
    cohorts_all(controller, &cohorts);
    VEC_EACH (cohort, &cohorts)
        if (streq((*cohort)->sample.reservation, reservation->name))
            return true;
    return false;
}

/* They go on waiting for a reservation that has gone, unless it has one of these flags. */
static void free_waiting_jobs(struct controller *controller, const Reservation *reservation)
{
    SCOPED(job_set, jobs);
    if ((reservation->flags & (RESERVATION_NO_HOLD_JOBS_AFTER_END | RESERVATION_FLEX)) &&
        is_named_by_a_cohort(controller, reservation))
        jobs_all(controller, &jobs);
    VEC_EACH (job, &jobs) {
        struct spec *spec = (*job)->spec;
        if ((*job)->record->state == JOB_STATE__PENDING && streq(spec->record->reservation, reservation->name)) {
            record_set_text(&spec->record->reservation, "");
            spec_store(controller, spec);
        }
    }
}

void reservation_remove(struct controller *controller, Reservation *reservation)
{
    Reservations *all = reservations_all(controller);
    size_t at = 0;
    end_occurrence(controller, reservation);
    free_waiting_jobs(controller, reservation);
    while (all->list[at] != reservation)
        at++;
    memmove(all->list + at, all->list + at + 1, (--all->n_list - at) * sizeof(Reservation *));
    reservation_changed(controller, reservation->name);
    record_free(reservation);
}

void reservation_changed(struct controller *controller, const char *name)
{
    batch_put_document(commit_batch(controller), reservations_all(controller));
    scheduler_follow_reservation(controller, name);
}

/* It keeps the times of day of a recurring one, and leaves out those that are over. False if it does not recur. */
static bool move_to_next_time(struct controller *controller, Reservation *reservation)
{
    Reservation later = *reservation;
    do {
        if (!reservation_repeat(&later))
            return false;
    } while (later.end_time <= now_s(controller));
    end_occurrence(controller, reservation);
    *reservation = later;
    reservation->has_begun = false;
    reservation_changed(controller, reservation->name);
    return true;
}

bool reservation_skip(struct controller *controller, Reservation *reservation, struct error *err)
{
    return move_to_next_time(controller, reservation) ||
           FAIL(err, "Reservation given is not skipable, try deleting instead");
}

/* Any that has asked for it, and of which `is_past` does not hold; or NULL. */
static const Job *find_job(const struct controller *controller, const Reservation *reservation,
                           bool (*is_past)(const Job *job))
{
    SCOPED(job_set, jobs);
    if (is_named_by_a_cohort(controller, reservation))
        jobs_all(controller, &jobs);
    else
        jobs_list_running(controller, &jobs);
    VEC_EACH (job, &jobs)
        if (!is_past((*job)->record) && streq((*job)->spec->record->reservation, reservation->name))
            return (*job)->record;
    return NULL;
}

const Job *reservation_live_job(const struct controller *controller, const Reservation *reservation)
{
    return find_job(controller, reservation, job_has_ended);
}

/* Its end, or earlier with PURGE_COMP. */
static int64_t find_end(const struct controller *controller, Reservation *reservation)
{
    if ((reservation->flags & (RESERVATION_PURGE_COMP | RESERVATION_TIME_FLOAT)) != RESERVATION_PURGE_COMP)
        return reservation->end_time;
    int64_t now = now_s(controller), idle_s = MAX(reservation->purge_s, 1);
    int64_t idle_since = MAX(reservation->last_used, MAX(reservation->start_time, controller->started_at));
    if (idle_since + idle_s <= now && find_job(controller, reservation, job_is_over))
        idle_since = reservation->last_used = now;
    return MIN(reservation->end_time, idle_since + idle_s);
}

/* It moves a minute at a time, which is enough, since time limits are whole minutes. Its place is not stored. */
static int64_t float_on(struct controller *controller, Reservation *reservation)
{
    int64_t now = now_s(controller);
    if (reservation->start_time < now + reservation->ahead_s) {
        reservation_float_from(reservation, now);
        scheduler_follow_reservation(controller, reservation->name);
    }
    return reservation->start_time - reservation->ahead_s + 1;
}

static void run_hook(struct controller *controller, const char *key, const char *path, const Reservation *reservation)
{
    if (*path)
        site_program_add_plain(controller, key, path, reservation->name);
}

/* Returns when it next needs looking at. It may have been freed. */
static int64_t advance(struct controller *controller, Reservation *reservation)
{
    const struct hooks *hooks = &controller->cluster->settings.hooks;
    bool floats = reservation->flags & RESERVATION_TIME_FLOAT;
    int64_t now = now_s(controller), next = floats ? float_on(controller, reservation) : NEVER;
    if (find_end(controller, reservation) <= now) {
        if (reservation->has_begun)
            run_hook(controller, "ResvEpilog", hooks->reservation_epilog, reservation);
        if (!move_to_next_time(controller, reservation)) {
            reservation_remove(controller, reservation);
            return NEVER;
        }
    }
    if (!floats && !reservation->has_begun && reservation->start_time <= now) {
        reservation->has_begun = true;
        batch_put_document(commit_batch(controller), reservations_all(controller));
        run_hook(controller, "ResvProlog", hooks->reservation_prolog, reservation);
    }
    if (!floats && !reservation->has_begun)
        next = reservation->start_time;
    return MIN(next, find_end(controller, reservation));
}

int64_t reservations_advance(struct controller *controller)
{
    int64_t next = NEVER;
    for (size_t i = reservations_all(controller)->n_list; i--;) {
        int64_t due = advance(controller, reservations_all(controller)->list[i]);
        next = MIN(next, due);
    }
    return next;
}
