#include "sched/place.h"

/* What one node could take, and then what it is given. */
struct offer {
    uint32_t node;
    struct portion most, given;
    uint64_t rank; /* lower is better */
    bool forced, chosen;
};

struct search {
    const struct demand *demand;
    const struct request *request;
    const struct pool *free;
    VEC(struct offer) offers;
    size_t fewest, most; /* nodes */
};

/* The sum of some offers. */
struct tally {
    size_t nodes;
    uint64_t tasks, gpus;
};

void placement_done(struct placement *placement)
{
    VEC_FREE(placement);
}

struct portion least_portion(const struct request *request)
{
    uint32_t tasks =
        request->tasks ? MIN(request->task_group, request->tasks) : MAX(request->tasks_per_node, request->task_group);
    return (struct portion){tasks, request->job_gpus.count > 0};
}

static struct fit fit_on(const struct search *search, uint32_t node)
{
    const struct cluster *cluster = search->demand->cluster;
    return (struct fit){cluster, search->request, &cluster->nodes.items[node], &search->free[node]};
}

/* Raises one count of a portion that fits as far as it still fits, up to `limit`. */
static void stretch(const struct fit *fit, struct portion *portion, uint32_t *count, uint32_t limit)
{
    uint32_t good = *count;
    for (uint32_t probe = limit; good < limit; probe = limit - (limit - good) / 2) {
        *count = probe;
        if (fit_check(fit, *portion) == SHORT_OF_NOTHING)
            good = probe;
        else
            limit = probe - 1;
    }
    *count = good;
}

/* The site's weight, then nodes without GPUs for a job that wants none, then the fullest node. */
static uint64_t rank_of(const struct fit *fit)
{
    uint64_t idle = (uint64_t)__builtin_popcountll(fit->free->gpus) << 16 | fit->free->cpu_count;
    bool wastes_gpus = fit->node->gpu_count && !request_wants_gpus(fit->request);
    if (fit->request->least_loaded)
        idle = NODE_MOST_CPUS - fit->free->cpu_count;
    return (uint64_t)fit->node->weight << 32 | (uint64_t)wastes_gpus << 31 | idle;
}

static uint32_t times_required(const struct demand *demand, uint32_t node, size_t *cursor)
{
    uint32_t times = 0;
    for (; *cursor < demand->required.count && demand->required.items[*cursor] == node; ++*cursor)
        times++;
    return times;
}

/* False if a required node can offer nothing. */
static bool gather_offers(struct search *search, const struct node_choice *choice, const bool *usable)
{
    const struct request *request = search->request;
    uint32_t most_tasks = request->tasks_per_node ? MIN(request->tasks, request->tasks_per_node) : request->tasks;
    size_t cursor = 0;
    search->offers.count = 0;
    VEC_EACH (node, &choice->nodes) {
        uint32_t required = times_required(search->demand, *node, &cursor);
        struct fit fit = fit_on(search, *node);
        struct offer offer = {.node = *node, .most = least_portion(request), .forced = required};
        if (request->arbitrary)
            offer.most.tasks = required;
        if ((usable && !usable[*node]) || !fit.free->cpu_count || fit_check(&fit, offer.most) != SHORT_OF_NOTHING) {
            if (required)
                return false;
            continue;
        }
        offer.given = offer.most;
        if (!request->arbitrary)
            stretch(&fit, &offer.most, &offer.most.tasks, most_tasks);
        stretch(&fit, &offer.most, &offer.most.job_gpus, MIN(request->job_gpus.count, NODE_MOST_GPUS));
        offer.rank = rank_of(&fit);
        VEC_PUSH(&search->offers, offer);
    }
    return cursor == search->demand->required.count;
}

static void count_in(struct tally *tally, struct offer *offer)
{
    offer->chosen = true;
    tally->nodes++;
    tally->tasks += offer->most.tasks;
    tally->gpus += offer->most.job_gpus;
}

