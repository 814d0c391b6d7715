#include "lib/sched/place/place.h"

#include "lib/sched/place/switches.h"

static uint32_t times_required(const struct demand *demand, uint32_t node, size_t *cursor)
{
    uint32_t times = 0;
    for (; *cursor < demand->required.count && demand->required.items[*cursor] == node; ++*cursor)
        times++;
    return times;
}

/* Whether the last offer, or all so far, will plainly do. */
static bool is_plainly_enough(const struct node_search *search, struct portion *sum)
{
    const struct request *request = search->request;
    struct portion last = search->offers.items[search->offers.count - 1].most;
    *sum = (struct portion){.tasks = sum->tasks + last.tasks, .job_gpus = sum->job_gpus + last.job_gpus};
    if (search->fewest == 1 && last.tasks >= request->tasks && last.job_gpus >= request->job_gpus.count)
        return true;
    return !search->choosy && search->offers.count >= search->fewest && search->offers.count <= search->most &&
           sum->tasks >= request->tasks && sum->job_gpus >= request->job_gpus.count;
}

/* Whether the job has no rule about which of the nodes that can serve it go together. */
static bool takes_any_nodes(const struct node_search *search, const struct node_choice *choice)
{
    if (search->demand->required.count || choice->quotas.count || search->request->contiguous)
        return false;
    return !search->request->by_switches || search->most == 1;
}

enum gathered { GATHERED, LACKS_REQUIRED, PLAINLY_ENOUGH };

static enum gathered gather_offers(struct node_search *search, const struct node_choice *choice,
                                   struct candidates candidates, bool any_will_do)
{
    const struct demand *demand = search->demand;
    const struct numbers *nodes = candidates.among ? candidates.among : &choice->nodes;
    struct portion least = least_portion(search->request), sum = {0};
    size_t cursor = 0;
    bool may_stop_early = any_will_do && takes_any_nodes(search, choice);
    search->offers.count = 0;
    VEC_EACH (node, nodes) {
        if (candidates.among && demand->choices.count > 1 && !numbers_has(&choice->nodes, *node))
            continue;
        uint32_t required = times_required(demand, *node, &cursor);
        struct offer offer = {.node = *node, .least = least, .forced = required};
        if (demand->sleep && !required) /* one that is required is woken in any case */
            offer.sleep = demand->sleep[*node];
        if (search->request->arbitrary)
            offer.least.tasks = required;
        bool offers = (!candidates.usable || candidates.usable[*node]) && node_search_make_offer(search, &offer);
        search->has_sleepers |= offers && offer.sleep != NODE_AWAKE;
        if (offers)
            VEC_PUSH(&search->offers, offer);
        else if (required)
            return LACKS_REQUIRED;
        if (offers && may_stop_early && is_plainly_enough(search, &sum))
            return PLAINLY_ENOUGH;
    }
    return cursor == demand->required.count ? GATHERED : LACKS_REQUIRED;
}

static bool choose_and_share(struct node_search *search, const struct node_choice *choice, struct placement *placement)
{
    return search->request->by_switches && search->most > 1 ? switches_choose(search, choice, placement)
                                                            : node_search_choose(search, choice, placement);
}

/* A job without GPUs would rather have several nodes without them than one with, unless the site's weights disagree. */
static bool try_sparing_gpus(const struct node_search *search, const struct node_choice *choice,
                             struct placement *placement)
{
    const struct node *nodes = search->demand->cluster->nodes.items;
    uint64_t lightest = UINT64_MAX;
    if (request_uses_gpus(search->request) || search->request->wants_many_nodes || search->most == 1)
        return false;
    VEC_EACH (offer, &search->offers)
        if (nodes[offer->node].gpu_count && !offer->forced)
            lightest = MIN(lightest, nodes[offer->node].weight);
    struct node_search sparing = *search;
    sparing.offers = (struct offers){0};
    VEC_EACH (offer, &search->offers)
        if (lightest != UINT64_MAX &&
            (offer->forced || (!nodes[offer->node].gpu_count && nodes[offer->node].weight <= lightest)))
            VEC_PUSH(&sparing.offers, *offer);
    bool placed = choose_and_share(&sparing, choice, placement);
    VEC_FREE(&sparing.offers);
    return placed;
}

