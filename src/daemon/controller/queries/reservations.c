#include "daemon/controller/queries/reservations.h"

#include "daemon/controller/auth/rights.h"
#include "daemon/controller/config/rebuild.h"
#include "daemon/controller/tables/reservations.h"
#include "lib/sched/sched.h"
#include "lib/wire/channel.h"

static bool may_see(const struct call *call, const Reservation *reservation)
{
    SCOPED(arena, arena);
    if (!caller_is_kept_from(call, PRIVATE_RESERVATIONS))
        return true;
    /* One that is for a QOS is not shown for that alone. */
    bool names_people = *reservation->users || *reservation->groups || *reservation->accounts;
    return (names_people || !*reservation->qos || list_has(reservation->qos, DEFAULT_QOS)) &&
           reservation_is_for_user(call->controller, reservation, call->caller->uid, call->caller->gid,
                                   arena_strdup(&arena, caller_name(call)));
}

static Reservation *describe(const struct controller *controller, const Reservation *reservation, struct arena *arena)
{
    SCOPED(buf, text);
    const struct alloc *alloc = &sched_find_reservation(controller->sched, reservation->name)->alloc;
    Reservation *copy = arena_copy(arena, reservation, sizeof(*reservation));
    if (copy->flags & RESERVATION_TIME_FLOAT) {
        copy->start_time = now_s(controller) + copy->ahead_s;
        copy->end_time = copy->length_s ? copy->start_time + copy->length_s : copy->end_time;
    }
    VEC_EACH (part, &alloc->placement)
        copy->cores += part->pool.cpu_count / controller->cluster->nodes.items[part->node].cpus_per_core;
    reservation_format_tres(&text, controller->cluster, alloc);
    copy->tres = arena_strdup(arena, buf_text(&text));
    return copy;
}

bool handle_list_reservations(const struct call *call)
{
    SCOPED(arena, arena);
    const Reservations *all = reservations_all(call->controller);
    Reservations shown = RESERVATIONS__INIT;
    shown.list = ARENA_NEW(&arena, Reservation *, all->n_list);
    for (size_t i = 0; i < all->n_list; i++)
        if (may_see(call, all->list[i]))
            shown.list[shown.n_list++] = describe(call->controller, all->list[i], &arena);
    if (!call_names_are_known(call, call->err))
        return false;
    call_answer(call, MESSAGE(RESERVATIONS, reservations, &shown));
    return true;
}
