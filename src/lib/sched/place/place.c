#include "lib/sched/place/place.h"

#include "lib/sched/place/choose.h"
#include "lib/sched/place/offers.h"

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

/* Lowers the offer until GPUs and cores can really be chosen for it. */
static bool shrink(const struct search *search, struct offer *offer)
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

/* False if the node can offer nothing. */
static bool make_offer(struct search *search, struct offer *offer)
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

static uint32_t times_required(const struct demand *demand, uint32_t node, size_t *cursor)
{
    uint32_t times = 0;
    for (; *cursor < demand->required.count && demand->required.items[*cursor] == node; ++*cursor)
        times++;
    return times;
}

/* Whether the last offer, or all so far, will plainly do. */
static bool is_plainly_enough(const struct search *search, struct portion *sum)
{
    const struct request *request = search->request;
    struct portion last = search->offers.items[search->offers.count - 1].most;
    *sum = (struct portion){sum->tasks + last.tasks, sum->job_gpus + last.job_gpus};
    if (search->fewest == 1 && last.tasks >= request->tasks && last.job_gpus >= request->job_gpus.count)
        return true;
    return !search->choosy && search->offers.count >= search->fewest && search->offers.count <= search->most &&
           sum->tasks >= request->tasks && sum->job_gpus >= request->job_gpus.count;
}

enum gathered { GATHERED, LACKS_REQUIRED, PLAINLY_ENOUGH };

static enum gathered gather_offers(struct search *search, const struct node_choice *choice, struct room room,
                                   bool any_will_do)
{
    const struct demand *demand = search->demand;
    const struct numbers *nodes = room.among ? room.among : &choice->nodes;
    struct portion least = least_portion(search->request), sum = {0};
    size_t cursor = 0;
    any_will_do &= !demand->required.count && !choice->quotas.count && !search->request->contiguous &&
                   (!search->request->by_switches || search->most == 1);
    search->offers.count = 0;
    VEC_EACH (node, nodes) {
        if (room.among && demand->choices.count > 1 && !numbers_has(&choice->nodes, *node))
            continue;
        uint32_t required = times_required(demand, *node, &cursor);
        struct offer offer = {.node = *node, .least = least, .forced = required};
        if (search->request->arbitrary)
            offer.least.tasks = required;
        bool offers = (!room.usable || room.usable[*node]) && make_offer(search, &offer);
        if (offers)
            VEC_PUSH(&search->offers, offer);
        else if (required)
            return LACKS_REQUIRED;
        if (offers && any_will_do && is_plainly_enough(search, &sum))
            return PLAINLY_ENOUGH;
    }
    return cursor == demand->required.count ? GATHERED : LACKS_REQUIRED;
}

static void rank_for(struct search *search, struct portion even)
{
    VEC_EACH (offer, &search->offers) {
        struct fit fit = fit_on(search, offer->node);
        struct portion likely = {MAX(offer->least.tasks, MIN(even.tasks, offer->most.tasks)),
                                 MIN(even.job_gpus, offer->most.job_gpus)};
        offer->rank = rank_of(&fit, likely, even);
    }
}

/* A node is judged by what it would get if the job were shared evenly among that many. */
static void rank_offers(struct search *search, size_t nodes)
{
    const struct request *request = search->request;
    search->ranked_for = nodes;
    rank_for(search, (struct portion){(uint32_t)divide_up(request->tasks, nodes),
                                      (uint32_t)divide_up(request->job_gpus.count, nodes)});
}

static size_t count_chosen(const struct search *search)
{
    size_t count = 0;
    VEC_EACH (offer, &search->offers)
        count += offer->chosen;
    return count;
}

/* How many nodes a job takes is known only once they are chosen, and decides which GPUs each would give. */
static bool choose_ranked(struct search *search, const struct node_choice *choice)
{
    if (!offers_choose(search, choice))
        return false;
    if (!search->ranked_for || !request_wants_gpus(search->request) || count_chosen(search) == search->ranked_for)
        return true;
    rank_offers(search, MAX(count_chosen(search), 1));
    return offers_choose(search, choice);
}

