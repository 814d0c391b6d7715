/* One scheduling pass. */
#include "sched/internal.h"

/* The first shape that was blocked in a partition. Its forecast is made only if a later job might get in its way. */
struct blocker {
    const struct shape *shape;
    const struct demand *demand;
    int64_t settles_at; /* for worse links; or 0 */
    const struct sched_job *job;
    struct forecast forecast; /* `free` is what others may still take for good */
};

struct pass {
    struct sched *sched;
    int64_t now;
    struct sched_starts *starts;
    VEC(struct blocker) blockers;
    VEC(struct shape *) skipped;
    struct pool *view;
    const struct sched_job *trying; /* what is set aside for it in one partition does not keep it from another */
};

static bool has_licenses(const struct sched *sched, const struct request *request)
{
    for (const struct license_want *want = request->licenses;
         want < request->licenses + MOST_LICENSE_KINDS && want->count; want++)
        if (sched->licenses_used[want->index] + want->count > sched->cluster->licenses.items[want->index].count)
            return false;
    return true;
}

/* One of a shape's two demands. */
struct aim {
    const struct demand *demand;
    struct trial *trial;
};

/* Whether it could run on the nodes in service, were they empty. */
static bool is_reachable(const struct sched *sched, struct aim aim)
{
    if (aim.trial->reachable_at != sched->node_changes) {
        aim.trial->reachable = place(aim.demand, sched->serving, sched->usable, NULL);
        aim.trial->lacks_gpus = !aim.trial->reachable && place(aim.demand, sched->whole, sched->usable, NULL);
        aim.trial->reachable_at = sched->node_changes;
    }
    return aim.trial->reachable;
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

/* A job that is holding out for links keeps its worse set, unless a better one will be free in time. */
static void foresee(const struct pass *pass, struct blocker *blocker)
{
    bool fits = forecast_make(pass->sched, blocker->demand, pass->now, &blocker->forecast);
    if (blocker->settles_at && (!fits || blocker->forecast.start > blocker->settles_at)) {
        forecast_done(&blocker->forecast);
        fits = forecast_make(pass->sched, &blocker->shape->eased, pass->now, &blocker->forecast);
        blocker->forecast.start = MAX(blocker->forecast.start, blocker->settles_at);
    }
    if (fits)
        take_from(blocker->forecast.free, &blocker->forecast.placement);
}

/* What a job that runs until `end` may take without delaying a blocker. */
static const struct pool *view_until(struct pass *pass, int64_t end)
{
    const struct sched *sched = pass->sched;
    size_t nodes = sched->cluster->nodes.count;
    const struct pool *view = sched->free;
    VEC_EACH (blocker, &pass->blockers) {
        if (blocker->job == pass->trying)
            continue;
        if (!blocker->forecast.free)
            foresee(pass, blocker);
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

static struct sched_job *first_job(const struct shape *shape)
{
    return CONTAINER_OF(heap_first(&shape->tickets), struct ticket, item)->job;
}

static void start_first(struct pass *pass, struct shape *shape, struct holding *holding)
{
    struct sched_job *job = first_job(shape);
    job->holds_out_since = 0;
    holding->job_id = (uint32_t)heap_first(&shape->tickets)->key;
    memcpy(holding->licenses, shape->demand.request.licenses, sizeof(holding->licenses));
    VEC_EACH (blocker, &pass->blockers)
        if (blocker->forecast.free && outlasts(holding->end, blocker))
            take_from(blocker->forecast.free, &holding->placement);
    sched_dequeue(pass->sched, job);
    sched_adopt(pass->sched, job, holding);
    VEC_PUSH(pass->starts, job);
}

enum outcome { FITS, NO_ROOM, ROOM_IS_PROMISED };

static enum outcome attempt(struct pass *pass, struct aim aim, bool behind, struct holding *holding)
{
    struct sched *sched = pass->sched;
    /* Until something is released, what did not fit still does not. */
    if (aim.trial->failed_at == sched->releases ||
        !place(aim.demand, sched->free, sched->usable, pass->blockers.count ? NULL : &holding->placement)) {
        aim.trial->failed_at = sched->releases;
        return NO_ROOM;
    }
    if (pass->blockers.count &&
        ((behind && !sched->cluster->settings.backfill) ||
         !place(aim.demand, view_until(pass, holding->end), sched->usable, &holding->placement)))
        return ROOM_IS_PROMISED;
    return FITS;
}

/* A second is added, since the time of the offer was rounded down. */
int64_t sched_holds_out_until(const struct sched_job *job, const struct shape *shape)
{
    uint32_t patience_s = shape->demand.request.links.patience_s;
    return job->holds_out_since && patience_s ? job->holds_out_since + patience_s + 1 : 0;
}

/* Whether the first job turns down the worse set that it could have now. Its patience runs from the first such offer,
 * so a long queue does not use it up. */
static bool holds_out(struct pass *pass, struct shape *shape)
{
    struct sched_job *job = first_job(shape);
    shape->offered_since = shape->offered_since ? shape->offered_since : pass->now;
    if (!job->holds_out_since)
        job->holds_out_since = MAX(shape->offered_since, job->eligible_since);
    int64_t until = sched_holds_out_until(job, shape);
    if (pass->now >= until)
        return false;
    pass->sched->wake_at = MIN(pass->sched->wake_at, until);
    return true;
}

static int64_t end_if_started(const struct pass *pass, const struct shape *shape)
{
    uint32_t limit = shape->demand.request.time_limit_min;
    return limit == UNLIMITED ? NEVER : pass->now + (int64_t)limit * 60;
}

/* Starts the shape's first job and returns None, or says why not. */
static Reason try_first(struct pass *pass, struct shape *shape)
{
    const struct request *request = &shape->demand.request;
    struct holding holding = {.shape = shape, .end = end_if_started(pass, shape)};
    struct aim aim = {&shape->demand, &shape->trial}, eased = {&shape->eased, &shape->eased_trial};
    bool behind = partition_is_blocked(pass, shape), turned_down = false;
    if (!has_licenses(pass->sched, request))
        return REASON__Licenses;

    pass->trying = first_job(shape);
    enum outcome outcome = attempt(pass, aim, behind, &holding);
    if (outcome != FITS && request->links.mode == LINKS_REQUIRE) {
        enum outcome with_worse = attempt(pass, eased, behind, &holding);
        turned_down = with_worse == FITS &&
                      (!request->links.patience_s || (is_reachable(pass->sched, aim) && holds_out(pass, shape)));
        shape->offered_since = with_worse == FITS ? shape->offered_since : 0;
        if (request->links.patience_s && !turned_down) {
            aim = eased;
            outcome = with_worse;
        }
    }
    if (outcome == FITS) {
        start_first(pass, shape, &holding);
        return REASON__None;
    }
    placement_done(&holding.placement);
    if (outcome == NO_ROOM && !is_reachable(pass->sched, aim)) {
        shape->lacks_gpus = aim.trial->lacks_gpus;
        return REASON__ReqNodeNotAvail;
    }
    if (outcome == NO_ROOM && !behind)
        VEC_PUSH(&pass->blockers,
                 (struct blocker){shape, aim.demand, turned_down ? sched_holds_out_until(pass->trying, shape) : 0,
                                  pass->trying});
    return turned_down ? REASON__GpuLinks : outcome == NO_ROOM && !behind ? REASON__Resources : REASON__Priority;
}

/* A job that is first in several partitions of a tier tries them in the order in which it lists them. */
static struct shape *next_shape(const struct tier *tier)
{
    const struct heap_item *turn = heap_first(&tier->shapes);
    const struct ticket *ticket = first_job(CONTAINER_OF(turn, struct shape, turn))->tickets;
    while (!ticket->shape->turn.place || ticket->shape->turn.key != turn->key ||
           ticket->shape->demand.partition->tier != tier->number)
        ticket++;
    return ticket->shape;
}

static void run(struct pass *pass)
{
    struct sched *sched = pass->sched;
    sched->wake_at = NEVER;
    VEC_EACH (tier, &sched->tiers) {
        while (tier->shapes.count) {
            struct shape *shape = next_shape(tier);
            shape->waiting_for = try_first(pass, shape);
            if (shape->waiting_for != REASON__None) {
                heap_remove(&tier->shapes, &shape->turn);
                VEC_PUSH(&pass->skipped, shape);
            }
        }
    }
    VEC_EACH (shape, &pass->skipped)
        sched_requeue_shape(sched, *shape);
    /* A job that was in line for one partition may have started in another; its place is then stale. */
    sched->has_news = false;
    VEC_EACH (blocker, &pass->blockers)
        sched->has_news |= blocker->job->holding != NULL;
}

static void pass_done(struct pass *pass)
{
    VEC_EACH (blocker, &pass->blockers)
        forecast_done(&blocker->forecast);
    VEC_FREE(&pass->blockers);
    VEC_FREE(&pass->skipped);
    free(pass->view);
}

void sched_run(struct sched *sched, int64_t now, struct sched_starts *starts)
{
    SCOPED(pass, pass);
    pass = (struct pass){.sched = sched, .now = now, .starts = starts};
    run(&pass);
}

struct pass *pass_keep(struct sched *sched, int64_t now)
{
    struct sched_starts starts = {0};
    struct pass *pass = xcalloc(1, sizeof(*pass));
    *pass = (struct pass){.sched = sched, .now = now, .starts = &starts};
    run(pass);
    pass->starts = NULL;
    pass->trying = NULL;
    VEC_FREE(&starts);
    return pass;
}

static bool comes_before(const struct shape *queued, const struct shape *shape, uint64_t key)
{
    uint32_t theirs = queued->demand.partition->tier, own = shape->demand.partition->tier;
    return queued->tickets.count && (theirs != own ? theirs > own : heap_first(&queued->tickets)->key < key);
}

/* The blockers are in order, so those that come after the job are at the end. */
bool pass_would_start(struct pass *pass, struct shape *shape, uint64_t key)
{
    const struct request *request = &shape->demand.request;
    struct holding holding = {.end = end_if_started(pass, shape)};
    struct aim aim = {&shape->demand, &shape->trial}, eased = {&shape->eased, &shape->eased_trial};
    size_t all = pass->blockers.count;
    if (shape->barred != REASON__None || comes_before(shape, shape, key) || !has_licenses(pass->sched, request))
        return false;
    while (pass->blockers.count && !comes_before(pass->blockers.items[pass->blockers.count - 1].shape, shape, key))
        pass->blockers.count--;
    bool settles = request->links.patience_s && !is_reachable(pass->sched, aim);
    bool fits = attempt(pass, settles ? eased : aim, partition_is_blocked(pass, shape), &holding) == FITS;
    pass->blockers.count = all;
    placement_done(&holding.placement);
    return fits;
}

void pass_free(struct pass *pass)
{
    if (pass)
        pass_done(pass);
    free(pass);
}
