#include "lib/sched/preempt/victims.h"

#include "lib/sched/backfill/limited_place.h"
#include "lib/sched/place/choose.h"

/* On a node with more ways than this to choose victims, the rest are not tried. */
enum { MAX_SUBSETS = 1024, MAX_CANDIDATES = 63 };

/* What it takes to make room on one node. */
struct node_cost {
    uint32_t node;
    bool fits;        /* an even share of the job */
    bool is_linked;   /* on the best GPUs that the node has for that */
    double jobs;      /* a victim that spans several nodes counts in part on each */
    double priority;  /* the sum of the victims' */
    double work_s;    /* how long the victims have run */
    uint64_t victims; /* bit i is the node's i-th candidate */
};

struct victim_search {
    const struct window *window;
    const struct books_view *books;
    const struct demand *demand;
    struct pool *pools;  /* for each node, what is free without the marked jobs */
    struct portion even; /* the job's share of each node */
    size_t nodes_wanted;
    struct allocs candidates; /* the jobs that would be disturbed; those that are going anyway stay marked throughout */
    struct node_entries here; /* the candidates on one node, the dearest first */
    VEC(struct node_cost) costs;
    bool *usable;
    bool met_limit;
};

static void victim_search_done(struct victim_search *search)
{
    if (search->books)
        VEC_EACH (alloc, &search->books->held.all)
            (*alloc)->is_victim = false;
    VEC_FREE(&search->candidates);
    VEC_FREE(&search->costs);
    VEC_FREE(&search->here);
    free(search->usable);
}

static bool costs_nothing(const struct alloc *alloc, int64_t now)
{
    return alloc_is_going(alloc, now) || (alloc->yields_cpus && alloc_is_suspendable(alloc, now));
}

static double priority_of(const struct alloc *alloc)
{
    const struct assoc_policy *rules = alloc->assoc_policy;
    return rules->policy->cluster->settings.preemption.by_qos ? rules->qos->priority : rules->partition->tier;
}

/* The jobs that it would hurt most to lose come first. */
static int by_worth(const void *a, const void *b)
{
    const struct alloc *x = *(struct alloc *const *)a;
    const struct alloc *y = *(struct alloc *const *)b;
    if (priority_of(x) != priority_of(y))
        return COMPARE(priority_of(y), priority_of(x));
    if (x->start != y->start)
        return COMPARE(x->start, y->start);
    return COMPARE(x->job_id, y->job_id);
}

static int by_entry_worth(const void *a, const void *b)
{
    return by_worth(&((const struct node_entry *)a)->alloc, &((const struct node_entry *)b)->alloc);
}

static bool must_make_way(const struct assoc_policy *preemptor, const struct alloc *alloc, int64_t now,
                          int64_t *exempt_until)
{
    if (!assoc_policy_preempts(preemptor, alloc->assoc_policy))
        return false;
    /* PreemptExemptTime does not shield a job from being suspended. */
    int64_t exempt_end = alloc_is_suspendable(alloc, now) ? 0 : alloc->start + alloc->assoc_policy->exempt_s;
    if (exempt_end <= now)
        return true;
    *exempt_until = MIN(*exempt_until, exempt_end);
    return alloc_is_going(alloc, now);
}

bool victims_include(const struct assoc_policy *preemptor, const struct alloc *alloc, int64_t now,
                     int64_t *exempt_until)
{
    if (!must_make_way(preemptor, alloc, now, exempt_until))
        return false;
    if (alloc_is_going(alloc, now))
        return true;
    EACH_COMPONENT (component, alloc->job) {
        const struct alloc *other = component->alloc;
        if (other && !alloc_is_going(other, now) && !must_make_way(preemptor, other, now, exempt_until))
            return false;
    }
    return true;
}

/* Marks every job that could make way. False if there is none that the preemptor has the right to. */
static bool mark_all(struct victim_search *search, int64_t *exempt_until)
{
    int64_t now = search->window->now;
    bool any = false;
    VEC_EACH (entry, &search->books->held.all) {
        struct alloc *alloc = *entry;
        alloc->is_victim = alloc_is_going(alloc, now);
        if (!victims_include(search->window->own->assoc_policy, alloc, now, exempt_until))
            continue;
        alloc->is_victim = true;
        any = true;
        if (!costs_nothing(alloc, now))
            VEC_PUSH(&search->candidates, alloc);
    }
    *search->books->effort += search->books->held.all.count * EFFORT_OF_AN_END;
    return any;
}

static void mark_candidates(const struct victim_search *search, bool is_victim)
{
    VEC_EACH (alloc, &search->candidates)
        (*alloc)->is_victim = is_victim;
}

