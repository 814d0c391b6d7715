/* What is free throughout a span of time, given all that is held, booked and reserved. */
#include "lib/policy/assoc_policy.h"
#include "lib/sched/internal.h"

void alloc_begin(struct alloc *alloc, const struct shape *shape, struct sched_job *job, int64_t start, size_t rank)
{
    const struct request *request = &shape->demand.request;
    alloc->shape = shape;
    alloc->assoc_policy = shape->assoc_policy;
    alloc->reservation = shape->reservation;
    alloc->start = start;
    alloc->end =
        request->time_limit_min == UNLIMITED ? NEVER : start + (int64_t)request->time_limit_min * 60 - request->spare_s;
    alloc->kind = ALLOC_BOOKED;
    alloc->job = job;
    alloc->rank = rank;
    if (request->licenses[0].count)
        memcpy(alloc->licenses, request->licenses, sizeof(alloc->licenses));
}

struct alloc alloc_for(const struct shape *shape, struct sched_job *job, int64_t start, size_t rank)
{
    struct alloc alloc = {0};
    alloc_begin(&alloc, shape, job, start, rank);
    return alloc;
}

bool alloc_stays(const struct alloc *alloc, int64_t now)
{
    return !alloc->is_preempted && alloc->end > now && alloc->assoc_policy &&
           alloc->assoc_policy->preempt_mode == PREEMPT_SUSPEND;
}

struct pool alloc_yield(const struct alloc *alloc, const struct part *part, int64_t now)
{
    struct pool all = alloc_withheld(alloc, part), cpus = {0};
    memcpy(cpus.cpus, all.cpus, sizeof(cpus.cpus));
    return alloc_stays(alloc, now) ? cpus : all;
}

static inline bool gives_way_to(const struct window *window, const struct alloc *other)
{
    const struct alloc *own = window->own;
    if (other->kind == ALLOC_RESERVED)
        return !own->reservation || (other->reservation != own->reservation &&
                                     (reserve_lets_roam(own->reservation) ||
                                      (other->reservation->maintenance && !own->reservation->maintenance)));
    return other->job != own->job &&
           (other->kind == ALLOC_PROMISED || (other->rank < own->rank && other->planned_in == window->sched->passes)) &&
           !(own->assoc_policy && own->assoc_policy->preempts_any &&
             assoc_policy_preempts(own->assoc_policy, other->assoc_policy));
}

static inline bool heeds(const struct window *window, const struct alloc *other, int64_t time)
{
    if (other->kind == ALLOC_HELD)
        return (window->at_once && time == window->own->start) || alloc_end(other, window->now) > time;
    return other->start <= time && time < other->end && gives_way_to(window, other);
}

bool window_heeds(const struct window *window, const struct alloc *other, int64_t time)
{
    return heeds(window, other, time);
}

bool window_gives_way(const struct window *window, const struct alloc *other)
{
    return gives_way_to(window, other);
}

bool window_meets(const struct window *window, const struct alloc *other)
{
    return other->start > window->own->start && other->start < window->own->end && gives_way_to(window, other);
}

uint32_t window_count_gpus(const struct window *window, uint32_t node)
{
    const struct sched *sched = window->sched;
    const struct alloc *own = window->own;
    uint64_t gpus = window->at_once ? sched->free[node].gpus : sched->serving[node].gpus;
    for (size_t i = 0; !window->at_once && i < sched->held.nodes[node].count; i++) {
        const struct tenant *tenant = &sched->held.nodes[node].items[i];
        gpus &= ~(tenant->gpus & -(uint64_t)(tenant->end > own->start));
    }
    VEC_EACH (tenant, &sched->booked.nodes[node])
        if (((gpus & tenant->gpus) != 0) & (tenant->start < own->end) & (own->start < tenant->end) &&
            gives_way_to(window, tenant->alloc))
            gpus &= ~tenant->gpus;
    return count_bits(gpus);
}

/* Whether some one job leaves too few. */
static bool lacks_cpus(const struct window *window, uint32_t node, struct need need)
{
    const struct sched *sched = window->sched;
    const struct alloc *own = window->own;
    uint32_t all = sched->stock.nodes[node].all_cpus, spare = need.all_cpus ? 0 : all - MIN(all, need.cpus);
    VEC_EACH (tenant, &sched->held.nodes[node])
        if (tenant->cpus > spare && tenant->end > own->start && !tenant->alloc->lends_cpus)
            return true;
    VEC_EACH (tenant, &sched->booked.nodes[node])
        if (tenant->cpus > spare && tenant->start < own->end && own->start < tenant->end &&
            gives_way_to(window, tenant->alloc))
            return true;
    return false;
}

