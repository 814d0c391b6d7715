#include "daemon/supervisor/procs/kill_timer.h"

void kill_timer_start(struct kill_timer *timer, int64_t at_ms)
{
    if (at_ms >= timer->first_ms)
        return;
    timer->first_ms = at_ms;
    timer->next_ms = at_ms;
}

/* A process may have forked as it was killed, so the first repeats come soon. */
bool kill_timer_fire(struct kill_timer *timer, int64_t now_ms)
{
    enum { SHORTEST_MS = 100, LONGEST_MS = 1000, AFTER_TIMEOUT_MS = 5000 };
    if (now_ms < timer->next_ms)
        return false;
    int64_t pause_ms = MAX(SHORTEST_MS, MIN((now_ms - timer->first_ms) / 4, LONGEST_MS));
    timer->next_ms = now_ms + (timer->has_timed_out ? AFTER_TIMEOUT_MS : pause_ms);
    return true;
}

bool kill_timer_time_out(struct kill_timer *timer, int64_t now_ms, uint32_t timeout_s)
{
    if (timer->has_timed_out || now_ms - timer->first_ms < (int64_t)timeout_s * 1000)
        return false;
    timer->has_timed_out = true;
    return true;
}
