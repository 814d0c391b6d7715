#include "daemon/controller/reservations/edit.h"

#include "daemon/controller/config/reshape.h"
#include "daemon/controller/reservations/draft.h"
#include "daemon/controller/reservations/expiry.h"
#include "daemon/controller/reservations/keys.h"
#include "daemon/controller/reservations/place.h"
#include "daemon/controller/reservations/recurrence.h"
#include "daemon/controller/tables/job.h"
#include "daemon/controller/tables/reservations.h"
#include "lib/sched/sched.h"

enum { LONGEST_TEXT = 65536, LONGEST_NAME = 255 };

static bool check_times(struct draft *draft)
{
    Reservation *next = draft->next;
    if (!next->start_time || (!next->end_time && !draft->minutes))
        return FAIL(draft->err,
                    next->start_time ? "An end time or duration must be given" : "A start time must be given");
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
    if (!*owner)
        return FAIL(draft->err, "Either Users, Groups, Accounts or QOS must be specified");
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

static bool delete_reservation(const struct call *call, Reservation *reservation)
{
    size_t count;
    const struct alloc *const *allocs = sched_allocs(call->controller->sched, &count);
    for (size_t i = 0; i < count; i++)
        if (allocs[i]->reservation && streq(allocs[i]->reservation->name, reservation->name) &&
            job_is_active(CONTAINER_OF(allocs[i]->job, struct job, sched)->record))
            return FAIL_HINTED(call->err, "Requested reservation is in use", "job %u runs in it", allocs[i]->job_id);
    reservation_remove(call->controller, reservation);
    call_done_when_reshaped(call, "");
    return true;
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
}

bool validate_change_reservation(const struct call *call)
{
    const ChangeReservation *request = call->message->change_reservation;
    for (size_t i = 0; i < request->n_settings; i++)
        if (strlen(request->settings[i]->value) > LONGEST_TEXT)
            return FAIL_CODE(call->err, ERR_TOO_LONG);
    return true;
}

/* The answer's notes are its name. */
bool handle_change_reservation(const struct call *call)
{
    const ChangeReservation *request = call->message->change_reservation;
    SCOPED(draft, draft);
    draft = (struct draft){.controller = call->controller, .err = call->err};
    for (size_t i = 0; request->verb != CHANGE_RESERVATION__VERB__CREATE && i < request->n_settings; i++) {
        struct reservation_key entry = reservation_key_of(&draft.arena, request->settings[i]);
        if (reservation_key_is_name(&entry))
            draft.old = reservation_find(call->controller, entry.value);
    }
    if (request->verb != CHANGE_RESERVATION__VERB__CREATE && !draft.old)
        return REFUSE(call->err, ERR_INVALID_RESERVATION, "`scontrol show res` lists the reservations");
    if (request->verb == CHANGE_RESERVATION__VERB__DELETE)
        return delete_reservation(call, (Reservation *)draft.old);
    draft.next = draft.old ? record_clone(draft.old) : record_new(&reservation__descriptor);
    draft.next->id = draft.old ? draft.old->id : reservations_all(call->controller)->last_id + 1;
    for (size_t i = 0; i < request->n_settings; i++) {
        struct reservation_key entry = reservation_key_of(&draft.arena, request->settings[i]);
        if (!draft_set(&draft, &entry))
            return false;
    }
    if (!check_times(&draft) || !check_name(&draft) || !draft_place(&draft))
        return false;
    const char *name = draft.next->name;
    adopt(&draft);
    call_done_when_reshaped(call, name);
    return true;
}
