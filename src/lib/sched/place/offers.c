#include "lib/sched/place/offers.h"

/* The sum of some offers. */
struct offer_sum {
    size_t nodes;
    uint64_t tasks, gpus;
};

static void count_in(struct offer_sum *sum, struct offer *offer)
{
    offer->chosen = true;
    sum->nodes++;
    sum->tasks += offer->most.tasks;
    sum->gpus += offer->most.job_gpus;
}

static void count_out(struct offer_sum *sum, struct offer *offer)
{
    offer->chosen = false;
    sum->nodes--;
    sum->tasks -= offer->most.tasks;
    sum->gpus -= offer->most.job_gpus;
}

static bool is_enough(const struct node_search *search, const struct offer_sum *sum)
{
    return sum->nodes >= search->fewest && sum->nodes <= search->most && sum->tasks >= search->request->tasks &&
           sum->gpus >= search->request->job_gpus.count;
}

static int by_rank(const void *a, const void *b)
{
    const struct offer *x = a, *y = b;
    int order = rank_compare(&x->rank, &y->rank);
    return order ? order : COMPARE(x->node, y->node);
}

static int by_tasks(const void *a, const void *b)
{
    const struct offer *x = a, *y = b;
    if (x->most.tasks != y->most.tasks)
        return COMPARE(y->most.tasks, x->most.tasks);
    return x->most.job_gpus != y->most.job_gpus ? COMPARE(y->most.job_gpus, x->most.job_gpus) : by_rank(a, b);
}

int offers_by_size(const void *a, const void *b)
{
    const struct offer *x = a, *y = b;
    return x->most.job_gpus != y->most.job_gpus ? COMPARE(y->most.job_gpus, x->most.job_gpus) : by_tasks(a, b);
}

static int by_node(const void *a, const void *b)
{
    return COMPARE(((const struct offer *)a)->node, ((const struct offer *)b)->node);
}

