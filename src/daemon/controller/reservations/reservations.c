/* The life of reservations. reserve_edit.c makes and changes them. */
#include "daemon/controller/internal.h"
#include "lib/base/dates.h"

Reservation *reservation_find(const struct controller *controller, const char *name)
{
    for (size_t i = 0; *name && i < controller->reservations->n_list; i++)
        if (streq(controller->reservations->list[i]->name, name))
            return controller->reservations->list[i];
    return NULL;
}

static bool lets_in(const char *list, const char *name)
{
    SCOPED(buf, denied);
    buf_printf(&denied, "-%s", name);
    return !*list || (*list == '-' ? !list_has(list, denied.data) : list_has(list, name));
}

/* A user can be listed by name or by number. */
static bool lets_user_in(const char *list, const JobSpec *spec)
{
    SCOPED(buf, uid);
    buf_number(&uid, spec->uid);
    if (*list == '-')
        return lets_in(list, spec->user) && lets_in(list, uid.data);
    return lets_in(list, spec->user) || lets_in(list, uid.data);
}

/* An account stands for those below it too. */
static bool lets_account_in(const struct tree *tree, const char *list, const char *name)
{
    bool denies = *list == '-', decided = lets_in(list, name) != denies;
    for (const Association *above = tree_account(tree, name); above && !decided; above = tree_parent(tree, above))
        decided = lets_in(list, above->account) != denies;
    return decided != denies;
}

bool reservation_admits(const struct controller *controller, const Reservation *reservation, const JobSpec *spec)
{
    return lets_user_in(reservation->users, spec) && lets_in(reservation->qos, text_or(spec->qos, DEFAULT_QOS)) &&
           lets_account_in(&controller->policy->tree, reservation->accounts, text_or(spec->account, ROOT)) &&
           (!*reservation->groups || user_is_in_groups(controller, spec->uid, spec->gid, reservation->groups));
}

void reservation_hold(const struct cluster *cluster, const Reservation *reservation, struct alloc *alloc)
{
    *alloc = (struct alloc){.start = reservation->start_time, .end = reservation->end_time};
    alloc_take_shares(cluster, reservation->node_allocs, reservation->n_node_allocs, reservation->licenses, alloc);
    VEC_EACH (part, &alloc->placement) {
        struct pool whole;
        if (part->pool.cpu_count || part->pool.gpus)
            continue;
        pool_fill(&whole, &cluster->nodes.items[part->node]);
        part->pool = (struct pool){.gpus = whole.gpus, .cpu_count = whole.cpu_count};
        memcpy(part->pool.cpus, whole.cpus, sizeof(whole.cpus));
    }
}

/* `days` after `current`, at the local time of day of `first`. A change of the clocks may have moved `current` off it.
 */
static int64_t days_later(int64_t first, int64_t current, int days)
{
    enum { DAY_S = 86400 };
    int days_so_far = (int)((current - first + DAY_S / 2) / DAY_S);
    return date_add(first, days_so_far + days, DATE_DAY);
}

static void repeat_by_calendar(Reservation *reservation, int days)
{
    bool weekdays = (reservation->flags & RESERVATION_WEEKDAY);
    bool weekends = (reservation->flags & RESERVATION_WEEKEND);
    int64_t length = reservation->end_time - reservation->start_time;
    if (!reservation->first_start)
        reservation->first_start = reservation->start_time;
    if (!reservation->first_end)
        reservation->first_end = reservation->end_time;
    int64_t start = days_later(reservation->first_start, reservation->start_time, days);
    while (weekdays != weekends && date_is_weekend(start) != weekends)
        start = days_later(reservation->first_start, reservation->start_time, ++days);
    reservation->start_time = start;
    reservation->end_time = days_later(reservation->first_end, reservation->end_time, days);
    /* Its start lay in the hour that summer time leaves out, and has moved past its end. */
    if (reservation->end_time <= start)
        reservation->end_time = start + length;
}

bool reservation_repeat(Reservation *reservation)
{
    enum { HOUR_S = 3600 };
    if (reservation->flags & RESERVATION_HOURLY) {
        reservation->start_time += HOUR_S;
        reservation->end_time += HOUR_S;
        reservation->first_start = reservation->first_end = 0;
    } else if (reservation->flags & RESERVATION_WEEKLY) {
        repeat_by_calendar(reservation, 7);
    } else if ((reservation->flags & RESERVATION_DAILY) || (reservation->flags & RESERVATION_WEEKDAY) ||
               (reservation->flags & RESERVATION_WEEKEND)) {
        repeat_by_calendar(reservation, 1);
    } else {
        return false;
    }
    return true;
}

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
            batch_put_outage(&controller->batch, &outage);
    }
}

/* Its running jobs have ResvOverRun left. Those that wait go on waiting, unless it frees them when it is `gone`. */
static void close_doors(struct controller *controller, const Reservation *reservation, bool gone)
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
                   ((reservation->flags & RESERVATION_NO_HOLD_JOBS_AFTER_END) ||
                    (reservation->flags & RESERVATION_FLEX))) {
            record_set_text(&job->spec->record->reservation, "");
            batch_put_spec(&controller->batch, job->spec->id, job->spec->record);
        }
    }
}