/* The nodes were ranked for the larger shares. A smaller one may do better elsewhere, as one GPU does on a broken pair.
 */
static void move_least_share(struct search *search)
{
    struct portion least = {UINT32_MAX, UINT32_MAX};
    bool uneven = false;
    VEC_EACH (offer, &search->offers) {
        if (!offer->chosen)
            continue;
        uneven |=
            least.tasks != UINT32_MAX && (least.tasks != offer->given.tasks || least.job_gpus != offer->given.job_gpus);
        least = (struct portion){MIN(least.tasks, offer->given.tasks), MIN(least.job_gpus, offer->given.job_gpus)};
    }
    if (!uneven || count_chosen(search) == search->offers.count)
        return;
    rank_for(search, least);
    offers_move(search, least);
}

/* Returns the offer that cannot take its share, or NULL. */
static struct offer *share_out(struct search *search, const struct node_choice *nodes, struct placement *placement)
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
        VEC_PUSH(placement,
                 (struct part){offer->node, offer->given.tasks, fit_memory_mb(&fit, offer->given), choice.pool});
    }
    return NULL;
}

/* A node that can take its most may fail on less, as when three linked GPUs are free but no pair. Each failure lowers
 * its offer, so this ends. */
bool search_choose(struct search *search, const struct node_choice *choice, struct placement *placement)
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

static bool choose_and_share(struct search *search, const struct node_choice *choice, struct placement *placement)
{
    return search->request->by_switches && search->most > 1 ? switches_choose(search, choice, placement)
                                                            : search_choose(search, choice, placement);
}

/* A job without GPUs would rather have several nodes without them than one with, unless the site's weights disagree. */
static bool try_sparing_gpus(const struct search *search, const struct node_choice *choice, struct placement *placement)
{
    const struct node *nodes = search->demand->cluster->nodes.items;
    uint64_t lightest = UINT64_MAX;
    if (request_uses_gpus(search->request) || search->request->wants_many_nodes || search->most == 1)
        return false;
    VEC_EACH (offer, &search->offers)
        if (nodes[offer->node].gpu_count && !offer->forced)
            lightest = MIN(lightest, nodes[offer->node].weight);
    struct search sparing = *search;
    sparing.offers = (__typeof__(sparing.offers)){0};
    VEC_EACH (offer, &search->offers)
        if (lightest != UINT64_MAX &&
            (offer->forced || (!nodes[offer->node].gpu_count && nodes[offer->node].weight <= lightest)))
            VEC_PUSH(&sparing.offers, *offer);
    bool placed = choose_and_share(&sparing, choice, placement);
    VEC_FREE(&sparing.offers);
    return placed;
}

static bool try_choice(struct search *search, const struct node_choice *choice, struct room room,
                       struct placement *placement)
{
    SCOPED(placement, unwanted);
    enum gathered gathered = gather_offers(search, choice, room, !placement);
    if (gathered != GATHERED || search->offers.count < search->fewest)
        return gathered == PLAINLY_ENOUGH;
    placement = placement || !search->choosy ? placement : &unwanted;
    search->ranked_for = 0;
    if (placement && search->offers.count > search->fewest)
        rank_offers(search, search->fewest);
    return try_sparing_gpus(search, choice, placement) || choose_and_share(search, choice, placement);
}

bool place(const struct demand *demand, const struct pool *pools, const bool *usable, struct placement *placement)
{
    return place_in(demand, (struct room){pools, usable}, placement);
}

bool place_in(const struct demand *demand, struct room room, struct placement *placement)
{
    const struct request *request = &demand->request;
    struct search search = {demand, request, room.pools, .fewest = request->min_nodes,
                            .most = demand_max_nodes(demand)};
    bool placed = false, is_hopeless = search.fewest > search.most || (room.among && room.among->count < search.fewest);
    for (size_t i = 0; i < demand->choices.count && !placed && !is_hopeless; i++)
        placed = try_choice(&search, &demand->choices.items[i], room, placement);
    if (placement && !placed)
        placement_done(placement);
    VEC_FREE(&search.offers);
    return placed;
}
