/* The earliest time at which a job fits, if running jobs use all their time. */
#include "lib/sched/internal.h"

/* A window that slides forward. A node's view is brought up to date when something ends there. A booking that slides
 * into the window is noticed only when the node is chosen, so a view never shows too little. */
struct sweep {
    struct window window;
    struct demand demand;
    struct need need;
    struct numbers offers;                 /* the nodes that offer anything, ascending */
    uint64_t cpus, gpus;                   /* on those */
    const struct ending *next[2], *end[2]; /* of what is held, and what is booked */
    bool gained, met_limit;
};

static void sweep_done(struct sweep *sweep)
{
    numbers_done(&sweep->offers);
}

static bool node_offers(const struct window *window, const struct demand *demand, struct need need, uint32_t node,
                        struct pool *pool)
{
    const struct sched *sched = window->sched;
    if (!window_might_serve(window, node, need))
        return false;
    window_fill_pool(window, node, pool);
    struct fit fit = {sched->cluster, &demand->request, &sched->cluster->nodes.items[node], pool};
    return pool->cpu_count && pool->cpu_count >= need.cpus &&
           fit_check(&fit, least_portion(&demand->request)) == SHORT_OF_NOTHING;
}

static void refresh(struct sweep *sweep, uint32_t node)
{
    struct numbers *offers = &sweep->offers;
    struct pool *view = &sweep->window.sched->view[node];
    size_t at = numbers_count_below(offers, node);
    bool offered = at < offers->count && offers->items[at] == node;
    sweep->cpus -= offered ? view->cpu_count : 0;
    sweep->gpus -= offered ? count_bits(view->gpus) : 0;
    if (!node_offers(&sweep->window, &sweep->demand, sweep->need, node, view)) {
        if (offered)
            memmove(&offers->items[at], &offers->items[at + 1], (--offers->count - at) * sizeof(node));
        return;
    }
    sweep->cpus += view->cpu_count;
    sweep->gpus += count_bits(view->gpus);
    sweep->gained = true;
    if (offered)
        return;
    VEC_PUSH(offers, node);
    memmove(&offers->items[at + 1], &offers->items[at], (offers->count - 1 - at) * sizeof(node));
    offers->items[at] = node;
}

/* Counts that can only be too high save looking at most nodes. */
static void take_ending(struct sweep *sweep, const struct ending *ending, bool was_held)
{
    struct sched *sched = sweep->window.sched;
    struct spare *spare = &sched->stock.nodes[ending->node];
    if (spare->swept_in != sched->sweeps) {
        spare->swept_in = sched->sweeps;
        spare->later_gpus = spare->gpus;
        spare->later_cpus = spare->cpus;
    }
    spare->later_gpus += was_held || spare->counted_in == sched->sweeps ? ending->gpus : 0;
    spare->later_cpus += was_held ? ending->cpus : 0;
    if (!need_is_met(sweep->need, spare, spare->later_gpus, spare->later_cpus) ||
        !bits_has(sweep->demand.members, ending->node) || !sched->usable[ending->node] ||
        (!was_held && !window_gives_way(&sweep->window, ending->alloc)))
        return;
    if (sweep->need.gpus) {
        spare->later_gpus = window_count_gpus(&sweep->window, ending->node);
        spare->counted_in = sched->sweeps;
    }
    if (spare->later_gpus >= sweep->need.gpus || numbers_has(&sweep->offers, ending->node))
        refresh(sweep, ending->node);
}

static bool could_be_enough(const struct sweep *sweep)
{
    const struct request *request = &sweep->demand.request;
    uint64_t cpus = request->overcommit ? 0 : (uint64_t)request->tasks * request->cpus_per_task;
    return sweep->gained && sweep->offers.count >= request->min_nodes && sweep->cpus >= cpus &&
           sweep->gpus >= request->job_gpus.count + request->group_gpus.count * (request->tasks / request->task_group);
}

static bool refresh_chosen(struct sweep *sweep)
{
    bool was_stale = false;
    VEC_EACH (part, &sweep->window.own->placement) {
        struct pool shown = sweep->window.sched->view[part->node];
        size_t offers = sweep->offers.count;
        refresh(sweep, part->node);
        was_stale |= offers != sweep->offers.count || !pool_equals(&shown, &sweep->window.sched->view[part->node]);
    }
    return was_stale;
}