void reservation_remove(struct controller *controller, Reservation *reservation)
{
    Reservations *all = controller->reservations;
    size_t at = 0;
    close_doors(controller, reservation, true);
    while (all->list[at] != reservation)
        at++;
    memmove(all->list + at, all->list + at + 1, (--all->n_list - at) * sizeof(Reservation *));
    record_free(reservation);
}

void reservations_changed(struct controller *controller)
{
    batch_put_document(&controller->batch, controller->reservations);
    sched_take_down(controller);
    sched_set_up(controller, NULL);
}

void reservations_enter(struct controller *controller)
{
    for (size_t i = 0; i < controller->reservations->n_list; i++) {
        const Reservation *reservation = controller->reservations->list[i];
        struct sched_reservation entered = {.name = reservation->name,
                                            .maintenance = (reservation->flags & RESERVATION_MAINT),
                                            .flexible = (reservation->flags & RESERVATION_FLEX) ||
                                                        (reservation->flags & RESERVATION_ANY_NODES)};
        reservation_hold(controller->cluster, reservation, &entered.alloc);
        sched_add_reservation(controller->sched, &entered);
    }
}

int64_t reservations_advance(struct controller *controller)
{
    int64_t now = now_s(controller), next = NEVER;
    bool changed = false;
    for (size_t i = controller->reservations->n_list; i--;) {
        Reservation *reservation = controller->reservations->list[i], later = *reservation;
        while (later.end_time <= now && reservation_repeat(&later))
            continue;
        changed |= reservation->end_time <= now;
        if (later.end_time <= now) {
            reservation_remove(controller, reservation);
            continue;
        }
        if (reservation->end_time <= now)
            close_doors(controller, reservation, false);
        *reservation = later;
        next = MIN(next, later.end_time);
    }
    if (changed)
        reservations_changed(controller);
    return next;
}

void reservations_mark(const struct controller *controller, ClusterInfo *info)
{
    for (size_t i = 0; i < controller->reservations->n_list; i++) {
        const Reservation *reservation = controller->reservations->list[i];
        const struct sched_reservation *entered = sched_find_reservation(controller->sched, reservation->name);
        if (reservation->start_time > now_s(controller))
            continue;
        VEC_EACH (part, &entered->alloc.placement) {
            info->nodes[part->node]->reservation = reservation->name;
            info->nodes[part->node]->maintenance |= entered->maintenance;
        }
        for (size_t j = 0; j < MAX_LICENSE_KINDS && entered->alloc.licenses[j].count; j++)
            info->licenses[entered->alloc.licenses[j].index]->reserved += entered->alloc.licenses[j].count;
    }
}

static bool may_see(const struct call *call, const Reservation *reservation)
{
    SCOPED(arena, arena);
    const Accounts *accounts = call->controller->policy->tree.record;
    JobSpec spec = JOB_SPEC__INIT;
    spec.uid = call->peer->uid;
    spec.gid = call->peer->gid;
    spec.user = arena_strdup(&arena, peer_name(call->controller, call->peer));
    bool may = !peer_is_kept_from(call->controller, call->peer, PRIVATE_RESERVATIONS) ||
               reservation_admits(call->controller, reservation, &spec);
    for (size_t i = 0; !may && i < accounts->n_associations; i++) {
        spec.account = accounts->associations[i]->account;
        may = streq(accounts->associations[i]->user, spec.user) &&
              reservation_admits(call->controller, reservation, &spec);
    }
    return may;
}

static Reservation *describe(const struct controller *controller, const Reservation *reservation, struct arena *arena)
{
    SCOPED(tres_list, all);
    SCOPED(tres_list, shown);
    SCOPED(buf, text);
    const struct alloc *alloc = &sched_find_reservation(controller->sched, reservation->name)->alloc;
    Reservation *copy = arena_copy(arena, reservation, sizeof(*reservation));
    VEC_EACH (part, &alloc->placement)
        copy->cores += part->pool.cpu_count / controller->cluster->nodes.items[part->node].cpus_per_core;
    alloc_list_tres(alloc, controller->cluster, &all);
    VEC_EACH (each, &all)
        if (!list_has("node,billing", each->name))
            tres_add(&shown, each->name, each->count);
    tres_format(&text, &shown);
    copy->tres = arena_strdup(arena, buf_text(&text));
    return copy;
}

bool handle_list_reservations(const struct call *call)
{
    SCOPED(arena, arena);
    const Reservations *all = call->controller->reservations;
    Reservations shown = RESERVATIONS__INIT;
    shown.list = ARENA_NEW(&arena, Reservation *, all->n_list);
    for (size_t i = 0; i < all->n_list; i++)
        if (may_see(call, all->list[i]))
            shown.list[shown.n_list++] = describe(call->controller, all->list[i], &arena);
    peer_send(call->controller, call->peer, MESSAGE(RESERVATIONS, reservations, &shown));
    return true;
}
