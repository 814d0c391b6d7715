#include "lib/sched/backfill/timeline.h"

#include "lib/sched/backfill/limited_place.h"
#include "lib/sched/books/shared_cards.h"

/* How many GPUs and CPUs a node has free at most, with what has ended so far in a sweep. */
struct node_ceiling {
    uint64_t sweep; /* the last that came to the node */
    uint32_t gpus, cpus;
    int64_t clear_at;     /* see shared_cards.h */
    int64_t refreshed_at; /* which took in every end up to then, so that those of one array cost as one */
    bool heeds_bookings;  /* the bookings have been taken off `gpus`, so their ends add to it */
};

struct timeline {
    const struct books_view *books;
    uint64_t sweeps;
    /* For each node. */
    struct node_ceiling *ceilings;
    struct pool *pools;
};

/* The ends that a sweep has yet to pass. */
struct end_cursor {
    const struct part_end *next, *stop;
};

/* A window that slides forward. A node's pool is brought up to date when something ends there. A booking that slides
 * into the window is noticed only when the node is chosen, so a pool may show too much, but never too little. */
struct sweep {
    struct timeline *timeline;
    struct window window;
    struct demand demand;
    struct node_need need;
    struct numbers offers; /* the nodes that offer anything, ascending */
    uint64_t cpus, gpus;   /* on those */
    struct end_cursor held, booked;
    bool has_gained; /* since the job was last tried */
    bool met_limit;
};

struct timeline *timeline_new(const struct books_view *books)
{
    struct timeline *timeline = xcalloc(1, sizeof(*timeline));
    timeline->books = books;
    timeline->ceilings = xcalloc(books->cluster->nodes.count, sizeof(*timeline->ceilings));
    timeline->pools = xcalloc(books->cluster->nodes.count, sizeof(*timeline->pools));
    return timeline;
}

void timeline_free(struct timeline *timeline)
{
    free(timeline->ceilings);
    free(timeline->pools);
    free(timeline);
}

static void sweep_done(struct sweep *sweep)
{
    numbers_done(&sweep->offers);
}

/* Fills in `pool` if the answer is yes. */
static bool node_offers(const struct window *window, const struct demand *demand, struct node_need need, uint32_t node,
                        struct pool *pool)
{
    if (!window_might_serve(window, node, need))
        return false;
    window_fill_pool(window, node, pool);
    if (!pool->cpu_count || pool->cpu_count < need.cpus)
        return false;
    struct fit fit = demand_fit(demand, node, pool);
    return fit_check(&fit, least_portion(&demand->request)) == SHORT_OF_NOTHING;
}

static void refresh(struct sweep *sweep, uint32_t node)
{
    struct numbers *offers = &sweep->offers;
    *sweep->window.books->effort += EFFORT_OF_A_NODE;
    struct pool *pool = &sweep->timeline->pools[node];
    size_t at = numbers_count_below(offers, node);
    bool was_offered = at < offers->count && offers->items[at] == node;
    if (was_offered) {
        sweep->cpus -= pool->cpu_count;
        sweep->gpus -= count_bits(pool->gpus);
    }
    if (!node_offers(&sweep->window, &sweep->demand, sweep->need, node, pool)) {
        if (was_offered)
            memmove(&offers->items[at], &offers->items[at + 1], (--offers->count - at) * sizeof(node));
        return;
    }
    sweep->cpus += pool->cpu_count;
    sweep->gpus += count_bits(pool->gpus);
    sweep->has_gained = true;
    if (was_offered)
        return;
    VEC_PUSH(offers, node);
    memmove(&offers->items[at + 1], &offers->items[at], (offers->count - 1 - at) * sizeof(node));
    offers->items[at] = node;
}

/* The node's ceiling saves looking at it after most ends. */
static inline void pass_end(struct sweep *sweep, const struct part_end *end, bool was_held)
{
    const struct books_view *books = sweep->window.books;
    const struct free_summary *summary = &books->summaries[end->node];
    struct node_ceiling *ceiling = &sweep->timeline->ceilings[end->node];
    uint64_t number = sweep->timeline->sweeps;
    if (ceiling->sweep != number)
        *ceiling = (struct node_ceiling){.sweep = number,
                                         .gpus = summary->gpus,
                                         .cpus = summary->cpus,
                                         .clear_at = shared_cards_clear_at(books, end->node, sweep->need)};
    if (was_held)
        ceiling->cpus += end->cpus;
    if (was_held || ceiling->heeds_bookings)
        ceiling->gpus += end->gpus;

    if (!node_need_is_met(sweep->need, summary, ceiling->gpus, ceiling->cpus) ||
        sweep->window.own->start < ceiling->clear_at)
        return;
    if (!bits_has(sweep->demand.members, end->node) || !books->usable[end->node])
        return;
    if (!was_held && !window_gives_way_to(&sweep->window, end->alloc))
        return;
    if (sweep->need.gpus && !books_have_parts(books)) {
        ceiling->gpus = window_count_gpus(&sweep->window, end->node);
        ceiling->heeds_bookings = true;
    }
    if (ceiling->refreshed_at == sweep->window.own->start && !books->is_naive)
        return;
    if (ceiling->gpus >= sweep->need.gpus || numbers_has(&sweep->offers, end->node)) {
        refresh(sweep, end->node);
        ceiling->refreshed_at = sweep->window.own->start;
    }
}

/* Passes the ends up to the window's start. Returns the time of the next, or NEVER. */
static inline int64_t pass_ends(struct sweep *sweep, struct end_cursor *cursor, bool were_held)
{
    for (; cursor->next != cursor->stop; cursor->next++) {
        if (cursor->next->time > sweep->window.own->start)
            return cursor->next->time;
        pass_end(sweep, cursor->next, were_held);
    }
    return NEVER;
}

