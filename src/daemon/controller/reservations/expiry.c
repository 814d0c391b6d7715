#include "daemon/controller/reservations/expiry.h"

#include "daemon/controller/config/rebuild.h"
#include "daemon/controller/core/commit.h"
#include "daemon/controller/reservations/recurrence.h"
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

/* Its running jobs have ResvOverRun left. Those that wait go on waiting, unless it frees them when it is `gone`. */
static void end_occurrence(struct controller *controller, const Reservation *reservation, bool gone)
{
    SCOPED(job_set, jobs);
    uint32_t overrun_min = controller->cluster->settings.overrun_min;
    record_maintenance(controller, reservation);
    jobs_all(controller, &jobs);
    VEC_EACH (entry, &jobs) {
        struct job *job = *entry;
        if (job_is_active(job->record) && job->record->reservation_id == reservation->id &&
            !job->record->reserved_until && overrun_min != UNLIMITED && !(reservation->flags & RESERVATION_FLEX)) {
            job->record->reserved_until = reservation->end_time + (int64_t)overrun_min * 60;
            job_touch(controller, job);
        } else if (gone && job->record->state == JOB_STATE__PENDING &&
                   streq(job->spec->record->reservation, reservation->name) &&
                   (reservation->flags & (RESERVATION_NO_HOLD_JOBS_AFTER_END | RESERVATION_FLEX))) {
            record_set_text(&job->spec->record->reservation, "");
            spec_store(controller, job->spec);
        }
    }
}

void reservation_remove(struct controller *controller, Reservation *reservation)
{
    Reservations *all = reservations_all(controller);
    size_t at = 0;
    end_occurrence(controller, reservation, true);
    while (all->list[at] != reservation)
        at++;
    memmove(all->list + at, all->list + at + 1, (--all->n_list - at) * sizeof(Reservation *));
    record_free(reservation);
}

void reservations_changed(struct controller *controller)
{
    batch_put_document(commit_batch(controller), reservations_all(controller));
    scheduler_take_down(controller);
    scheduler_set_up(controller, NULL);
}

int64_t reservations_advance(struct controller *controller)
{
    int64_t now = now_s(controller), next = NEVER;
    bool changed = false;
    for (size_t i = reservations_all(controller)->n_list; i--;) {
        Reservation *reservation = reservations_all(controller)->list[i], later = *reservation;
        while (later.end_time <= now && reservation_repeat(&later))
            continue;
        if (reservation->end_time <= now)
            changed = true;
        if (later.end_time <= now) {
            reservation_remove(controller, reservation);
            continue;
        }
        if (reservation->end_time <= now)
            end_occurrence(controller, reservation, false);
        *reservation = later;
        next = MIN(next, later.end_time);
    }
    if (changed)
        reservations_changed(controller);
    return next;
}
