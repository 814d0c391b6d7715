#include "daemon/controller/reservations/expiry.h"

#include "daemon/controller/config/in_place.h"
#include "daemon/controller/core/commit.h"
#include "daemon/controller/jobs/allocs.h"
#include "daemon/controller/jobs/reviews.h"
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
    if (overrun_min != UNLIMITED && !(reservation->flags & RESERVATION_FLEX))
        jobs_list_running(controller, &jobs);
    VEC_EACH (job, &jobs) {
        Job *record = (*job)->record;
        if (job_is_active(record) && record->reservation_id == reservation->id && !record->reserved_until) {
            record->reserved_until = reservation->end_time + (int64_t)overrun_min * 60;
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

int64_t reservations_advance(struct controller *controller)
{
    int64_t now = now_s(controller), next = NEVER;
    for (size_t i = reservations_all(controller)->n_list; i--;) {
        Reservation *reservation = reservations_all(controller)->list[i], later = *reservation;
        while (later.end_time <= now && reservation_repeat(&later))
            continue;
        if (later.end_time <= now) {
            reservation_remove(controller, reservation);
            continue;
        }
        if (reservation->end_time <= now) {
            end_occurrence(controller, reservation);
            *reservation = later;
            reservation_changed(controller, reservation->name);
        }
        next = MIN(next, later.end_time);
    }
    return next;
}