bool window_might_serve(const struct window *window, uint32_t node, struct need need)
{
    return window->sched->is_naive ||
           (need.gpus ? window_count_gpus(window, node) >= need.gpus : !lacks_cpus(window, node, need));
}

static void remove_held(const struct window *window, const struct node *node, const struct tenant *tenant,
                        struct pool *pool)
{
    if (!tenant->alloc->marked && !tenant->alloc->lends_cpus) {
        pool_remove_on(node, pool, &tenant->part->pool);
        return;
    }
    struct pool kept = alloc_withheld(tenant->alloc, tenant->part);
    if (tenant->alloc->marked) {
        struct pool given = alloc_yield(tenant->alloc, tenant->part, window->now);
        pool_remove(&kept, &given);
    }
    pool_remove_on(node, pool, &kept);
}

static void fill_pool_at(const struct window *window, uint32_t index, int64_t time, struct pool *pool)
{
    const struct node *node = &window->sched->cluster->nodes.items[index];
    *pool = window->sched->serving[index];
    VEC_EACH (tenant, &window->sched->held.nodes[index])
        if (heeds(window, tenant->alloc, time))
            remove_held(window, node, tenant, pool);
    VEC_EACH (tenant, &window->sched->booked.nodes[index])
        if (heeds(window, tenant->alloc, time))
            pool_remove_on(node, pool, &tenant->part->pool);
}

/* A reservation of cores leaves the node's memory and other resources to whoever comes first. */
static void keep_inside(const struct window *window, uint32_t node, struct pool *pool)
{
    const struct sched_reservation *reserve = window->own->reservation;
    VEC_EACH (tenant, &window->sched->booked.nodes[node])
        if (reserve && !reserve->flexible && tenant->alloc == &reserve->alloc)
            pool_keep_to(pool, &tenant->part->pool);
}

void window_fill_pool(const struct window *window, uint32_t index, struct pool *pool)
{
    const struct node *node = &window->sched->cluster->nodes.items[index];
    fill_pool_at(window, index, window->own->start, pool);
    pool_recount_on(node, pool);
    VEC_EACH (tenant, &window->sched->booked.nodes[index]) {
        struct pool later;
        if (!pool->cpu_count || !window_meets(window, tenant->alloc))
            continue;
        fill_pool_at(window, index, tenant->alloc->start, &later);
        pool_intersect_on(node, pool, &later);
        pool_recount_on(node, pool);
    }
    keep_inside(window, index, pool);
}

struct room window_room(const struct window *window, const struct demand *demand)
{
    struct sched *sched = window->sched;
    struct numbers *nodes = stock_list_free(sched, demand);
    struct need need = need_of(&demand->request);
    size_t kept = 0;
    if (!sched->booked.all.count)
        return (struct room){sched->free, NULL, nodes};
    VEC_EACH (node, nodes)
        if (!sched->booked.nodes[*node].count || window_might_serve(window, *node, need))
            nodes->items[kept++] = *node;
    nodes->count = kept < demand->request.min_nodes ? 0 : kept;
    VEC_EACH (node, nodes) {
        if (sched->booked.nodes[*node].count)
            window_fill_pool(window, *node, &sched->view[*node]);
        else
            sched->view[*node] = sched->free[*node];
    }
    return (struct room){sched->view, NULL, nodes};
}

bool window_has_room(const struct window *window)
{
    VEC_EACH (part, &window->own->placement) {
        struct pool pool;
        window_fill_pool(window, part->node, &pool);
        if (!window->sched->usable[part->node] ||
            !pool_covers(&pool, &part->pool, &window->sched->cluster->nodes.items[part->node]))
            return false;
    }
    return window->own->placement.count;
}

const struct sched_reservation *window_find_reserve(const struct window *window, const struct demand *demand,
                                                    const struct pool *pools)
{
    const struct sched *sched = window->sched;
    if (!sched->reserves.count || !place(demand, pools, sched->usable, NULL))
        return NULL;
    memcpy(sched->view, pools, sched->cluster->nodes.count * sizeof(struct pool));
    VEC_EACH (reserve, &sched->reserves) {
        const struct alloc *alloc = &(*reserve)->alloc;
        if (!window_heeds(window, alloc, window->now) && !window_meets(window, alloc))
            continue;
        VEC_EACH (part, &alloc->placement)
            pool_remove(&sched->view[part->node], &part->pool);
        if (!place(demand, sched->view, sched->usable, NULL))
            return *reserve;
    }
    return NULL;
}
