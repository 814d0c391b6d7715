/* The earliest time at which a job fits, if running jobs use all their time. */
#include "sched/internal.h"

void timeline_done(struct timeline *timeline)
{
    VEC_FREE(&timeline->endings);
}

static int by_time(const void *a, const void *b)
{
    return COMPARE(((const struct ending *)a)->time, ((const struct ending *)b)->time);
}

static void list_endings(struct timeline *timeline)
{
    const struct ledger *ledgers[] = {&timeline->sched->held, &timeline->sched->booked};
    timeline->endings.count = 0;
    for (size_t i = 0; i < COUNT(ledgers); i++)
        VEC_EACH (holding, &ledgers[i]->all)
            VEC_PUSH(&timeline->endings, (struct ending){holding_end(*holding, timeline->now), *holding});
    VEC_SORT(&timeline->endings, by_time);
    timeline->is_listed = true;
}

void timeline_note(struct timeline *timeline, const struct holding *added)
{
    timeline->is_listed &= added != NULL;
    if (!timeline->is_listed)
        return;
    struct ending ending = {holding_end(added, timeline->now), added};
    VEC_PUSH(&timeline->endings, ending);
    struct ending *place = &timeline->endings.items[timeline->endings.count - 1];
    for (; place > timeline->endings.items && place[-1].time > ending.time; place--)
        place[0] = place[-1];
    *place = ending;
}

/* A window that slides forward. A node's view is brought up to date when something ends there. A booking that slides
 * into the window is noticed only when the node is chosen, so a view never shows too little. */
struct sweep {
    struct window window;
    struct demand demand;
    bool *eligible, *offers;    /* for each node */
    uint64_t nodes, cpus, gpus; /* of those that offer anything */
    bool gained;
};

static void sweep_done(struct sweep *sweep)
{
    free(sweep->eligible);
    free(sweep->offers);
}

static void set_view(struct sweep *sweep, uint32_t node, const struct pool *pool)
{
    const struct sched *sched = sweep->window.sched;
    const struct request *request = &sweep->demand.request;
    struct pool *view = &sched->view[node];
    if (sweep->offers[node]) {
        sweep->nodes--;
        sweep->cpus -= view->cpu_count;
        sweep->gpus -= count_bits(view->gpus);
    }
    *view = *pool;
    struct fit fit = {sched->cluster, request, &sched->cluster->nodes.items[node], view};
    sweep->offers[node] = view->cpu_count && fit_check(&fit, least_portion(request)) == SHORT_OF_NOTHING;
    if (sweep->offers[node]) {
        sweep->nodes++;
        sweep->cpus += view->cpu_count;
        sweep->gpus += count_bits(view->gpus);
        sweep->gained = true;
    }
}

static void refresh(struct sweep *sweep, uint32_t node)
{
    if (!sweep->eligible[node])
        return;
    struct pool pool = window_pool(&sweep->window, node);
    set_view(sweep, node, &pool);
}

static void sweep_begin(struct sweep *sweep)
{
    const struct sched *sched = sweep->window.sched;
    sweep->demand.request.most_nodes = false;
    sweep->eligible = xcalloc(sched->cluster->nodes.count, sizeof(bool));
    sweep->offers = xcalloc(sched->cluster->nodes.count, sizeof(bool));
    VEC_EACH (choice, &sweep->demand.choices) {
        VEC_EACH (node, &choice->nodes) {
            if (sweep->eligible[*node] || !sched->usable[*node])
                continue;
            sweep->eligible[*node] = true;
            if (sched->booked.nodes[*node].count)
                refresh(sweep, *node);
            else
                set_view(sweep, *node, &sched->free[*node]);
        }
    }
}

static bool could_be_enough(const struct sweep *sweep)
{
    const struct request *request = &sweep->demand.request;
    uint64_t cpus = request->overcommit ? 0 : (uint64_t)request->tasks * request->cpus_per_task;
    return sweep->gained && sweep->nodes >= request->min_nodes && sweep->cpus >= cpus &&
           sweep->gpus >= request->job_gpus.count + request->group_gpus.count * (request->tasks / request->task_group);
}

