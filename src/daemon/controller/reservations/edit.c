#include "daemon/controller/reservations/edit.h"

#include "daemon/controller/auth/rights.h"
#include "daemon/controller/config/reshape.h"
#include "daemon/controller/core/deadlines.h"
#include "daemon/controller/reservations/draft.h"
#include "daemon/controller/reservations/expiry.h"
#include "daemon/controller/reservations/keys.h"
#include "daemon/controller/reservations/place.h"
#include "daemon/controller/reservations/recurrence.h"
#include "daemon/controller/reservations/rules.h"
#include "daemon/controller/tables/job.h"
#include "daemon/controller/tables/reservations.h"
#include "lib/sched/sched.h"

enum { LONGEST_TEXT = 65536, LONGEST_NAME = 255 };

/* The command took its own "now" a moment ago, so the distance is rounded to minutes. */
static void set_floating(struct draft *draft)
{
    enum { HALF_MINUTE_S = 30 };
    Reservation *next = draft->next;
    int64_t now = now_s(draft->controller);
    if (draft->gives_start)
        next->ahead_s = (uint32_t)(MIN(MAX(next->start_time - now + HALF_MINUTE_S, 0), INT32_MAX) / 60 * 60);
    if (draft->minutes || draft->gives_end)
        next->length_s = (uint32_t)MIN((int64_t)draft->minutes * 60, INT32_MAX);
    reservation_float_from(next, now);
}

static bool check_times(struct draft *draft)
{
    Reservation *next = draft->next;
    if (!next->start_time || (!next->end_time && !draft->minutes))
        return FAIL(draft->err,
                    next->start_time ? "An end time or duration must be given" : "A start time must be given");
    if (next->flags & RESERVATION_TIME_FLOAT) {
        set_floating(draft);
        return next->end_time > now_s(draft->controller) ||
               FAIL_HINTED(draft->err, "Invalid time specified", "it would end before now");
    }
    if (draft->minutes)
        next->end_time = next->start_time + (int64_t)draft->minutes * 60;
    if (draft->old && next->start_time != draft->old->start_time)
        next->first_start = 0;
    if (draft->old && next->end_time != draft->old->end_time)
        next->first_end = 0;
    Reservation later = *next;
    if (next->end_time <= next->start_time || (!draft->old && next->end_time <= now_s(draft->controller)))
        return FAIL_HINTED(draft->err, "Invalid time specified", "it would end before %s",
                           next->end_time <= next->start_time ? "it starts" : "now");
    return !reservation_repeat(&later) || later.start_time >= next->end_time ||
           FAIL_HINTED(draft->err, "Invalid time specified", "it would last until after it starts again");
}

static bool check_name(struct draft *draft)
{
    Reservation *next = draft->next;
    const char *owner = text_or(next->accounts, text_or(next->users, text_or(next->groups, next->qos)));
    owner = text_or(owner, next->allowed_partitions);
    if (!*owner)
        return FAIL(draft->err, "Either Users, Groups, Accounts, QOS or AllowedPartitions must be specified");
    if (!*next->name)
        record_set_text(&next->name, arena_printf(&draft->arena, "%.*s_%u", (int)strcspn(owner, ","), owner, next->id));
    for (const char *at = next->name; *at; at++)
        if ((unsigned char)*at <= ' ' || strchr(",|\x7f", *at) || at - next->name >= LONGEST_NAME)
            return FAIL(draft->err, "A reservation's name has at most %d bytes, and no space, comma or |",
                        LONGEST_NAME);
    if (*next->partition && !cluster_find_partition(draft->controller->cluster, next->partition))
        return FAIL_CODE(draft->err, ERR_INVALID_PARTITION);
    return draft->old || !reservation_find(draft->controller, next->name) ||
           FAIL(draft->err, "Duplicate reservation name");
}

static bool check_unused(const struct call *call, const Reservation *reservation)
{
    size_t count;
    const struct alloc *const *allocs = sched_allocs(call->controller->sched, &count);
    for (size_t i = 0; i < count; i++)
        if (allocs[i]->reservation && streq(allocs[i]->reservation->name, reservation->name) &&
            job_is_active(CONTAINER_OF(allocs[i]->job, struct job, sched)->record))
            return FAIL_HINTED(call->err, "Requested reservation is in use", "job %u runs in it", allocs[i]->job_id);
    return true;
}

