#include "daemon/supervisor/job/time_limit.h"

#include "lib/base/dates.h"
#include "lib/model/job.h"

struct time_limit {
    const struct run *run;
    int64_t end_ms; /* by the run's clock; 0 for none */
    int64_t overtime_ms;
    bool is_suspended;
    bool is_warned;
};

struct time_limit *time_limit_new(const struct run *run)
{
    struct time_limit *limit = xcalloc(1, sizeof(*limit));
    limit->run = run;
    time_limit_update(limit, run->launch->control);
    return limit;
}

void time_limit_free(struct time_limit *limit)
{
    free(limit);
}

void time_limit_update(struct time_limit *limit, const Control *control)
{
    /* The end also moves when a job resumes, but that is no more time. */
    if (control->end_ms > limit->end_ms && !limit->is_suspended)
        limit->is_warned = false;
    /* So that sums cannot overflow. An end that is in the past stays there. */
    limit->end_ms = MAX(-1, MIN(control->end_ms, INT64_MAX / 2));
    limit->overtime_ms = (int64_t)control->overtime_s * 1000;
    limit->is_suspended = control->suspended;
}

void time_limit_note_warned(struct time_limit *limit)
{
    limit->is_warned = true;
}

/* On the steady clock, or NEVER. */
static int64_t reached_at_ms(const struct time_limit *limit)
{
    if (!limit->end_ms || limit->is_suspended)
        return NEVER;
    return limit->end_ms + limit->overtime_ms - limit->run->booted_ms;
}

static int64_t warning_at_ms(const struct time_limit *limit)
{
    const struct run *run = limit->run;
    if (reached_at_ms(limit) == NEVER || !run->spec->warn_signal || limit->is_warned)
        return NEVER;
    return job_warning_ms(run->job, run->spec, limit->end_ms) - run->booted_ms;
}

void time_limit_watch(const struct time_limit *limit, struct poller *poller)
{
    poller_wake_at(poller, reached_at_ms(limit));
    poller_wake_at(poller, warning_at_ms(limit));
}

enum time_limit_event time_limit_check(const struct time_limit *limit)
{
    int64_t now_ms = clock_steady_ms();
    if (now_ms >= reached_at_ms(limit))
        return TIME_LIMIT_REACHED;
    return now_ms >= warning_at_ms(limit) ? TIME_LIMIT_WARNING : TIME_LIMIT_NOTHING;
}