static void count_out(struct tally *tally, struct offer *offer)
{
    offer->chosen = false;
    tally->nodes--;
    tally->tasks -= offer->most.tasks;
    tally->gpus -= offer->most.job_gpus;
}

static bool is_enough(const struct search *search, const struct tally *tally)
{
    return tally->nodes >= search->fewest && tally->nodes <= search->most && tally->tasks >= search->request->tasks &&
           tally->gpus >= search->request->job_gpus.count;
}

static int by_rank(const void *a, const void *b)
{
    const struct offer *x = a, *y = b;
    return x->rank != y->rank ? COMPARE(x->rank, y->rank) : COMPARE(x->node, y->node);
}

static int by_tasks(const void *a, const void *b)
{
    const struct offer *x = a, *y = b;
    if (x->most.tasks != y->most.tasks)
        return COMPARE(y->most.tasks, x->most.tasks);
    return x->most.job_gpus != y->most.job_gpus ? COMPARE(y->most.job_gpus, x->most.job_gpus) : by_rank(a, b);
}

static int by_gpus(const void *a, const void *b)
{
    const struct offer *x = a, *y = b;
    return x->most.job_gpus != y->most.job_gpus ? COMPARE(y->most.job_gpus, x->most.job_gpus) : by_tasks(a, b);
}

static int by_node(const void *a, const void *b)
{
    return COMPARE(((const struct offer *)a)->node, ((const struct offer *)b)->node);
}

/* Forces the largest offers in each quota's set. A node counts towards one quota only. */
static bool meet_quotas(struct search *search, const struct node_choice *choice)
{
    VEC_SORT(&search->offers, by_tasks);
    VEC_EACH (quota, &choice->quotas) {
        uint32_t missing = quota->count;
        for (int forced = 1; forced >= 0 && quota->nodes.count; forced--) {
            VEC_EACH (offer, &search->offers) {
                if (missing && !offer->chosen && offer->forced == forced &&
                    bsearch(&offer->node, quota->nodes.items, quota->nodes.count, sizeof(uint32_t), compare_u32)) {
                    offer->forced = offer->chosen = true;
                    missing--;
                }
            }
        }
        if (missing)
            return false;
    }
    return true;
}

static bool choose_one(struct search *search)
{
    struct offer *best = NULL;
    VEC_EACH (offer, &search->offers)
        if (offer->most.tasks >= search->request->tasks && offer->most.job_gpus >= search->request->job_gpus.count &&
            (!best || offer->rank < best->rank))
            best = offer;
    if (best)
        best->chosen = true;
    return best;
}

/* The forced offers, then the largest until there is enough. */
static bool choose_largest(struct search *search, int (*order)(const void *, const void *), struct tally *tally)
{
    *tally = (struct tally){0};
    VEC_SORT(&search->offers, order);
    VEC_EACH (offer, &search->offers) {
        offer->chosen = false;
        if (offer->forced)
            count_in(tally, offer);
    }
    VEC_EACH (offer, &search->offers)
        if (!offer->chosen && tally->nodes < search->most && (search->request->most_nodes || !is_enough(search, tally)))
            count_in(tally, offer);
    return is_enough(search, tally);
}

/* Swaps chosen nodes for better-ranked ones wherever there is still enough. */
static void improve(struct search *search, struct tally *tally)
{
    struct offer *offers = search->offers.items;
    VEC_SORT(&search->offers, by_rank);
    for (size_t worse = search->offers.count; worse--;) {
        if (!offers[worse].chosen || offers[worse].forced)
            continue;
        count_out(tally, &offers[worse]);
        for (size_t better = 0; better <= worse; better++) {
            if (offers[better].chosen)
                continue;
            count_in(tally, &offers[better]);
            if (is_enough(search, tally))
                break;
            count_out(tally, &offers[better]);
        }
    }
}