static bool try_here(struct sweep *sweep)
{
    struct breach breach = {0};
    while (could_be_enough(sweep) &&
           limit_counters_place(&sweep->window, &sweep->demand,
                                (struct room){sweep->window.sched->view, NULL, &sweep->offers}, &breach)) {
        sweep->met_limit |= breach.found;
        if (window_has_room(&sweep->window))
            return true;
        if (!refresh_chosen(sweep))
            break;
    }
    sweep->met_limit |= sweep->gained = breach.found; /* any job's end might lift that */
    placement_done(&sweep->window.own->placement);
    /* Each has been tried by itself, and will do no better until something ends there. */
    if (!breach.found && request_takes_one_node(&sweep->demand.request) && !sweep->window.sched->is_naive)
        sweep->offers.count = sweep->cpus = sweep->gpus = 0;
    return false;
}

/* NEVER if nothing more ends. */
static int64_t take_endings(struct sweep *sweep)
{
    int64_t next = NEVER;
    for (size_t i = 0; i < 2; i++) {
        for (; sweep->next[i] != sweep->end[i] && sweep->next[i]->time <= sweep->window.own->start; sweep->next[i]++)
            take_ending(sweep, sweep->next[i], i == 0);
        next = sweep->next[i] != sweep->end[i] ? MIN(next, sweep->next[i]->time) : next;
    }
    return next;
}

bool timeline_find(const struct window *window, const struct demand *demand, int64_t before, bool *met_limit)
{
    SCOPED(sweep, sweep);
    struct sched *sched = window->sched;
    const struct ledger *ledgers[] = {&sched->held, &sched->booked};
    bool found = false;
    if (window->own->start >= before)
        return false;
    sweep = (struct sweep){*window, *demand, sched->is_naive ? (struct need){0} : need_of(&demand->request)};
    sweep.demand.request.wants_many_nodes = false;
    sched->sweeps++;
    for (size_t i = 0; i < COUNT(ledgers); i++) {
        sweep.next[i] = ledgers[i]->endings.items;
        sweep.end[i] = sweep.next[i] ? sweep.next[i] + ledgers[i]->endings.count : NULL;
    }
    const struct numbers *free_now = stock_list_free(sched, &sweep.demand);
    VEC_EACH (node, free_now)
        refresh(&sweep, *node);
    for (int64_t next; next = take_endings(&sweep), !(found = sweep.gained && try_here(&sweep)) && next < before;)
        alloc_move(window->own, next);
    *met_limit |= sweep.met_limit;
    return found;
}

static bool serves_at(const struct window *window, const struct demand *demand, struct need need, uint32_t node,
                      int64_t time)
{
    alloc_move(window->own, time);
    return node_offers(window, demand, need, node, &window->sched->view[node]);
}

bool timeline_node_serves(const struct window *window, const struct demand *demand, struct need need, uint32_t node,
                          int64_t before)
{
    const struct sched *sched = window->sched;
    const struct tenants *lists[] = {&sched->held.nodes[node], &sched->booked.nodes[node]};
    uint64_t gpus = sched->serving[node].gpus;
    if (!bits_has(demand->members, node) || !sched->usable[node])
        return false;
    VEC_EACH (tenant, lists[0])
        gpus &= tenant->end >= before ? ~tenant->gpus : UINT64_MAX;
    if (count_bits(gpus) < need.gpus)
        return false;
    for (size_t i = 0; i < COUNT(lists); i++) {
        VEC_EACH (tenant, lists[i])
            if (tenant->end > window->now && tenant->end < before &&
                (i == 0 || window_gives_way(window, tenant->alloc)) &&
                serves_at(window, demand, need, node, tenant->end))
                return true;
    }
    return serves_at(window, demand, need, node, window->now);
}

bool sched_foresee(struct sched *sched, const struct shape *shape, int64_t now, int64_t *start,
                   struct placement *placement)
{
    SCOPED(alloc, alloc);
    bool met_limit = false;
    alloc = alloc_for(shape, NULL, now, 0);
    if (!timeline_find(&(struct window){sched, &alloc, now},
                       request_patience_s(&shape->demand.request) ? &shape->eased : &shape->demand, NEVER, &met_limit))
        return false;
    *start = alloc.start >= FAR ? NEVER : alloc.start;
    *placement = alloc.placement;
    alloc.placement = (struct placement){0};
    return true;
}
