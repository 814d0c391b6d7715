/* Which running jobs make way for one that may preempt them. */
#include "lib/sched/internal.h"

/* On a node with more ways than this to choose victims, the rest are not tried. */
enum { MOST_SUBSETS = 1024, MOST_CANDIDATES = 63 };

/* What it takes to make room on one node. */
struct bid {
    uint32_t node;
    bool fits, linked; /* an even share of the job; and on the best GPUs that the node has for that */
    double jobs;       /* one that spans several nodes counts in part on each */
    double standing, work_s;
    uint64_t victims; /* bits of the node's candidates */
};

struct hunt {
    const struct window *window;
    const struct demand *demand;
    struct portion even;
    size_t nodes_wanted;
    struct holdings candidates; /* that would be disturbed; those that are going anyway stay marked throughout */
    VEC(struct bid) bids;
    struct tenants here;
    bool *usable;
};

static void hunt_done(struct hunt *hunt)
{
    if (hunt->window)
        VEC_EACH (holding, &hunt->window->sched->held.all)
            (*holding)->marked = false;
    VEC_FREE(&hunt->candidates);
    VEC_FREE(&hunt->bids);
    VEC_FREE(&hunt->here);
    free(hunt->usable);
}

static bool costs_nothing(const struct holding *holding, int64_t now)
{
    return holding->doomed || holding->end <= now || (holding->yields_cpus && holding_stays(holding, now));
}

static double standing_of(const struct holding *holding)
{
    const struct standing *standing = holding->standing;
    return standing->policy->cluster->settings.preemption.by_qos ? standing->qos->priority : standing->partition->tier;
}

/* Those that it would hurt most to lose come first. */
static int by_worth(const void *a, const void *b)
{
    const struct holding *x = *(struct holding *const *)a, *y = *(struct holding *const *)b;
    return standing_of(x) != standing_of(y) ? COMPARE(standing_of(y), standing_of(x))
           : x->start != y->start           ? COMPARE(x->start, y->start)
                                            : COMPARE(x->job_id, y->job_id);
}

static int by_tenant_worth(const void *a, const void *b)
{
    return by_worth(&((const struct tenant *)a)->holding, &((const struct tenant *)b)->holding);
}

/* False if there is no job that it may preempt. */
static bool mark_all(struct hunt *hunt, int64_t *wake)
{
    int64_t now = hunt->window->now;
    bool any = false;
    VEC_EACH (entry, &hunt->window->sched->held.all) {
        struct holding *holding = *entry;
        bool may = standing_preempts(hunt->window->own->standing, holding->standing);
        int64_t safe_until = may && !holding_stays(holding, now) ? holding->start + holding->standing->exempt_s : 0;
        if (safe_until > now)
            *wake = MIN(*wake, safe_until);
        holding->marked = holding->doomed || holding->end <= now || (may && safe_until <= now);
        any |= may && holding->marked;
        if (holding->marked && !costs_nothing(holding, now))
            VEC_PUSH(&hunt->candidates, holding);
    }
    VEC_SORT(&hunt->candidates, by_worth);
    return any;
}

static void mark_candidates(const struct hunt *hunt, bool marked)
{
    VEC_EACH (holding, &hunt->candidates)
        (*holding)->marked = marked;
}

/* Call while the candidates are marked. */
static void list_here(struct hunt *hunt, uint32_t node)
{
    hunt->here.count = 0;
    VEC_EACH (tenant, &hunt->window->sched->held.nodes[node])
        if (tenant->holding->marked && !costs_nothing(tenant->holding, hunt->window->now))
            VEC_PUSH(&hunt->here, *tenant);
    VEC_SORT(&hunt->here, by_tenant_worth);
}

static bool is_in(uint64_t victims, size_t index)
{
    return index >= MOST_CANDIDATES || victims & BIT(index);
}

static struct bid bid_for(const struct hunt *hunt, uint32_t node, const struct pool *cleared, uint64_t victims)
{
    const struct cluster *cluster = hunt->demand->cluster;
    struct bid bid = {node, .victims = victims};
    struct pool pool = *cleared;
    struct choice choice;
    VEC_EACH (tenant, &hunt->here) {
        if (is_in(victims, (size_t)(tenant - hunt->here.items))) {
            bid.jobs += 1.0 / (double)MIN(tenant->holding->placement.count, hunt->nodes_wanted);
            bid.standing += standing_of(tenant->holding);
            bid.work_s += (double)(hunt->window->now - tenant->holding->start);
        } else {
            struct pool kept = holding_yield(tenant->holding, tenant->part, hunt->window->now);
            pool_remove(&pool, &kept);
        }
    }
    struct fit fit = {cluster, &hunt->demand->request, &cluster->nodes.items[node], &pool};
    bid.fits = pool.cpu_count && !fit_check(&fit, hunt->even) && !fit_choose(&fit, hunt->even, &choice);
    bid.linked = bid.fits && (fit.request->links.mode == LINKS_ANY || choice.score >= choice.best_score);
    return bid;
}

/* The best comes first. */
static int by_price(const void *a, const void *b)
{
    const struct bid *x = a, *y = b;
    const double steps[][2] = {{y->fits, x->fits},         {y->linked, x->linked}, {x->jobs, y->jobs},
                               {x->standing, y->standing}, {x->work_s, y->work_s}, {x->node, y->node}};
    for (size_t i = 0; i < COUNT(steps); i++)
        if (steps[i][0] != steps[i][1])
            return COMPARE(steps[i][0], steps[i][1]);
    return 0;
}

