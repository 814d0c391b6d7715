/* One scheduling pass. */
#include "sched/internal.h"

/* The first shape that was blocked in a partition. Its forecast is made only if a later job might get in its way. */
struct blocker {
    const struct shape *shape;
    struct forecast forecast; /* `free` is what others may still take for good */
};

struct pass {
    struct sched *sched;
    int64_t now;
    struct sched_starts *starts;
    VEC(struct blocker) blockers;
    VEC(struct shape *) skipped;
    struct pool *view;
};

static bool has_licenses(const struct sched *sched, const struct request *request)
{
    for (const struct license_want *want = request->licenses;
         want < request->licenses + MOST_LICENSE_KINDS && want->count; want++)
        if (sched->licenses_used[want->index] + want->count > sched->cluster->licenses.items[want->index].count)
            return false;
    return true;
}

/* Whether it could run on the nodes in service, were they empty. */
static bool is_reachable(const struct sched *sched, struct shape *shape)
{
    if (shape->reachable_at != sched->node_changes) {
        shape->reachable = place(&shape->demand, sched->whole, sched->usable, NULL);
        shape->reachable_at = sched->node_changes;
    }
    return shape->reachable;
}

static bool partition_is_blocked(const struct pass *pass, const struct shape *shape)
{
    VEC_EACH (blocker, &pass->blockers)
        if (blocker->shape->demand.partition == shape->demand.partition)
            return true;
    return false;
}

static void take_from(struct pool *free, const struct placement *placement)
{
    VEC_EACH (part, placement)
        pool_remove(&free[part->node], &part->pool);
}

static bool outlasts(int64_t end, const struct blocker *blocker)
{
    return end == NEVER || end > blocker->forecast.start;
}

/* What a job that runs until `end` may take without delaying a blocker. */
static const struct pool *view_until(struct pass *pass, int64_t end)
{
    const struct sched *sched = pass->sched;
    size_t nodes = sched->cluster->nodes.count;
    const struct pool *view = sched->free;
    VEC_EACH (blocker, &pass->blockers) {
        if (!blocker->forecast.free && forecast_make(sched, blocker->shape, pass->now, &blocker->forecast))
            take_from(blocker->forecast.free, &blocker->forecast.placement);
        if (!outlasts(end, blocker))
            continue;
        if (view == sched->free) {
            pass->view = xrealloc(pass->view, nodes * sizeof(*view));
            view = memcpy(pass->view, sched->free, nodes * sizeof(*view));
        }
        for (size_t i = 0; i < nodes; i++)
            pool_intersect(&pass->view[i], &blocker->forecast.free[i]);
    }
    return view;
}

static void start_first(struct pass *pass, struct shape *shape, struct holding *holding)
{
    struct sched_job *job = CONTAINER_OF(heap_first(&shape->tickets), struct ticket, item)->job;
    memcpy(holding->licenses, shape->demand.request.licenses, sizeof(holding->licenses));
    VEC_EACH (blocker, &pass->blockers)
        if (blocker->forecast.free && outlasts(holding->end, blocker))
            take_from(blocker->forecast.free, &holding->placement);
    sched_dequeue(pass->sched, job);
    sched_adopt(pass->sched, job, holding);
    VEC_PUSH(pass->starts, job);
}

/* Starts the shape's first job and returns None, or says why not. */
static Reason try_first(struct pass *pass, struct shape *shape)
{
    struct sched *sched = pass->sched;
    uint32_t limit = shape->demand.request.time_limit_min;
    struct holding holding = {.shape = shape, .end = limit == UNLIMITED ? NEVER : pass->now + (int64_t)limit * 60};
    bool behind = partition_is_blocked(pass, shape);
    if (!has_licenses(sched, &shape->demand.request))
        return REASON__Licenses;

    /* Until something is released, what did not fit still does not. */
    if (shape->failed_at == sched->releases ||
        !place(&shape->demand, sched->free, sched->usable, pass->blockers.count ? NULL : &holding.placement)) {
        shape->failed_at = sched->releases;
        if (!is_reachable(sched, shape))
            return REASON__ReqNodeNotAvail;
        if (!behind)
            VEC_PUSH(&pass->blockers, (struct blocker){.shape = shape});
        return behind ? REASON__Priority : REASON__Resources;
    }
    if (pass->blockers.count &&
        ((behind && !sched->cluster->settings.backfill) ||
         !place(&shape->demand, view_until(pass, holding.end), sched->usable, &holding.placement)))
        return REASON__Priority;
    start_first(pass, shape, &holding);
    return REASON__None;
}

void sched_run(struct sched *sched, int64_t now, struct sched_starts *starts)
{
    struct pass pass = {.sched = sched, .now = now, .starts = starts};
    VEC_EACH (tier, &sched->tiers) {
        for (struct heap_item *turn; (turn = heap_first(&tier->shapes));) {
            struct shape *shape = CONTAINER_OF(turn, struct shape, turn);
            shape->waiting_for = try_first(&pass, shape);
            if (shape->waiting_for != REASON__None) {
                heap_remove(&tier->shapes, turn);
                VEC_PUSH(&pass.skipped, shape);
            }
        }
    }
    /* A job that was in line for one partition may have started in another; its place is then stale. */
    bool stale = false;
    VEC_EACH (blocker, &pass.blockers) {
        stale |= !blocker->shape->tickets.count;
        forecast_done(&blocker->forecast);
    }
    VEC_EACH (shape, &pass.skipped)
        sched_requeue_shape(sched, *shape);
    VEC_FREE(&pass.blockers);
    VEC_FREE(&pass.skipped);
    free(pass.view);
    sched->has_news = stale;
}