/* Call while the candidates are marked. */
static void list_here(struct victim_search *search, uint32_t node)
{
    search->here.count = 0;
    VEC_EACH (entry, &search->books->held.nodes[node])
        if (entry->alloc->is_victim && !costs_nothing(entry->alloc, search->window->now))
            VEC_PUSH(&search->here, *entry);
    VEC_SORT(&search->here, by_entry_worth);
}

/* Candidates beyond those that have bits are the cheapest, and are always taken. */
static bool is_among(uint64_t victims, size_t index)
{
    return index >= MAX_CANDIDATES || victims & BIT(index);
}

/* What is free there without just those victims, where taking away what the others hold would not tell. */
static void fill_pool_by_terms(const struct victim_search *search, uint32_t node, uint64_t victims, struct pool *pool)
{
    for (size_t i = 0; i < search->here.count; i++)
        search->here.items[i].alloc->is_victim = is_among(victims, i);
    window_fill_pool(search->window, node, pool);
    VEC_EACH (entry, &search->here)
        entry->alloc->is_victim = true;
}

/* A heterogeneous job is disturbed whole, and counts once for each component. */
static double count_disturbed(const struct alloc *alloc)
{
    size_t count = 0;
    EACH_COMPONENT (component, alloc->job)
        count += component->alloc != NULL;
    return (double)MAX(count, 1);
}

static struct node_cost cost_of(const struct victim_search *search, uint32_t node, uint64_t victims)
{
    int64_t now = search->window->now;
    struct node_cost cost = {.node = node, .victims = victims};
    struct pool pool = search->pools[node];
    for (size_t i = 0; i < search->here.count; i++) {
        const struct node_entry *entry = &search->here.items[i];
        if (is_among(victims, i)) {
            cost.jobs +=
                count_disturbed(entry->alloc) / (double)MIN(entry->alloc->placement.count, search->nodes_wanted);
            cost.priority += priority_of(entry->alloc);
            cost.work_s += (double)(now - entry->alloc->start);
        } else {
            struct pool spared = alloc_freed_by_preemption(entry->alloc, entry->part, now);
            pool_remove(&pool, &spared);
        }
    }
    if (window_has_terms_on(search->window, node))
        fill_pool_by_terms(search, node, victims, &pool);

    struct fit fit = demand_fit(search->demand, node, &pool);
    struct choice choice;
    cost.fits = pool.cpu_count && fit_check(&fit, search->even) == SHORT_OF_NOTHING &&
                fit_choose(&fit, search->even, &choice) == SHORT_OF_NOTHING;
    cost.is_linked = cost.fits && (fit.request->links.mode == LINKS_ANY || choice.score >= choice.best_score);
    return cost;
}

static int by_lowest_cost(const void *a, const void *b)
{
    const struct node_cost *x = a;
    const struct node_cost *y = b;
    if (x->fits != y->fits)
        return x->fits ? -1 : 1;
    if (x->is_linked != y->is_linked)
        return x->is_linked ? -1 : 1;
    if (x->jobs != y->jobs)
        return COMPARE(x->jobs, y->jobs);
    if (x->priority != y->priority)
        return COMPARE(x->priority, y->priority);
    if (x->work_s != y->work_s)
        return COMPARE(x->work_s, y->work_s);
    return COMPARE(x->node, y->node);
}

/* The next larger number with as many bits. */
static uint64_t next_subset(uint64_t set)
{
    uint64_t lowest = set & -set;
    uint64_t carried = set + lowest;
    return carried | ((set ^ carried) >> 2 >> lowest_bit(lowest));
}

static void try_subset(const struct victim_search *search, uint64_t victims, struct node_cost *best)
{
    struct node_cost cost = cost_of(search, best->node, victims);
    if (by_lowest_cost(&cost, best) < 0)
        *best = cost;
}

/* Sparing one candidate at a time gives a bound, and then the sets that are no larger are tried. */
static struct node_cost lowest_cost(struct victim_search *search, uint32_t node)
{
    list_here(search, node);
    size_t count = MIN(search->here.count, MAX_CANDIDATES);
    struct node_cost best = cost_of(search, node, first_bits(count));
    if (!best.fits)
        return best;
    for (size_t i = 0; i < count; i++)
        try_subset(search, best.victims & ~BIT(i), &best);
    size_t tries_left = MAX_SUBSETS;
    for (size_t size = 1; size <= count_bits(best.victims); size++)
        for (uint64_t set = first_bits(size); tries_left && set < BIT(count); set = next_subset(set), tries_left--)
            try_subset(search, set, &best);
    return best;
}

static bool place_without_marked(struct victim_search *search, const bool *usable)
{
    struct demand least = *search->demand;
    struct breach breach;
    least.request.wants_many_nodes = false;
    for (uint32_t node = 0; node < search->books->cluster->nodes.count; node++)
        if (usable[node] && bits_has(least.members, node))
            window_fill_pool(search->window, node, &search->pools[node]);
    struct candidates candidates = {.pools = search->pools, .usable = usable};
    *search->books->effort += search->books->cluster->nodes.count * EFFORT_OF_A_NODE;
    bool is_placed = place_within_limits(search->window, &least, candidates, &breach);
    search->met_limit |= breach.found;
    return is_placed;
}