static bool delete_or_skip(const struct call *call, Reservation *reservation)
{
    if (!check_unused(call, reservation))
        return false;
    bool deletes = call->message->change_reservation->verb == CHANGE_RESERVATION__VERB__DELETE;
    const Job *waiting = deletes ? reservation_live_job(call->controller, reservation) : NULL;
    if (waiting)
        return FAIL_HINTED(call->err, "Requested reservation is in use", "job %u waits for it", waiting->id);
    if (deletes)
        reservation_remove(call->controller, reservation);
    else if (!reservation_skip(call->controller, reservation, call->err))
        return false;
    call_done_when_reshaped(call, "");
    return true;
}

/* The one that an update or a deletion names, or NULL. */
static Reservation *find_named(const struct call *call)
{
    SCOPED(arena, arena);
    const ChangeReservation *request = call->message->change_reservation;
    Reservation *named = NULL;
    for (size_t i = 0; request->verb != CHANGE_RESERVATION__VERB__CREATE && i < request->n_settings; i++) {
        struct reservation_key entry = reservation_key_of(&arena, request->settings[i]);
        if (reservation_key_is_name(&entry))
            named = reservation_find(call->controller, entry.value);
    }
    return named;
}

static bool is_deletion_or_skip(const ChangeReservation *request)
{
    for (size_t i = 0; request->verb == CHANGE_RESERVATION__VERB__UPDATE && i < request->n_settings; i++)
        if (strcaseeq(request->settings[i]->key, "Skip"))
            return true;
    return request->verb == CHANGE_RESERVATION__VERB__DELETE;
}

static void adopt(struct draft *draft)
{
    Reservations *all = reservations_all(draft->controller);
    size_t at = 0;
    while (at < all->n_list && all->list[at] != draft->old)
        at++;
    if (at == all->n_list)
        RECORD_APPEND(all, list, NULL);
    record_free(all->list[at]);
    all->list[at] = draft->next;
    all->last_id = MAX(all->last_id, draft->next->id);
    draft->next = NULL;
    reservation_changed(draft->controller, all->list[at]->name);
    deadline_bring_forward(draft->controller, DUE_RESERVED_NODES, 0);
}

bool validate_change_reservation(const struct call *call)
{
    const ChangeReservation *request = call->message->change_reservation;
    for (size_t i = 0; i < request->n_settings; i++)
        if (strlen(request->settings[i]->value) > LONGEST_TEXT)
            return FAIL_CODE(call->err, ERR_TOO_LONG);
    if (is_deletion_or_skip(request) && request->n_settings > 2)
        return FAIL(call->err, "Skip goes with the reservation's name, and no other word");
    return true;
}

bool authorize_change_reservation(const struct call *call)
{
    SCOPED(arena, arena);
    const Reservation *named = find_named(call);
    const char *parameters = origin_text(call->controller->cluster->settings.origins, "SlurmctldParameters");
    bool lets_users =
        named && is_deletion_or_skip(call->message->change_reservation) &&
        ((named->flags & RESERVATION_USER_DELETE) || list_has_ignoring_case(parameters, "user_resv_delete"));
    bool names_people = named && (*named->users || *named->groups || *named->accounts);
    if (caller_is_operator(call))
        return true;
    if (lets_users && names_people && !call->caller->is_demoted &&
        reservation_is_for_user(call->controller, named, call->caller->uid, call->caller->gid,
                                arena_strdup(&arena, caller_name(call))))
        return call_names_are_known(call, call->err);
    return call_names_are_known(call, call->err) &&
           REFUSE(call->err, ERR_ACCESS_DENIED, "only an administrator can do this%s",
                  call->caller->is_demoted ? ", and only from an administrative machine" : "");
}

/* The answer's notes are its name. */
bool handle_change_reservation(const struct call *call)
{
    const ChangeReservation *request = call->message->change_reservation;
    SCOPED(draft, draft);
    Reservation *named = find_named(call);
    draft = (struct draft){.controller = call->controller, .old = named, .err = call->err};
    if (request->verb != CHANGE_RESERVATION__VERB__CREATE && !named)
        return REFUSE(call->err, ERR_INVALID_RESERVATION, "`scontrol show res` lists the reservations");
    if (is_deletion_or_skip(request))
        return delete_or_skip(call, named);
    draft.next = draft.old ? record_clone(draft.old) : record_new(&reservation__descriptor);
    draft.next->id = draft.old ? draft.old->id : reservations_all(call->controller)->last_id + 1;
    for (size_t i = 0; i < request->n_settings; i++) {
        struct reservation_key entry = reservation_key_of(&draft.arena, request->settings[i]);
        if (!draft_set(&draft, &entry))
            return false;
    }
    if (!draft_settle_flags(&draft) || !check_times(&draft) || !check_name(&draft) || !draft_place(&draft))
        return false;
    const char *name = draft.next->name;
    adopt(&draft);
    call_done_when_reshaped(call, name);
    return true;
}
