/* When a job's time is up, and when it is due the warning that it asked for with --signal.
 *
 * The controller gives the end in each Control. A job is warned once, and again if it is given more time. A suspended
 * job has no limit. */
#pragma once

#include "daemon/supervisor/core/run.h"
#include "lib/base/poller.h"

enum time_limit_event { TIME_LIMIT_NOTHING, TIME_LIMIT_WARNING, TIME_LIMIT_REACHED };

struct time_limit;

/* It begins with the Control of the run's launch. */
struct time_limit *time_limit_new(const struct run *run);
void time_limit_free(struct time_limit *limit);

void time_limit_update(struct time_limit *limit, const Control *control);
/* Call whenever the job is warned, for whatever cause. */
void time_limit_note_warned(struct time_limit *limit);

void time_limit_watch(const struct time_limit *limit, struct poller *poller);
enum time_limit_event time_limit_check(const struct time_limit *limit);