/* Call after placing the job with every candidate marked. */
static void list_costs(struct victim_search *search)
{
    const struct books_view *books = search->books;
    const struct placement *placement = &search->window->own->placement;
    search->nodes_wanted = placement->count;
    search->even.job_gpus = (uint32_t)divide_up(search->demand->request.job_gpus.count, placement->count);
    VEC_EACH (part, placement)
        search->even.tasks = MAX(search->even.tasks, part->tasks);
    for (uint32_t node = 0; node < books->cluster->nodes.count; node++)
        if (books->usable[node] && bits_has(search->demand->members, node))
            VEC_PUSH(&search->costs, lowest_cost(search, node));
    VEC_SORT(&search->costs, by_lowest_cost);
}

/* Uses only the cheapest `count` nodes and those that the job names, and only their victims. */
static bool try_cheapest(struct victim_search *search, size_t count)
{
    SCOPED(allocs, chosen);
    mark_candidates(search, true);
    for (size_t rank = 0; rank < search->costs.count; rank++) {
        const struct node_cost *cost = &search->costs.items[rank];
        search->usable[cost->node] = rank < count || numbers_has(&search->demand->required, cost->node);
        if (!search->usable[cost->node])
            continue;
        list_here(search, cost->node);
        for (size_t i = 0; i < search->here.count; i++)
            if (is_among(cost->victims, i))
                VEC_PUSH(&chosen, search->here.items[i].alloc);
    }
    mark_candidates(search, false);
    VEC_EACH (alloc, &chosen)
        (*alloc)->is_victim = true;
    return place_without_marked(search, search->usable);
}

static bool find_placement(struct victim_search *search)
{
    const struct books_view *books = search->books;
    if (!place_without_marked(search, books->usable))
        return false;
    list_costs(search);
    search->usable = xcalloc(books->cluster->nodes.count, sizeof(bool));
    for (size_t count = search->nodes_wanted; count < 2 * search->costs.count; count += 1 + count / 4)
        if (try_cheapest(search, count))
            return true;
    mark_candidates(search, true);
    return place_without_marked(search, books->usable);
}

static bool share_a_node(const struct placement *a, const struct placement *b)
{
    VEC_EACH (mine, a)
        VEC_EACH (theirs, b)
            if (mine->node == theirs->node)
                return true;
    return false;
}

/* Keeps the job's mark only if the placement needs the job gone. */
static bool is_in_the_way(const struct victim_search *search, struct alloc *alloc)
{
    if (!alloc->is_victim)
        return false;
    alloc->is_victim = false;
    if (share_a_node(&alloc->placement, &search->window->own->placement) && !window_has_room(search->window))
        alloc->is_victim = true;
    return alloc->is_victim;
}

static void begin_search(struct victim_search *search, const struct start_attempt *attempt)
{
    search->window = &attempt->window;
    search->books = attempt->window.books;
    search->demand = shape_demand_at(attempt->shape, attempt->strictness);
    search->pools = attempt->scratch;
}

bool victims_could_make_room(struct start_attempt *attempt)
{
    SCOPED(victim_search, search);
    begin_search(&search, attempt);
    bool could = mark_all(&search, &(int64_t){NEVER}) && place_without_marked(&search, search.books->usable);
    attempt->met_limit |= search.met_limit;
    return could;
}

void victims_begin_from(struct start_attempt *attempt, const struct alloc *booked)
{
    attempt->alloc.placement.count = 0;
    if (booked)
        placement_assign(&attempt->alloc.placement, &booked->placement);
    limit_uses_list(attempt->window.books->cluster, &attempt->alloc, NULL);
    if (limit_counters_check(&attempt->window).found)
        attempt->alloc.placement.count = 0;
}

bool victims_choose(struct start_attempt *attempt, struct allocs *victims, int64_t *exempt_until)
{
    const struct window *window = &attempt->window;
    SCOPED(victim_search, search);
    begin_search(&search, attempt);
    bool any = mark_all(&search, exempt_until);
    if (!window_has_room(window) && !(any && find_placement(&search)))
        return false;
    /* The dearest jobs get the first chance to be spared. */
    VEC_SORT(&search.candidates, by_worth);
    VEC_EACH (alloc, &search.candidates)
        if (is_in_the_way(&search, *alloc))
            VEC_PUSH(victims, *alloc);
    VEC_EACH (alloc, &window->books->held.all)
        if (costs_nothing(*alloc, window->now) && is_in_the_way(&search, *alloc))
            VEC_PUSH(victims, *alloc);
    return true;
}