/* Forces the largest offers in each quota's set. A node counts towards one quota only. */
static bool meet_quotas(struct node_search *search, const struct node_choice *choice)
{
    VEC_SORT(&search->offers, by_tasks);
    VEC_EACH (quota, &choice->quotas) {
        uint32_t missing = quota->count;
        for (int forced = 1; forced >= 0 && quota->nodes.count; forced--) {
            VEC_EACH (offer, &search->offers) {
                if (missing && !offer->chosen && offer->forced == forced && numbers_has(&quota->nodes, offer->node)) {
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

static bool choose_one(struct node_search *search)
{
    struct offer *best = NULL;
    VEC_EACH (offer, &search->offers)
        if (offer->most.tasks >= search->request->tasks && offer->most.job_gpus >= search->request->job_gpus.count &&
            (!best || by_rank(offer, best) < 0))
            best = offer;
    if (best)
        best->chosen = true;
    return best;
}

/* The forced offers, then the largest until there is enough. */
static bool choose_largest(struct node_search *search, int (*order)(const void *, const void *), struct offer_sum *sum)
{
    *sum = (struct offer_sum){0};
    VEC_SORT(&search->offers, order);
    VEC_EACH (offer, &search->offers) {
        offer->chosen = false;
        if (offer->forced)
            count_in(sum, offer);
    }
    VEC_EACH (offer, &search->offers)
        if (!offer->chosen && sum->nodes < search->most &&
            (search->request->wants_many_nodes || !is_enough(search, sum)))
            count_in(sum, offer);
    return is_enough(search, sum);
}

/* Swaps chosen nodes for better-ranked ones wherever there is still enough. */
static void improve(struct node_search *search, struct offer_sum *sum)
{
    struct offer *offers = search->offers.items;
    VEC_SORT(&search->offers, by_rank);
    for (size_t worse = search->offers.count, taken = 0; worse--;) {
        if (!offers[worse].chosen || offers[worse].forced)
            continue;
        while (taken < worse && offers[taken].chosen)
            taken++;
        count_out(sum, &offers[worse]);
        for (size_t better = MIN(taken, worse); better <= worse; better++) {
            if (offers[better].chosen)
                continue;
            count_in(sum, &offers[better]);
            if (is_enough(search, sum))
                break;
            count_out(sum, &offers[better]);
        }
    }
}

static bool choose_contiguous(struct node_search *search)
{
    struct offer *offers = search->offers.items;
    size_t count = search->offers.count, forced = 0;
    VEC_SORT(&search->offers, by_node);
    VEC_EACH (offer, &search->offers) {
        forced += offer->forced;
        offer->chosen = false;
    }
    for (size_t first = 0; first < count; first++) {
        struct offer_sum sum = {0};
        size_t end = first, missing = forced;
        while (end < count && offers[end].node - offers[first].node == end - first && sum.nodes < search->most) {
            missing -= offers[end].forced;
            count_in(&sum, &offers[end++]);
            if (!missing && is_enough(search, &sum))
                return true;
        }
        while (end > first)
            count_out(&sum, &offers[--end]);
    }
    return false;
}

static bool choose_nodes(struct node_search *search, const struct node_choice *choice)
{
    struct offer_sum sum;
    if (search->offers.count < search->fewest || (choice->quotas.count && !meet_quotas(search, choice)))
        return false;
    if (search->request->contiguous)
        return choose_contiguous(search);
    if (search->fewest == 1 && !search->request->wants_many_nodes && !search->demand->required.count &&
        !choice->quotas.count && choose_one(search))
        return true;
    if (!choose_largest(search, offers_by_size, &sum) &&
        !(search->request->job_gpus.count && choose_largest(search, by_tasks, &sum)))
        return false;
    improve(search, &sum);
    return true;
}

bool offers_choose(struct node_search *search, const struct node_choice *choice)
{
    VEC_EACH (offer, &search->offers)
        offer->chosen = false;
    if (!choose_nodes(search, choice))
        return false;
    for (size_t i = 1; i < search->offers.count; i++)
        if (search->offers.items[i - 1].node > search->offers.items[i].node)
            VEC_SORT(&search->offers, by_node);
    return true;
}

enum dealt { DEAL_TASKS, DEAL_GPUS };

/* Deals `left` out among the chosen offers in turns of `turn`, as far as each one's most allows. */
static void deal(struct node_search *search, enum dealt what, uint64_t left, uint32_t turn)
{
    for (uint64_t level = turn; left; level += turn) {
        VEC_EACH (offer, &search->offers) {
            if (!offer->chosen)
                continue;
            uint32_t *given = what == DEAL_TASKS ? &offer->given.tasks : &offer->given.job_gpus;
            uint64_t most = MIN(what == DEAL_TASKS ? offer->most.tasks : offer->most.job_gpus, level);
            uint64_t more = most > *given ? MIN(most - *given, left) : 0;
            *given += (uint32_t)more;
            left -= more;
        }
    }
}

static int by_links(const void *a, const void *b)
{
    const uint32_t *x = ((const struct offer *)a)->rank.keys, *y = ((const struct offer *)b)->rank.keys;
    int order = COMPARE(x[RANK_UNLINKED], y[RANK_UNLINKED]);
    if (!order)
        order = COMPARE(x[RANK_LINKS], y[RANK_LINKS]);
    return order ? order : by_node(a, b);
}

/* Where it does not come out even, the best-linked nodes get the most GPUs. */
void offers_deal(struct node_search *search)
{
    const struct request *request = search->request;
    uint64_t tasks = 0, gpus = 0;
    VEC_EACH (offer, &search->offers) {
        offer->given = offer->chosen ? offer->least : (struct portion){0};
        tasks += offer->given.tasks;
        gpus += offer->given.job_gpus;
    }
    bool links_first = search->ranked_for > 1 && (request->job_gpus.count || request->group_gpus.count);
    uint32_t turn = request->pack ? MAX_TASKS : MAX(request->plane_size, request->task_group);
    if (links_first)
        VEC_SORT(&search->offers, by_links);
    deal(search, DEAL_TASKS, request->tasks - MIN(tasks, request->tasks), turn);
    deal(search, DEAL_GPUS, request->job_gpus.count - gpus, 1);
    if (links_first)
        VEC_SORT(&search->offers, by_node);
}

void offers_move(struct node_search *search, struct portion share)
{
    size_t open = 0;
    VEC_SORT(&search->offers, by_rank);
    VEC_EACH (offer, &search->offers) {
        if (offer->chosen && !offer->forced && !memcmp(&offer->given, &share, sizeof(share))) {
            offer->chosen = false;
            open++;
        }
    }
    VEC_EACH (offer, &search->offers) {
        if (open && !offer->chosen && offer->most.tasks >= share.tasks && offer->most.job_gpus >= share.job_gpus) {
            offer->chosen = true;
            offer->given = share;
            open--;
        }
    }
    VEC_SORT(&search->offers, by_node);
}
