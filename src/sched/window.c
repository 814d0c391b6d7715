/* What is free throughout a span of time, given all that is held, booked and reserved. */
#include "sched/internal.h"

struct holding holding_for(const struct shape *shape, struct sched_job *job, int64_t start, size_t rank)
{
    uint32_t limit = shape->demand.request.time_limit_min;
    struct holding holding = {.shape = shape,
                              .standing = shape->standing,
                              .reserve = shape->reserve,
                              .start = start,
                              .end = limit == UNLIMITED ? NEVER : start + (int64_t)limit * 60,
                              .tenure = TENURE_BOOKED,
                              .job = job,
                              .rank = rank};
    memcpy(holding.licenses, shape->demand.request.licenses, sizeof(holding.licenses));
    return holding;
}

void holding_move(struct holding *holding, int64_t start)
{
    if (holding->end != NEVER)
        holding->end += start - holding->start;
    holding->start = start;
}

int64_t holding_end(const struct holding *holding, int64_t now)
{
    return holding->end == NEVER && holding->tenure == TENURE_HELD ? FAR + holding->job_id : MAX(holding->end, now);
}

bool holding_stays(const struct holding *holding, int64_t now)
{
    return !holding->doomed && holding->end > now && holding->standing &&
           holding->standing->preempt_mode == PREEMPT_SUSPEND;
}

struct pool holding_yield(const struct holding *holding, const struct part *part, int64_t now)
{
    struct pool all = holding_withheld(holding, part), cpus = {0};
    memcpy(cpus.cpus, all.cpus, sizeof(cpus.cpus));
    return holding_stays(holding, now) ? cpus : all;
}

/* Its jobs are not kept to nodes of its own. Two that are may have been made to overlap. */
static bool may_roam(const struct reserve *reserve)
{
    return reserve->flexible || !reserve->holding.placement.count;
}

static bool gives_way_to(const struct holding *own, const struct holding *other)
{
    if (other->tenure == TENURE_RESERVED)
        return !own->reserve ||
               (other->reserve != own->reserve &&
                (may_roam(own->reserve) || (other->reserve->maintenance && !own->reserve->maintenance)));
    return other->job != own->job && (other->tenure == TENURE_CLAIMED || other->rank < own->rank) &&
           !standing_preempts(own->standing, other->standing);
}

bool window_heeds(const struct window *window, const struct holding *other, int64_t time)
{
    if (other->tenure == TENURE_HELD)
        return (window->at_once && time == window->own->start) || holding_end(other, window->now) > time;
    return other->start <= time && time < other->end && gives_way_to(window->own, other);
}

bool window_meets(const struct window *window, const struct holding *other)
{
    return other->start > window->own->start && other->start < window->own->end && gives_way_to(window->own, other);
}

static struct pool pool_at(const struct window *window, uint32_t node, int64_t time)
{
    struct pool pool = window->sched->serving[node];
    VEC_EACH (tenant, &window->sched->held.nodes[node]) {
        if (!window_heeds(window, tenant->holding, time))
            continue;
        struct pool kept = holding_withheld(tenant->holding, tenant->part);
        if (tenant->holding->marked) {
            struct pool given = holding_yield(tenant->holding, tenant->part, window->now);
            pool_remove(&kept, &given);
        }
        pool_remove(&pool, &kept);
    }
    VEC_EACH (tenant, &window->sched->booked.nodes[node])
        if (window_heeds(window, tenant->holding, time))
            pool_remove(&pool, &tenant->part->pool);
    return pool;
}

/* A reservation of cores leaves the node's memory and other resources to whoever comes first. */
static void keep_inside(const struct window *window, uint32_t node, struct pool *pool)
{
    const struct reserve *reserve = window->own->reserve;
    VEC_EACH (tenant, &window->sched->booked.nodes[node])
        if (reserve && !reserve->flexible && tenant->holding == &reserve->holding)
            pool_keep_to(pool, &tenant->part->pool);
}

struct pool window_pool(const struct window *window, uint32_t node)
{
    struct pool pool = pool_at(window, node, window->own->start);
    VEC_EACH (tenant, &window->sched->booked.nodes[node]) {
        if (!pool.cpu_count || !window_meets(window, tenant->holding))
            continue;
        struct pool later = pool_at(window, node, tenant->holding->start);
        pool_intersect(&pool, &later);
    }
    keep_inside(window, node, &pool);
    return pool;
}

const struct pool *window_view(const struct window *window)
{
    const struct sched *sched = window->sched;
    if (!sched->booked.all.count)
        return sched->free;
    for (uint32_t node = 0; node < sched->cluster->nodes.count; node++)
        sched->view[node] = sched->booked.nodes[node].count && sched->free[node].cpu_count ? window_pool(window, node)
                                                                                           : sched->free[node];
    return sched->view;
}

bool window_has_room(const struct window *window)
{
    VEC_EACH (part, &window->own->placement) {
        struct pool pool = window_pool(window, part->node);
        if (!window->sched->usable[part->node] ||
            !pool_covers(&pool, &part->pool, &window->sched->cluster->nodes.items[part->node]))
            return false;
    }
    return window->own->placement.count;
}

const struct reserve *window_find_reserve(const struct window *window, const struct demand *demand,
                                          const struct pool *pools)
{
    const struct sched *sched = window->sched;
    if (!sched->reserves.count || !place(demand, pools, sched->usable, NULL))
        return NULL;
    memcpy(sched->view, pools, sched->cluster->nodes.count * sizeof(struct pool));
    VEC_EACH (reserve, &sched->reserves) {
        const struct holding *holding = &(*reserve)->holding;
        if (!window_heeds(window, holding, window->now) && !window_meets(window, holding))
            continue;
        VEC_EACH (part, &holding->placement)
            pool_remove(&sched->view[part->node], &part->pool);
        if (!place(demand, sched->view, sched->usable, NULL))
            return *reserve;
    }
    return NULL;
}
