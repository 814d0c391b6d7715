#include "daemon/controller/reservations/history.h"

#include "daemon/controller/config/rebuild.h"
#include "daemon/controller/core/commit.h"

static char *tres_of(const struct cluster *cluster, const Reservation *reservation, struct arena *arena)
{
    SCOPED(alloc, alloc);
    SCOPED(buf, text);
    reservation_to_alloc(cluster, reservation, &alloc);
    reservation_format_tres(&text, cluster, &alloc);
    return arena_strdup(arena, buf_text(&text));
}

void reservation_keep_in_history(struct controller *controller, const Reservation *reservation)
{
    SCOPED(arena, arena);
    Reservation past = *reservation;
    Outage record = OUTAGE__INIT;
    past.end_time = MIN(past.end_time, now_s(controller));
    if (past.start_time >= past.end_time)
        return;
    past.tres = tres_of(controller->cluster, reservation, &arena);
    record.node = arena_printf(&arena, "reservation %u", past.id);
    record.start_time = past.start_time;
    record.end_time = past.end_time;
    record.planned = true;
    record.reservation = &past;
    batch_put_outage(commit_batch(controller), &record);
}