/* A job would rather have more nodes, or worse ones, than wait for one that sleeps more deeply than `deepest`. */
static bool try_without_waking(const struct node_search *search, const struct node_choice *choice,
                               enum node_sleep deepest, struct placement *placement)
{
    size_t at_level[SLEEP_LEVELS] = {0}, within = 0;
    VEC_EACH (offer, &search->offers)
        at_level[offer->sleep]++;
    for (enum node_sleep level = NODE_AWAKE; level <= deepest; level++)
        within += at_level[level];
    if (!at_level[deepest] || within == search->offers.count || within < search->fewest)
        return false;
    struct node_search light = *search;
    light.offers = (struct offers){0};
    VEC_EACH (offer, &search->offers)
        if (offer->sleep <= deepest)
            VEC_PUSH(&light.offers, *offer);
    bool placed = try_sparing_gpus(&light, choice, placement) || choose_and_share(&light, choice, placement);
    VEC_FREE(&light.offers);
    return placed;
}

static bool try_choice(struct node_search *search, const struct node_choice *choice, struct candidates candidates,
                       struct placement *placement)
{
    SCOPED(placement, unwanted);
    enum gathered gathered = gather_offers(search, choice, candidates, !placement);
    if (gathered != GATHERED || search->offers.count < search->fewest)
        return gathered == PLAINLY_ENOUGH;
    /* Where choosing can fail, only choosing tells whether the job fits. */
    if (!placement && search->choosy)
        placement = &unwanted;
    search->ranked_for = 0;
    if (placement && search->offers.count > search->fewest)
        node_search_rank(search, search->fewest);
    for (enum node_sleep deepest = NODE_AWAKE; search->has_sleepers && deepest < NODE_ASLEEP; deepest++)
        if (placement && !search->request->wants_many_nodes && try_without_waking(search, choice, deepest, placement))
            return true;
    return try_sparing_gpus(search, choice, placement) || choose_and_share(search, choice, placement);
}

/* Tries each count of nodes that the job allows: from the greatest down, or from the least up if it is to take as few
 * as will do. */
static bool try_each_count(struct node_search *search, const struct node_choice *choice, struct candidates candidates,
                           struct placement *placement)
{
    const struct request *request = search->request;
    size_t fewest = search->fewest, most = search->most;
    if (gather_offers(search, choice, candidates, false) != GATHERED || !offers_choose(search, choice))
        return false;
    bool placed = false;
    size_t least = MAX(fewest, 1), greatest = MIN(most, search->offers.count);
    for (size_t tried = 0; !placed && least + tried <= greatest; tried++) {
        size_t count = request->wants_many_nodes ? greatest - tried : least + tried;
        search->fewest = search->most = count;
        placed = node_counts_allow(&request->node_counts, count) && try_choice(search, choice, candidates, placement);
    }
    search->fewest = fewest;
    search->most = most;
    return placed;
}

bool place(const struct demand *demand, const struct pool *pools, const bool *usable, struct placement *placement)
{
    return place_on_candidates(demand, (struct candidates){.pools = pools, .usable = usable}, placement);
}

bool place_on_candidates(const struct demand *demand, struct candidates candidates, struct placement *placement)
{
    struct node_search search = {
        .demand = demand,
        .request = &demand->request,
        .free = candidates.pools,
        .fewest = demand->request.min_nodes,
        .most = demand_max_nodes(demand),
    };
    bool has_too_few = search.fewest > search.most || (candidates.among && candidates.among->count < search.fewest);
    bool placed = false;
    for (size_t i = 0; !has_too_few && !placed && i < demand->choices.count; i++) {
        if (node_counts_allow_all(&demand->request.node_counts))
            placed = try_choice(&search, &demand->choices.items[i], candidates, placement);
        else
            placed = try_each_count(&search, &demand->choices.items[i], candidates, placement);
    }
    if (placement && !placed)
        placement_done(placement);
    VEC_FREE(&search.offers);
    return placed;
}
