/* When to send SIGKILL: first at a time that is set, and then again until it has worked. Times are on the steady clock.
 *
 * A process that waits in the kernel, for a hung file system or driver, outlasts SIGKILL. After UnkillableStepTimeout
 * it counts as unkillable, and the signal is sent only now and then. */
#pragma once

#include "lib/base/util.h"

struct kill_timer {
    int64_t first_ms, next_ms;
    bool has_timed_out;
};

#define KILL_TIMER_OFF ((struct kill_timer){.first_ms = NEVER, .next_ms = NEVER})

/* The earliest time counts. */
void kill_timer_start(struct kill_timer *timer, int64_t at_ms);
/* Whether SIGKILL should be sent now. If so, it sets the next time. */
bool kill_timer_fire(struct kill_timer *timer, int64_t now_ms);
/* For a timer that has fired and found processes. True the one time that they come to count as unkillable. */
bool kill_timer_time_out(struct kill_timer *timer, int64_t now_ms, uint32_t timeout_s);