static bool choose_contiguous(struct search *search)
{
    struct offer *offers = search->offers.items;
    size_t count = search->offers.count, forced = 0;
    VEC_SORT(&search->offers, by_node);
    VEC_EACH (offer, &search->offers) {
        forced += offer->forced;
        offer->chosen = false;
    }
    for (size_t first = 0; first < count; first++) {
        struct tally tally = {0};
        size_t end = first, missing = forced;
        while (end < count && offers[end].node - offers[first].node == end - first && tally.nodes < search->most) {
            missing -= offers[end].forced;
            count_in(&tally, &offers[end++]);
            if (!missing && is_enough(search, &tally))
                return true;
        }
        while (end > first)
            count_out(&tally, &offers[--end]);
    }
    return false;
}

static bool choose_nodes(struct search *search, const struct node_choice *choice)
{
    struct tally tally;
    if (search->offers.count < search->fewest || (choice->quotas.count && !meet_quotas(search, choice)))
        return false;
    if (search->request->contiguous)
        return choose_contiguous(search);
    if (search->fewest == 1 && !search->request->most_nodes && !search->demand->required.count &&
        !choice->quotas.count && choose_one(search))
        return true;
    if (!choose_largest(search, by_gpus, &tally) &&
        !(search->request->job_gpus.count && choose_largest(search, by_tasks, &tally)))
        return false;
    improve(search, &tally);
    return true;
}

/* Deals `left` out in turns of `turn`, as far as each offer's `most` allows. `field` is an offset into a portion. */
static void deal(struct search *search, size_t field, uint64_t left, uint32_t turn)
{
    for (uint64_t level = turn; left; level += turn) {
        VEC_EACH (offer, &search->offers) {
            uint32_t *given = (uint32_t *)((char *)&offer->given + field);
            uint64_t most = MIN(*(uint32_t *)((char *)&offer->most + field), level);
            uint64_t more = most > *given ? MIN(most - *given, left) : 0;
            *given += (uint32_t)more;
            left -= more;
        }
    }
}

static void share_out(struct search *search, struct placement *placement)
{
    const struct request *request = search->request;
    uint64_t tasks = 0, gpus = 0;
    size_t kept = 0;
    VEC_EACH (offer, &search->offers) {
        if (offer->chosen) {
            tasks += offer->given.tasks;
            gpus += offer->given.job_gpus;
            search->offers.items[kept++] = *offer;
        }
    }
    search->offers.count = kept;
    VEC_SORT(&search->offers, by_node);

    uint32_t turn = request->pack ? MOST_TASKS : MAX(request->plane_size, request->task_group);
    deal(search, offsetof(struct portion, tasks), request->tasks - MIN(tasks, request->tasks), turn);
    deal(search, offsetof(struct portion, job_gpus), request->job_gpus.count - gpus, 1);
    VEC_EACH (offer, &search->offers) {
        struct fit fit = fit_on(search, offer->node);
        struct part part = {
            .node = offer->node, .tasks = offer->given.tasks, .mem_mb = fit_memory_mb(&fit, offer->given)};
        fit_choose(&fit, offer->given, &part.pool);
        VEC_PUSH(placement, part);
    }
}

bool place(const struct demand *demand, const struct pool *pools, const bool *usable, struct placement *placement)
{
    const struct request *request = &demand->request;
    struct search search = {.demand = demand, .request = request, .free = pools, .fewest = request->min_nodes};
    search.most = request->max_nodes ? request->max_nodes : SIZE_MAX;
    if (request->min_nodes <= demand->partition->max_nodes && request->most_nodes)
        search.most = MIN(search.most, demand->partition->max_nodes);
    if (request->tasks)
        search.most = MIN(search.most, divide_up(request->tasks, request->task_group));
    if (request->job_gpus.count)
        search.most = MIN(search.most, request->job_gpus.count);

    bool placed = false;
    for (size_t i = 0; i < demand->choices.count && !placed && search.fewest <= search.most; i++)
        placed = gather_offers(&search, &demand->choices.items[i], usable) &&
                 choose_nodes(&search, &demand->choices.items[i]);
    if (placed && placement)
        share_out(&search, placement);
    VEC_FREE(&search.offers);
    return placed;
}
