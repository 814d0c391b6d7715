/* Which running jobs make way for one that may preempt them. */
#include "lib/policy/assoc_policy.h"
#include "lib/sched/internal.h"
#include "lib/sched/place/choose.h"

/* On a node with more ways than this to choose victims, the rest are not tried. */
enum { MAX_SUBSETS = 1024, MAX_CANDIDATES = 63 };

/* What it takes to make room on one node. */
struct bid {
    uint32_t node;
    bool fits, linked; /* an even share of the job; and on the best GPUs that the node has for that */
    double jobs;       /* one that spans several nodes counts in part on each */
    double assoc_policy, work_s;
    uint64_t victims; /* bits of the node's candidates */
};

struct hunt {
    const struct window *window;
    const struct demand *demand;
    struct portion even;
    size_t nodes_wanted;
    struct allocs candidates; /* that would be disturbed; those that are going anyway stay marked throughout */
    VEC(struct bid) bids;
    struct tenants here;
    bool *usable;
};

static void hunt_done(struct hunt *hunt)
{
    if (hunt->window)
        VEC_EACH (alloc, &hunt->window->sched->held.all)
            (*alloc)->marked = false;
    VEC_FREE(&hunt->candidates);
    VEC_FREE(&hunt->bids);
    VEC_FREE(&hunt->here);
    free(hunt->usable);
}

static bool costs_nothing(const struct alloc *alloc, int64_t now)
{
    return alloc->is_preempted || alloc->end <= now || (alloc->yields_cpus && alloc_stays(alloc, now));
}

static double assoc_policy_of(const struct alloc *alloc)
{
    const struct assoc_policy *assoc_policy = alloc->assoc_policy;
    return assoc_policy->policy->cluster->settings.preemption.by_qos ? assoc_policy->qos->priority
                                                                     : assoc_policy->partition->tier;
}

/* Those that it would hurt most to lose come first. */
static int by_worth(const void *a, const void *b)
{
    const struct alloc *x = *(struct alloc *const *)a, *y = *(struct alloc *const *)b;
    return assoc_policy_of(x) != assoc_policy_of(y) ? COMPARE(assoc_policy_of(y), assoc_policy_of(x))
           : x->start != y->start                   ? COMPARE(x->start, y->start)
                                                    : COMPARE(x->job_id, y->job_id);
}

static int by_tenant_worth(const void *a, const void *b)
{
    return by_worth(&((const struct tenant *)a)->alloc, &((const struct tenant *)b)->alloc);
}

/* False if there is no job that it may preempt. */
static bool mark_all(struct hunt *hunt, int64_t *wake)
{
    int64_t now = hunt->window->now;
    bool any = false;
    VEC_EACH (entry, &hunt->window->sched->held.all) {
        struct alloc *alloc = *entry;
        bool may = assoc_policy_preempts(hunt->window->own->assoc_policy, alloc->assoc_policy);
        int64_t safe_until = may && !alloc_stays(alloc, now) ? alloc->start + alloc->assoc_policy->exempt_s : 0;
        if (safe_until > now)
            *wake = MIN(*wake, safe_until);
        alloc->marked = alloc->is_preempted || alloc->end <= now || (may && safe_until <= now);
        any |= may && alloc->marked;
        if (alloc->marked && !costs_nothing(alloc, now))
            VEC_PUSH(&hunt->candidates, alloc);
    }
    VEC_SORT(&hunt->candidates, by_worth);
    return any;
}

static void mark_candidates(const struct hunt *hunt, bool marked)
{
    VEC_EACH (alloc, &hunt->candidates)
        (*alloc)->marked = marked;
}

/* Call while the candidates are marked. */
static void list_here(struct hunt *hunt, uint32_t node)
{
    hunt->here.count = 0;
    VEC_EACH (tenant, &hunt->window->sched->held.nodes[node])
        if (tenant->alloc->marked && !costs_nothing(tenant->alloc, hunt->window->now))
            VEC_PUSH(&hunt->here, *tenant);
    VEC_SORT(&hunt->here, by_tenant_worth);
}

static bool is_in(uint64_t victims, size_t index)
{
    return index >= MAX_CANDIDATES || victims & BIT(index);
}

static struct bid bid_for(const struct hunt *hunt, uint32_t node, const struct pool *cleared, uint64_t victims)
{
    const struct cluster *cluster = hunt->demand->cluster;
    struct bid bid = {node, .victims = victims};
    struct pool pool = *cleared;
    struct choice choice;
    VEC_EACH (tenant, &hunt->here) {
        if (is_in(victims, (size_t)(tenant - hunt->here.items))) {
            bid.jobs += 1.0 / (double)MIN(tenant->alloc->placement.count, hunt->nodes_wanted);
            bid.assoc_policy += assoc_policy_of(tenant->alloc);
            bid.work_s += (double)(hunt->window->now - tenant->alloc->start);
        } else {
            struct pool kept = alloc_yield(tenant->alloc, tenant->part, hunt->window->now);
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
    const double steps[][2] = {{y->fits, x->fits},     {y->linked, x->linked},
                               {x->jobs, y->jobs},     {x->assoc_policy, y->assoc_policy},
                               {x->work_s, y->work_s}, {x->node, y->node}};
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
    size_t count = MIN(hunt->here.count, MAX_CANDIDATES), left = MAX_SUBSETS;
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
    modest.request.wants_many_nodes = false;
    for (uint32_t node = 0; node < sched->cluster->nodes.count; node++)
        if (usable[node])
            window_fill_pool(hunt->window, node, &sched->view[node]);
    return limit_counters_place(hunt->window, &modest, (struct room){sched->view, usable}, &breach);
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
    SCOPED(allocs, chosen);
    const struct numbers *required = &hunt->demand->required;
    mark_candidates(hunt, true);
    VEC_EACH (bid, &hunt->bids) {
        hunt->usable[bid->node] = (size_t)(bid - hunt->bids.items) < count || numbers_has(required, bid->node);
        if (!hunt->usable[bid->node])
            continue;
        list_here(hunt, bid->node);
        for (size_t i = 0; i < hunt->here.count; i++)
            if (is_in(bid->victims, i))
                VEC_PUSH(&chosen, hunt->here.items[i].alloc);
    }
    mark_candidates(hunt, false);
    VEC_EACH (alloc, &chosen)
        (*alloc)->marked = true;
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
static bool is_in_the_way(const struct hunt *hunt, struct alloc *alloc)
{
    if (!alloc->marked)
        return false;
    alloc->marked = false;
    alloc->marked = shares_a_node(&alloc->placement, &hunt->window->own->placement) && !window_has_room(hunt->window);
    return alloc->marked;
}

bool victims_choose(const struct window *window, const struct demand *demand, struct allocs *victims, int64_t *wake)
{
    SCOPED(hunt, hunt);
    hunt = (struct hunt){window, demand};
    bool any = mark_all(&hunt, wake);
    if (!window_has_room(window) && !(any && find_placement(&hunt)))
        return false;
    VEC_EACH (alloc, &hunt.candidates)
        if (is_in_the_way(&hunt, *alloc))
            VEC_PUSH(victims, *alloc);
    VEC_EACH (alloc, &window->sched->held.all)
        if (costs_nothing(*alloc, window->now) && is_in_the_way(&hunt, *alloc))
            VEC_PUSH(victims, *alloc);
    return true;
}
