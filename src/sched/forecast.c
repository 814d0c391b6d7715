/* When a blocked shape will fit, if running jobs use all their time. */
#include "sched/internal.h"

void forecast_done(struct forecast *forecast)
{
    free(forecast->free);
    forecast->free = NULL;
    placement_done(&forecast->placement);
}

static int by_end(const void *a, const void *b)
{
    const struct holding *x = *(const struct holding *const *)a, *y = *(const struct holding *const *)b;
    return x->end != y->end ? COMPARE(x->end, y->end) : COMPARE(x->job_id, y->job_id);
}

/* What is free once the first `ended` of the holdings have gone. */
static void free_after(const struct sched *sched, struct holding *const *by_end_time, size_t ended, struct pool *free)
{
    memcpy(free, sched->serving, sched->cluster->nodes.count * sizeof(*free));
    for (size_t i = ended; i < sched->running.count; i++)
        VEC_EACH (part, &by_end_time[i]->placement)
            pool_remove(&free[part->node], &part->pool);
}

bool forecast_make(const struct sched *sched, const struct demand *demand, int64_t now, struct forecast *forecast)
{
    size_t count = sched->running.count, low = 0, high = count;
    struct holding **order = xcalloc(count, sizeof(struct holding *));
    for (size_t i = 0; i < count; i++)
        order[i] = sched->running.items[i];
    sort(order, count, sizeof(struct holding *), by_end);

    struct demand modest = *demand;
    modest.request.most_nodes = false;
    forecast->free = xcalloc(sched->cluster->nodes.count, sizeof(struct pool));
    while (low < high) {
        size_t middle = (low + high) / 2;
        free_after(sched, order, middle, forecast->free);
        if (place(&modest, forecast->free, sched->usable, NULL))
            high = middle;
        else
            low = middle + 1;
    }
    free_after(sched, order, low, forecast->free);
    forecast->start = low ? MAX(now, order[low - 1]->end) : now;
    free(order);
    return place(&modest, forecast->free, sched->usable, &forecast->placement);
}

bool sched_foresee(const struct sched *sched, const struct shape *shape, int64_t now, int64_t *start,
                   struct placement *placement)
{
    SCOPED(forecast, forecast);
    if (!forecast_make(sched, shape->demand.request.links.patience_s ? &shape->eased : &shape->demand, now, &forecast))
        return false;
    *start = forecast.start;
    *placement = forecast.placement;
    forecast.placement = (struct placement){0};
    return true;
}