static bool try_here(struct sweep *sweep)
{
    struct holding *own = sweep->window.own;
    struct breach breach = {0};
    while (could_be_enough(sweep) &&
           gauges_place(&sweep->window, &sweep->demand, sweep->window.sched->view, sweep->offers, &breach)) {
        if (window_has_room(&sweep->window))
            return true;
        bool was_stale = false;
        VEC_EACH (part, &own->placement) {
            struct pool shown = sweep->window.sched->view[part->node];
            refresh(sweep, part->node);
            was_stale |= !pool_equals(&shown, &sweep->window.sched->view[part->node]);
        }
        if (!was_stale)
            break;
    }
    sweep->gained = breach.found; /* any job's end might lift that */
    placement_done(&own->placement);
    return false;
}

bool timeline_find(struct timeline *timeline, const struct demand *demand, struct holding *holding, int64_t before)
{
    SCOPED(sweep, sweep);
    sweep = (struct sweep){{timeline->sched, holding, timeline->now}, *demand};
    if (!timeline->is_listed)
        list_endings(timeline);
    sweep_begin(&sweep);
    for (size_t next = 0; holding->start < before;) {
        for (; next < timeline->endings.count && timeline->endings.items[next].time <= holding->start; next++)
            VEC_EACH (part, &timeline->endings.items[next].holding->placement)
                refresh(&sweep, part->node);
        if (try_here(&sweep))
            return true;
        if (next == timeline->endings.count || timeline->endings.items[next].time >= before)
            break;
        holding_move(holding, timeline->endings.items[next].time);
    }
    return false;
}

/* A job that is holding out for links keeps its worse set, unless a better one will be free in time. */
static void search(struct timeline *timeline, struct booking *booking, int64_t before, size_t rank)
{
    const struct ticket *ticket = booking->ticket;
    int64_t settles_at = booking->wish.settles_at;
    SCOPED(holding, fresh);
    fresh = holding_for(ticket->shape, ticket->job, timeline->now, rank);
    bool eased = booking->wish.demand == &ticket->shape->eased,
         found =
             timeline_find(timeline, booking->wish.demand, &fresh, settles_at ? MIN(before, settles_at + 1) : before);
    if (!found && settles_at) {
        holding_move(&fresh, MAX(settles_at, timeline->now));
        found = eased = timeline_find(timeline, &ticket->shape->eased, &fresh, before);
    }
    if (!found)
        return;
    holding_done(&booking->holding);
    fresh.job_id = (uint32_t)ticket->item.key;
    booking->holding = fresh;
    booking->eased = eased;
    fresh = (struct holding){0};
}

void timeline_book(struct timeline *timeline, struct ticket *ticket, struct wish wish, size_t rank)
{
    struct sched *sched = timeline->sched;
    struct booking *booking = ticket->booking ? ticket->booking : sched_add_booking(sched, ticket);
    struct holding *holding = &booking->holding;
    struct window window = {sched, holding, timeline->now};
    bool same = booking->wish.demand == wish.demand && booking->wish.settles_at == wish.settles_at,
         promoted = wish.is_first && !booking->wish.is_first;
    booking->wish = wish;
    booking->seen_in = sched->passes;
    holding->rank = rank;
    if (holding->placement.count) {
        holding_move(holding, MAX(holding->start, timeline->now));
        if (!same || (holding->start >= FAR && !wish.is_first) || !window_has_room(&window) ||
            gauges_check(&window).found) {
            holding_done(holding);
            sched->openings++;
        }
    }
    int64_t before = holding->placement.count ? holding->start : wish.is_first ? NEVER : FAR;
    if (!same || promoted || booking->searched_at != sched->openings)
        search(timeline, booking, before, rank);
    booking->searched_at = sched->openings;
    if (holding->placement.count) {
        ledger_add(&sched->booked, holding);
        timeline_note(timeline, holding);
    }
}

bool sched_foresee(struct sched *sched, const struct shape *shape, int64_t now, int64_t *start,
                   struct placement *placement)
{
    SCOPED(timeline, timeline);
    SCOPED(holding, holding);
    timeline = (struct timeline){sched, now};
    holding = holding_for(shape, NULL, now, 0);
    if (!timeline_find(&timeline, request_patience_s(&shape->demand.request) ? &shape->eased : &shape->demand, &holding,
                       NEVER))
        return false;
    *start = holding.start >= FAR ? NEVER : holding.start;
    *placement = holding.placement;
    holding.placement = (struct placement){0};
    return true;
}
