#include "lib/sched/place/node_search.h"

#include "lib/sched/place/choose.h"

static struct fit fit_on(const struct node_search *search, uint32_t node)
{
    struct fit fit = demand_fit(search->demand, node, &search->free[node]);
    fit.request = search->request;
    return fit;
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

/* Lowers the offer until GPUs and cores can really be chosen for it. */
static bool shrink(const struct node_search *search, struct offer *offer)
{
    struct fit fit = fit_on(search, offer->node);
    struct choice choice;
    for (enum shortage shortage; (shortage = fit_choose(&fit, offer->most, &choice));) {
        bool about_cpus = shortage == SHORT_OF_CPUS || shortage == SHORT_OF_NEAR_CORES;
        bool fewer_tasks = offer->most.tasks > offer->least.tasks && (about_cpus || search->request->group_gpus.count);
        bool fewer_gpus = offer->most.job_gpus > offer->least.job_gpus;
        if (search->most == 1 || (!fewer_tasks && !fewer_gpus))
            return false;
        if (fewer_gpus && !(shortage == SHORT_OF_CPUS && fewer_tasks))
            offer->most.job_gpus--;
        else
            offer->most.tasks--;
    }
    return true;
}

bool node_search_make_offer(struct node_search *search, struct offer *offer)
{
    const struct request *request = search->request;
    struct fit fit = fit_on(search, offer->node);
    if (!fit.free->cpu_count || fit_check(&fit, offer->least) != SHORT_OF_NOTHING)
        return false;
    offer->most = offer->least;
    if (!request->arbitrary)
        stretch(&fit, &offer->most, &offer->most.tasks,
                request->tasks_per_node ? MIN(request->tasks, request->tasks_per_node) : request->tasks);
    stretch(&fit, &offer->most, &offer->most.job_gpus, MIN(request->job_gpus.count, NODE_MAX_GPUS));
    if (!fit_is_choosy(&fit))
        return true;
    search->choosy = true;
    return shrink(search, offer);
}

static void rank_for(struct node_search *search, struct portion even)
{
    VEC_EACH (offer, &search->offers) {
        struct fit fit = fit_on(search, offer->node);
        struct portion likely = {.tasks = MAX(offer->least.tasks, MIN(even.tasks, offer->most.tasks)),
                                 .job_gpus = MIN(even.job_gpus, offer->most.job_gpus)};
        offer->rank = rank_of(&fit, likely, even);
        offer->rank.keys[RANK_SLEEP] = offer->sleep;
    }
}

void node_search_rank(struct node_search *search, size_t nodes)
{
    const struct request *request = search->request;
    search->ranked_for = nodes;
    rank_for(search, (struct portion){.tasks = (uint32_t)divide_up(request->tasks, nodes),
                                      .job_gpus = (uint32_t)divide_up(request->job_gpus.count, nodes)});
}

static size_t count_chosen(const struct node_search *search)
{
    size_t count = 0;
    VEC_EACH (offer, &search->offers)
        count += offer->chosen;
    return count;
}

/* How many nodes a job takes is known only once they are chosen, and decides which GPUs each would give. */
static bool choose_ranked(struct node_search *search, const struct node_choice *choice)
{
    if (!offers_choose(search, choice))
        return false;
    if (!search->ranked_for || !request_wants_gpus(search->request) || count_chosen(search) == search->ranked_for)
        return true;
    node_search_rank(search, MAX(count_chosen(search), 1));
    return offers_choose(search, choice);
}

/* The nodes were ranked for the larger shares. A smaller one may do better elsewhere, as one GPU does on a broken pair.
 */
static void move_least_share(struct node_search *search)
{
    struct portion least = {.tasks = UINT32_MAX, .job_gpus = UINT32_MAX};
    bool uneven = false;
    VEC_EACH (offer, &search->offers) {
        if (!offer->chosen)
            continue;
        uneven |=
            least.tasks != UINT32_MAX && (least.tasks != offer->given.tasks || least.job_gpus != offer->given.job_gpus);
        least = (struct portion){.tasks = MIN(least.tasks, offer->given.tasks),
                                 .job_gpus = MIN(least.job_gpus, offer->given.job_gpus)};
    }
    if (!uneven || count_chosen(search) == search->offers.count)
        return;
    rank_for(search, least);
    offers_move(search, least);
}

/* Returns the offer that cannot take its share, or NULL. */
static struct offer *share_out(struct node_search *search, const struct node_choice *nodes, struct placement *placement)
{
    offers_deal(search);
    if (search->ranked_for > 1 && request_wants_gpus(search->request) && !nodes->quotas.count &&
        !search->request->contiguous)
        move_least_share(search);
    placement->count = 0;
    VEC_EACH (offer, &search->offers) {
        struct fit fit = fit_on(search, offer->node);
        struct choice choice;
        if (!offer->chosen)
            continue;
        if (fit_choose(&fit, offer->given, &choice) != SHORT_OF_NOTHING)
            return offer;

        uint64_t unconsumed = choice.pool.gpus & fit.node->unconsumed_gpus;
        choice.pool.gpus &= ~unconsumed;
        VEC_PUSH(placement,
                 (struct part){.node = offer->node,
                               .tasks = offer->given.tasks,
                               .mem_mb = fit_memory_mb(&fit, offer->given),
                               .pool = choice.pool,
                               .unconsumed_gpus = unconsumed,
                               .sharing = search->request->exclusive ? SHARING_NONE : search->request->slices.sharing});
    }
    return NULL;
}

/* A node that can take its most may fail on less, as when three linked GPUs are free but no pair. Each failure lowers
 * its offer, so this ends. */
bool node_search_choose(struct node_search *search, const struct node_choice *choice, struct placement *placement)
{
    while (choose_ranked(search, choice)) {
        struct offer *failed = placement ? share_out(search, choice, placement) : NULL;
        if (!failed)
            return true;
        failed->most = failed->given;
        if (shrink(search, failed))
            continue;
        if (failed->forced)
            return false;
        VEC_SWAP_OUT(&search->offers, failed - search->offers.items);
    }
    return false;
}