static bool could_be_enough(const struct sweep *sweep)
{
    const struct request *request = &sweep->demand.request;
    if (sweep->offers.count < request->min_nodes)
        return false;
    if (!request->overcommit && sweep->cpus < (uint64_t)request->tasks * request->cpus_per_task)
        return false;
    return sweep->gpus >= request->job_gpus.count + request->group_gpus.count * (request->tasks / request->task_group);
}

/* Returns whether any of the chosen nodes showed too much. */
static bool refresh_chosen(struct sweep *sweep)
{
    bool was_stale = false;
    VEC_EACH (part, &sweep->window.own->placement) {
        const struct pool *pool = &sweep->timeline->pools[part->node];
        struct pool shown = *pool;
        size_t offers = sweep->offers.count;
        refresh(sweep, part->node);
        if (offers != sweep->offers.count || !pool_equals(&shown, pool) || shown.capped_cpus != pool->capped_cpus)
            was_stale = true;
    }
    return was_stale;
}

static bool try_here(struct sweep *sweep)
{
    struct candidates candidates = {.pools = sweep->timeline->pools, .among = &sweep->offers};
    struct breach breach = {0};
    while (could_be_enough(sweep) && place_within_limits(&sweep->window, &sweep->demand, candidates, &breach)) {
        if (breach.found)
            sweep->met_limit = true;
        if (window_has_room(&sweep->window))
            return true;
        if (!refresh_chosen(sweep))
            break;
    }
    placement_done(&sweep->window.own->placement);
    if (breach.found) {
        sweep->met_limit = true; /* and has_gained stays, since any job's end might lift that */
        return false;
    }
    sweep->has_gained = false;
    /* Each node has been tried by itself, and will do no better until something ends there. */
    if (request_takes_one_node(&sweep->demand.request) && !sweep->window.books->is_naive) {
        sweep->offers.count = 0;
        sweep->cpus = 0;
        sweep->gpus = 0;
    }
    return false;
}

static struct end_cursor cursor_over(const struct alloc_index *index)
{
    const struct part_end *first = index->ends.items;
    return (struct end_cursor){.next = first, .stop = first ? first + index->ends.count : NULL};
}

static bool slide(struct sweep *sweep, int64_t before)
{
    for (;;) {
        int64_t next_held = pass_ends(sweep, &sweep->held, true);
        int64_t next_booked = pass_ends(sweep, &sweep->booked, false);
        int64_t next = MIN(next_held, next_booked);
        if (sweep->has_gained && try_here(sweep))
            return true;
        if (next >= before)
            return false;
        alloc_move(sweep->window.own, next);
    }
}

bool timeline_find(struct timeline *timeline, const struct window *window, const struct demand *demand, int64_t before,
                   bool *met_limit)
{
    const struct books_view *books = timeline->books;
    if (window->own->start >= before)
        return false;
    SCOPED(sweep, sweep);
    sweep.timeline = timeline;
    sweep.window = *window;
    sweep.demand = *demand;
    sweep.demand.request.wants_many_nodes = false;
    if (!books->is_naive)
        sweep.need = node_need_of(&demand->request);
    sweep.held = cursor_over(&books->held);
    sweep.booked = cursor_over(&books->booked);
    timeline->sweeps++;
    const struct numbers *free_now = free_index_list_free(books->free_index, &sweep.demand);
    VEC_EACH (node, free_now)
        refresh(&sweep, *node);
    bool found = slide(&sweep, before);
    *books->effort += (uint64_t)(sweep.held.next - books->held.ends.items) * EFFORT_OF_AN_END;
    if (sweep.met_limit)
        *met_limit = true;
    return found;
}

static bool serves_at(const struct window *window, const struct demand *demand, struct node_need need, uint32_t node,
                      int64_t time)
{
    struct pool pool;
    alloc_move(window->own, time);
    return node_offers(window, demand, need, node, &pool);
}

/* By the GPUs that running jobs leave. */
static bool could_serve_before(const struct window *window, uint32_t node, struct node_need need, int64_t before)
{
    const struct books_view *books = window->books;
    if (need.gpus && books_have_parts(books)) {
        struct shared_cards cards;
        shared_cards_begin(&cards, books, node, &window->own->tenant, need, before - 1);
        return shared_cards_might_serve(&cards);
    }
    uint64_t gpus = books->serving[node].gpus;
    VEC_EACH (entry, &books->held.nodes[node])
        if (entry->end >= before)
            gpus &= ~entry->gpus;
    return count_bits(gpus) >= need.gpus;
}

bool timeline_node_serves(const struct window *window, const struct demand *demand, struct node_need need,
                          uint32_t node, int64_t before)
{
    const struct books_view *books = window->books;
    if (!bits_has(demand->members, node) || !books->usable[node])
        return false;
    *books->effort += EFFORT_OF_A_BRANCH;
    if (!could_serve_before(window, node, need, before))
        return false;
    int64_t after = MAX(window->now, shared_cards_clear_at(books, node, need) - 1);
    VEC_EACH (entry, &books->held.nodes[node])
        if (entry->end > after && entry->end < before && serves_at(window, demand, need, node, entry->end))
            return true;
    VEC_EACH (entry, &books->booked.nodes[node])
        if (entry->end > after && entry->end < before && window_gives_way_to(window, entry->alloc) &&
            serves_at(window, demand, need, node, entry->end))
            return true;
    return serves_at(window, demand, need, node, window->now);
}
