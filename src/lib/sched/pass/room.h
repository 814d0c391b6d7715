/* room: whether there is room for a job to start now, without delaying a blocked job that comes before it. */
#pragma once

#include "lib/sched/parts.h"

enum room {
    HAS_ROOM, /* the attempt has its placement */
    NO_ROOM,
    ROOM_IS_BOOKED,  /* the job fits what is free, but that is booked or reserved for others */
    ROOM_OVER_LIMIT, /* every placement that was found breaks attempt->breach */
};

/* By what the job asks for, against running jobs alone. Sets attempt->breach. */
bool room_is_within_limits(const struct sched_parts *parts, struct start_attempt *attempt);

/* For one of the job's two demands. */
enum room room_find_at(const struct sched_parts *parts, struct start_attempt *attempt, enum strictness strictness);

/* For a queued job, which tries its demand as asked and then its relaxed one. Sets attempt->turned_down if the job
 * could have the second and holds out for the first, and attempt->strictness if it has stopped holding out. */
enum room room_find(const struct sched_parts *parts, struct start_attempt *attempt);
