/* What a supervisor and berth-pmix agree on. */
#pragma once

#include "lib/base/arena.h"
#include "lib/model/job.pb-c.h"

#define PMIX_SERVER_NAME "berth"

/* The port that tasks were told of, and the line to the supervisor. */
enum { PMIX_LISTENER_FD = 3, PMIX_LINE_FD = 4 };

static inline const char *pmix_name_of(struct arena *arena, const Step *step)
{
    return arena_printf(arena, "berth.%u.%u.%u", step->job_id, step->attempt, step->id);
}
