#include "daemon/controller/jobs/magnets.h"

#include "daemon/controller/tables/reservations.h"
#include "lib/sched/sched.h"

static void add_shape(struct controller *controller, struct spec *spec, const struct shape *own,
                      const Reservation *reservation)
{
    struct error unused;
    JobSpec inside = *spec->record;
    inside.reservation = reservation->name;
    inside.partition = (char *)shape_partition(own)->name;
    inside.qos = shape_assoc_policy(own)->qos->name;
    if (!reservation_lists_job(controller, reservation, &inside))
        return;
    struct shape *shape = sched_get_shape(controller->sched, shape_partition(own), &inside, &unused);
    if (shape)
        VEC_PUSH(&spec->drawn, shape);
}

void spec_find_magnets(struct controller *controller, struct spec *spec)
{
    const Reservations *all = reservations_all(controller);
    for (size_t i = 0; !*spec->record->reservation && i < all->n_list; i++)
        if ((all->list[i]->flags & (RESERVATION_MAGNETIC | RESERVATION_TIME_FLOAT)) == RESERVATION_MAGNETIC)
            VEC_EACH (own, &spec->shapes)
                add_shape(controller, spec, *own, all->list[i]);
}

static bool is_in_its_groups(struct controller *controller, const struct job *job, const Reservation *reservation,
                             int64_t *wake)
{
    const JobSpec *spec = job->spec->record;
    struct name_inquiry names = {.job_id = job->record->id};
    if (!*reservation->groups)
        return true;
    name_inquiry_begin(controller->users, &names);
    bool is_member = user_cache_is_in_any(controller->users, spec->uid, spec->gid, reservation->groups);
    name_inquiry_end(controller->users, &names);
    if (names.has_failed)
        *wake = MIN(*wake, now_s(controller) + GROUP_CHECK_S);
    return is_member;
}

static bool draws_now(struct controller *controller, const struct job *job, const struct shape *shape, int64_t *wake)
{
    const Reservation *reservation = reservation_find(controller, shape_reservation(shape)->name);
    int64_t now = now_s(controller);
    int64_t last_start = reservation->end_time - (int64_t)shape_request(shape)->time_limit_min * 60;
    if (last_start < MAX(now, reservation->start_time))
        return false;
    *wake = MIN(*wake, now < reservation->start_time ? reservation->start_time : last_start + 1);
    return now >= reservation->start_time && is_in_its_groups(controller, job, reservation, wake);
}

void job_enqueue_with_magnets(struct controller *controller, struct job *job, int64_t *wake)
{
    VEC(struct shape *) shapes = {0};
    VEC_EACH (shape, &job->spec->drawn)
        if (draws_now(controller, job, *shape, wake))
            VEC_PUSH(&shapes, *shape);
    VEC_EACH (shape, &job->spec->shapes)
        VEC_PUSH(&shapes, *shape);
    sched_enqueue(controller->sched, &job->sched, shapes.items, shapes.count, spec_priority(job->spec->record),
                  job->record->id);
    VEC_FREE(&shapes);
}

static void give_spec_with(struct controller *controller, struct job *job, const char *reservation)
{
    JobSpec *record = record_clone(job->spec->record);
    record_set_text(&record->reservation, reservation);
    record->is_drawn_in = *reservation != '\0';
    record->array_throttle = job->submission->throttle;
    spec_put(controller, job->spec);
    job->spec = spec_new(record);
    spec_store(controller, job->spec);
}

void job_note_magnet(struct controller *controller, struct job *job)
{
    const struct sched_reservation *inside = job->sched.alloc->reservation;
    if (!inside || *job->spec->record->reservation)
        return;
    job->record->reservation_id = reservation_find(controller, inside->name)->id;
    give_spec_with(controller, job, inside->name);
}

void job_forget_magnet(struct controller *controller, struct job *job)
{
    if (job->spec->record->is_drawn_in)
        give_spec_with(controller, job, "");
}