/* The next larger number with as many bits. */
static uint64_t next_subset(uint64_t set)
{
    uint64_t lowest = set & -set, carried = set + lowest;
    return carried | ((set ^ carried) >> 2 >> lowest_bit(lowest));
}

/* Sparing one at a time gives a bound, and then the smaller sets are tried. */
static struct bid best_bid(struct hunt *hunt, uint32_t node)
{
    list_here(hunt, node);
    size_t count = MIN(hunt->here.count, MOST_CANDIDATES), left = MOST_SUBSETS;
    const struct pool *cleared = &hunt->window->sched->view[node];
    struct bid best = bid_for(hunt, node, cleared, first_bits(count));
    for (size_t i = 0; best.fits && i < count; i++) {
        struct bid bid = bid_for(hunt, node, cleared, best.victims & ~BIT(i));
        best = by_price(&bid, &best) < 0 ? bid : best;
    }
    for (size_t size = 1; best.fits && size <= count_bits(best.victims); size++) {
        for (uint64_t set = first_bits(size); left && set < BIT(count); set = next_subset(set), left--) {
            struct bid bid = bid_for(hunt, node, cleared, set);
            best = by_price(&bid, &best) < 0 ? bid : best;
        }
    }
    return best;
}

static bool place_among_marked(const struct hunt *hunt, const bool *usable)
{
    const struct sched *sched = hunt->window->sched;
    struct demand modest = *hunt->demand;
    struct breach breach;
    modest.request.most_nodes = false;
    for (uint32_t node = 0; node < sched->cluster->nodes.count; node++)
        if (usable[node])
            window_fill_pool(hunt->window, node, &sched->view[node]);
    return gauges_place(hunt->window, &modest, (struct room){sched->view, usable}, &breach);
}

/* Call after placing the job with every candidate marked. */
static void gather_bids(struct hunt *hunt)
{
    const struct sched *sched = hunt->window->sched;
    const struct placement *placement = &hunt->window->own->placement;
    hunt->nodes_wanted = placement->count;
    hunt->even.job_gpus = (uint32_t)divide_up(hunt->demand->request.job_gpus.count, placement->count);
    VEC_EACH (part, placement)
        hunt->even.tasks = MAX(hunt->even.tasks, part->tasks);
    VEC_EACH (choice, &hunt->demand->choices)
        VEC_EACH (node, &choice->nodes)
            hunt->usable[*node] = sched->usable[*node];
    for (uint32_t node = 0; node < sched->cluster->nodes.count; node++)
        if (hunt->usable[node])
            VEC_PUSH(&hunt->bids, best_bid(hunt, node));
    VEC_SORT(&hunt->bids, by_price);
}

/* Uses only the cheapest `count` nodes and those that the job names, and only their victims. */
static bool try_cheapest(struct hunt *hunt, size_t count)
{
    SCOPED(holdings, chosen);
    const struct numbers *required = &hunt->demand->required;
    mark_candidates(hunt, true);
    VEC_EACH (bid, &hunt->bids) {
        hunt->usable[bid->node] = (size_t)(bid - hunt->bids.items) < count || numbers_has(required, bid->node);
        if (!hunt->usable[bid->node])
            continue;
        list_here(hunt, bid->node);
        for (size_t i = 0; i < hunt->here.count; i++)
            if (is_in(bid->victims, i))
                VEC_PUSH(&chosen, hunt->here.items[i].holding);
    }
    mark_candidates(hunt, false);
    VEC_EACH (holding, &chosen)
        (*holding)->marked = true;
    return place_among_marked(hunt, hunt->usable);
}

static bool find_placement(struct hunt *hunt)
{
    const struct sched *sched = hunt->window->sched;
    if (!place_among_marked(hunt, sched->usable))
        return false;
    hunt->usable = xcalloc(sched->cluster->nodes.count, sizeof(bool));
    gather_bids(hunt);
    for (size_t count = hunt->nodes_wanted; count < 2 * hunt->bids.count; count += 1 + count / 4)
        if (try_cheapest(hunt, count))
            return true;
    mark_candidates(hunt, true);
    return place_among_marked(hunt, sched->usable);
}

static bool shares_a_node(const struct placement *a, const struct placement *b)
{
    VEC_EACH (mine, a)
        VEC_EACH (theirs, b)
            if (mine->node == theirs->node)
                return true;
    return false;
}

/* Keeps the mark only if the placement needs it. */
static bool is_in_the_way(const struct hunt *hunt, struct holding *holding)
{
    if (!holding->marked)
        return false;
    holding->marked = false;
    holding->marked =
        shares_a_node(&holding->placement, &hunt->window->own->placement) && !window_has_room(hunt->window);
    return holding->marked;
}

bool victims_choose(const struct window *window, const struct demand *demand, struct holdings *victims, int64_t *wake)
{
    SCOPED(hunt, hunt);
    hunt = (struct hunt){window, demand};
    bool any = mark_all(&hunt, wake);
    if (!window_has_room(window) && !(any && find_placement(&hunt)))
        return false;
    VEC_EACH (holding, &hunt.candidates)
        if (is_in_the_way(&hunt, *holding))
            VEC_PUSH(victims, *holding);
    VEC_EACH (holding, &window->sched->held.all)
        if (costs_nothing(*holding, window->now) && is_in_the_way(&hunt, *holding))
            VEC_PUSH(victims, *holding);
    return true;
}
