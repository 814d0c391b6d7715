#include "daemon/controller/core/statistics.h"

#include "lib/sched/sched.h"

struct statistics {
    Statistics *counts;
};

static Statistics *new_counts(int64_t now)
{
    Statistics *counts = record_new(&statistics__descriptor);
    counts->since = now;
    counts->n_waits = WAIT_BOUNDS;
    counts->waits = xcalloc(WAIT_BOUNDS, sizeof(uint64_t));
    counts->longest_hold = record_new(&hold__descriptor);
    counts->longest_hold_on_cpu = record_new(&hold__descriptor);
    return counts;
}

struct statistics *statistics_new(int64_t now)
{
    struct statistics *statistics = xcalloc(1, sizeof(*statistics));
    statistics->counts = new_counts(now);
    return statistics;
}

void statistics_free(struct statistics *statistics)
{
    record_free(statistics->counts);
    free(statistics);
}

void statistics_reset(struct controller *controller)
{
    record_free(controller->statistics->counts);
    controller->statistics->counts = new_counts(now_s(controller));
}

const Statistics *statistics_so_far(const struct controller *controller)
{
    return controller->statistics->counts;
}

static void count(Calls ***list, size_t *size, uint32_t id, int64_t took_us)
{
    size_t at = 0;
    while (at < *size && (*list)[at]->id != id)
        at++;
    if (at == *size) {
        *list = xrealloc(*list, ++*size * sizeof(Calls *));
        (*list)[at] = record_new(&calls__descriptor);
        (*list)[at]->id = id;
    }
    (*list)[at]->count++;
    (*list)[at]->total_us += (uint64_t)took_us;
}

void statistics_count_call(struct controller *controller, Message__BodyCase kind, uid_t uid, int64_t took_us)
{
    Statistics *statistics = controller->statistics->counts;
    count(&statistics->by_kind, &statistics->n_by_kind, kind, took_us);
    count(&statistics->by_user, &statistics->n_by_user, uid, took_us);
}

void statistics_count_submitted(struct controller *controller, size_t jobs)
{
    controller->statistics->counts->submitted += jobs;
}

void statistics_count_start(struct controller *controller, const Job *record)
{
    Statistics *statistics = controller->statistics->counts;
    int64_t waited_s = MAX(0, record->start_time - MAX(record->eligible_time, record->submit_time));
    size_t bound = 0;
    statistics->started++;
    statistics->backfilled += record->backfilled;
    statistics->waited_s += (uint64_t)waited_s;
    while (bound < WAIT_BOUNDS && waited_s > wait_bounds_s[bound])
        bound++;
    if (bound < WAIT_BOUNDS)
        statistics->waits[bound]++;
}

void statistics_count_end(struct controller *controller, const Job *record)
{
    Statistics *statistics = controller->statistics->counts;
    if (record->state == JOB_STATE__CANCELLED)
        statistics->cancelled++;
    if (!record->start_time)
        return;
    if (record->state == JOB_STATE__COMPLETED || record->state == JOB_STATE__FAILED)
        statistics->completed++;
    if (record->state == JOB_STATE__NODE_FAIL)
        statistics->failed++; /* as in Slurm, where a job that exits with an error has completed */
    if (record->state == JOB_STATE__PREEMPTED)
        statistics->preempted++;
}

void statistics_count_pass(struct controller *controller, int64_t took_us)
{
    Statistics *statistics = controller->statistics->counts;
    statistics->passes++;
    statistics->all_planned += sched_count_bookings(controller->sched);
    statistics->last_pass_time = now_s(controller);
    statistics->last_pass_us = (uint64_t)took_us;
    statistics->all_passes_us += (uint64_t)took_us;
    statistics->longest_pass_us = MAX(statistics->longest_pass_us, (uint64_t)took_us);
}

bool statistics_would_count_hold(const struct controller *controller, int64_t held_us)
{
    return held_us > (int64_t)controller->statistics->counts->longest_hold_on_cpu->us;
}

static void keep_longer(Hold *longest, const char *cause, int64_t us)
{
    if (us <= (int64_t)longest->us)
        return;
    longest->us = (uint64_t)us;
    record_set_text(&longest->cause, cause);
}

void statistics_count_hold(struct controller *controller, const char *cause, int64_t held_us, int64_t on_cpu_us)
{
    keep_longer(controller->statistics->counts->longest_hold, cause, held_us);
    keep_longer(controller->statistics->counts->longest_hold_on_cpu, cause, on_cpu_us);
}
