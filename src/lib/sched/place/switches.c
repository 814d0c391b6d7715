#include "lib/sched/place/switches.h"

#include "lib/base/arena.h"

/* The offers under one lowest switch, or in one block. */
struct leaf {
    struct offer *offers; /* forced ones first, then the largest */
    size_t count, forced; /* with segments, `count` is a multiple of their size */
    uint64_t tasks, gpus;
};

struct domain_choice {
    const struct domain *domain;
    size_t nodes;
};

struct switch_search {
    const struct node_search *search;
    const struct node_choice *choice;
    struct placement *placement;
    struct arena arena;
    struct leaf *leaves; /* the last is of nodes that topology.conf leaves out */
    size_t forced;
    size_t fewest, most; /* nodes */
    size_t max_leaves;
    uint32_t top_level;
};

static void switch_search_done(struct switch_search *survey)
{
    arena_done(&survey->arena);
}

static size_t leaf_of(const struct cluster *cluster, uint32_t node)
{
    return MIN(cluster->nodes.items[node].leaf, cluster->leaf_count);
}

static int by_use(const void *a, const void *b)
{
    const struct offer *x = a, *y = b;
    return x->forced != y->forced ? COMPARE(y->forced, x->forced) : offers_by_size(a, b);
}

static void total_up(struct leaf *leaf, const struct request *request)
{
    if (request->segment > 1 || request->spread_segments) {
        sort(leaf->offers, leaf->count, sizeof(struct offer), by_use);
        leaf->count -= leaf->count % request->segment;
    }
    if (request->spread_segments)
        leaf->count = MIN(leaf->count, request->segment);
    for (const struct offer *offer = leaf->offers; offer < leaf->offers + leaf->count; offer++) {
        leaf->forced += offer->forced;
        leaf->tasks += offer->most.tasks;
        leaf->gpus += offer->most.job_gpus;
    }
}

static void sort_into_leaves(struct switch_search *survey, uint32_t heaviest)
{
    const struct node_search *search = survey->search;
    const struct cluster *cluster = search->demand->cluster;
    struct offer *room = ARENA_NEW(&survey->arena, struct offer, search->offers.count);
    struct leaf *leaves = survey->leaves = ARENA_NEW(&survey->arena, struct leaf, cluster->leaf_count + 1);
    survey->forced = 0;
    VEC_EACH (offer, &search->offers)
        leaves[leaf_of(cluster, offer->node)].count++;
    for (struct leaf *leaf = leaves; leaf <= leaves + cluster->leaf_count; leaf++) {
        leaf->offers = room;
        room += leaf->count;
        leaf->count = 0;
    }
    VEC_EACH (offer, &search->offers) {
        struct leaf *leaf = &leaves[leaf_of(cluster, offer->node)];
        survey->forced += offer->forced;
        if (offer->forced || cluster->nodes.items[offer->node].weight <= heaviest)
            leaf->offers[leaf->count++] = *offer;
    }
    for (struct leaf *leaf = leaves; leaf <= leaves + cluster->leaf_count; leaf++)
        total_up(leaf, search->request);
}

static struct leaf sum_of(struct leaf a, const struct leaf *b)
{
    return (struct leaf){.offers = NULL,
                         .count = a.count + b->count,
                         .forced = a.forced + b->forced,
                         .tasks = a.tasks + b->tasks,
                         .gpus = a.gpus + b->gpus};
}

static bool may_do(const struct switch_search *survey, struct leaf sum)
{
    const struct request *request = survey->search->request;
    return sum.count >= survey->fewest && sum.forced == survey->forced && sum.tasks >= request->tasks &&
           sum.gpus >= request->job_gpus.count;
}

/* With segments, each leaf gives whole ones, and together no more than the job takes. */
static bool try_leaves(const struct switch_search *survey, const struct leaf *leaves, size_t count)
{
    struct node_search search = *survey->search;
    uint32_t segment = search.request->segment;
    size_t spare = segment > 1 ? survey->most - survey->most % segment : SIZE_MAX;
    search.offers = (struct offers){0};
    for (size_t i = 0; segment > 1 && i < count; i++)
        spare -= MIN(spare, divide_up(leaves[i].forced, segment) * segment);
    for (const struct leaf *leaf = leaves; leaf < leaves + count; leaf++) {
        size_t owed = segment > 1 ? divide_up(leaf->forced, segment) * segment : 0,
               more = MIN(spare, leaf->count - owed);
        spare -= more;
        for (size_t i = 0; i < owed + more; i++)
            VEC_PUSH(&search.offers, leaf->offers[i]);
    }
    search.fewest = segment > 1 ? MAX(search.offers.count, survey->fewest) : survey->fewest;
    search.most = survey->most;
    bool placed = search.fewest <= search.most && node_search_choose(&search, survey->choice, survey->placement);
    VEC_FREE(&search.offers);
    return placed;
}

static int by_need_then_size(const void *a, const void *b)
{
    const struct leaf *x = a, *y = b;
    if (!x->forced != !y->forced)
        return COMPARE(y->forced, x->forced);
    if (x->gpus != y->gpus || x->tasks != y->tasks)
        return x->gpus != y->gpus ? COMPARE(y->gpus, x->gpus) : COMPARE(y->tasks, x->tasks);
    return x->count != y->count ? COMPARE(y->count, x->count) : COMPARE(x->offers, y->offers);
}

/* The fullest leaves, and for the rest the smallest that will do. */
static bool try_domain(struct switch_search *survey, const struct domain *domain)
{
    struct leaf *leaves = ARENA_NEW(&survey->arena, struct leaf, domain->leaf_count), sum = {0};
    size_t count = 0;
    for (size_t i = 0; i < domain->leaf_count; i++)
        if (survey->leaves[domain->leaves[i]].count)
            leaves[count++] = survey->leaves[domain->leaves[i]];
    sort(leaves, count, sizeof(*leaves), by_need_then_size);
    for (size_t last = 0; last < MIN(count, survey->max_leaves); sum = sum_of(sum, &leaves[last++])) {
        struct leaf fullest = leaves[last];
        size_t tightest = last;
        for (size_t i = last + 1; i < count; i++)
            if (leaves[i].count < leaves[tightest].count && may_do(survey, sum_of(sum, &leaves[i])))
                tightest = i;
        leaves[last] = leaves[tightest];
        if (tightest != last && try_leaves(survey, leaves, last + 1))
            return true;
        leaves[last] = fullest;
        if (may_do(survey, sum_of(sum, &fullest)) && try_leaves(survey, leaves, last + 1))
            return true;
    }
    return false;
}

static int by_level_then_size(const void *a, const void *b)
{
    const struct domain_choice *x = a, *y = b;
    if (x->domain->level != y->domain->level)
        return COMPARE(x->domain->level, y->domain->level);
    return x->nodes != y->nodes ? COMPARE(x->nodes, y->nodes) : COMPARE(x->domain->leaves[0], y->domain->leaves[0]);
}

static void consider(const struct switch_search *survey, const struct domain *domain, struct domain_choice *all,
                     size_t *count)
{
    struct leaf sum = {0};
    for (size_t i = 0; i < domain->leaf_count; i++)
        sum = sum_of(sum, &survey->leaves[domain->leaves[i]]);
    if (domain->level <= survey->top_level && may_do(survey, sum))
        all[(*count)++] = (struct domain_choice){.domain = domain, .nodes = sum.count};
}

static bool try_domains(struct switch_search *survey, size_t fewest, size_t most)
{
    const struct cluster *cluster = survey->search->demand->cluster;
    struct domain strays = {.leaves = &(uint32_t){(uint32_t)cluster->leaf_count}, .leaf_count = 1};
    struct domain_choice *all = ARENA_NEW(&survey->arena, struct domain_choice, cluster->domains.count + 1);
    size_t count = 0;
    survey->fewest = fewest;
    survey->most = most;
    VEC_EACH (domain, &cluster->domains)
        consider(survey, domain, all, &count);
    consider(survey, &strays, all, &count);
    sort(all, count, sizeof(*all), by_level_then_size);
    for (size_t i = 0; i < count; i++)
        if (try_domain(survey, all[i].domain))
            return true;
    return false;
}

/* Unless it names a segment size, a job has as few blocks as its size allows, and neighbouring ones. With
 * --consolidate-segments they need only be neighbours. */
static void set_bounds(struct switch_search *survey, size_t nodes)
{
    const struct request *request = survey->search->request;
    const struct cluster *cluster = survey->search->demand->cluster;
    survey->max_leaves = request->max_switches ? request->max_switches : SIZE_MAX;
    survey->top_level = UNLIMITED;
    if (!cluster->settings.network.blocks || (request->segment && !request->consolidate_segments))
        return;
    size_t block = cluster->domains.items[0].size;
    if (request->segment) { /* it spans as many blocks as its segments need */
        size_t in_each = request->spread_segments ? 1 : MAX(block / request->segment, 1);
        nodes = divide_up(divide_up(nodes, request->segment), in_each) * block;
    } else {
        survey->max_leaves = MIN(survey->max_leaves, divide_up(nodes, block));
    }
    VEC_EACH (domain, &cluster->domains)
        if (domain->size >= nodes)
            survey->top_level = MIN(survey->top_level, domain->level);
}

/* A job that takes as many as it can gets the most that the rules allow. */
static bool try_fewer(struct switch_search *survey, size_t nodes)
{
    size_t good = 0, least = survey->search->fewest, limit = nodes;
    while (MAX(good + 1, least) <= limit) {
        size_t probe = limit - (limit - MAX(good + 1, least)) / 2;
        set_bounds(survey, probe);
        if (try_domains(survey, probe, survey->search->request->segment > 1 ? nodes : probe))
            good = probe;
        else
            limit = probe - 1;
    }
    set_bounds(survey, good);
    return good && try_domains(survey, good, good);
}

/* What the job would take were all nodes equally near: how many, and the heaviest. 0 if it does not fit. */
static size_t choose_freely(const struct node_search *search, const struct node_choice *choice,
                            struct placement *placement, uint32_t *heaviest)
{
    struct node_search plain = *search;
    size_t nodes = 0;
    plain.offers = (struct offers){0};
    VEC_EACH (offer, &search->offers)
        VEC_PUSH(&plain.offers, *offer);
    bool fits = node_search_choose(&plain, choice, placement);
    for (const struct offer *offer = plain.offers.items; fits && offer < plain.offers.items + plain.offers.count;
         offer++) {
        nodes += offer->chosen;
        *heaviest = MAX(*heaviest, offer->chosen ? search->demand->cluster->nodes.items[offer->node].weight : 0);
    }
    VEC_FREE(&plain.offers);
    return nodes;
}

bool switches_choose(const struct node_search *search, const struct node_choice *choice, struct placement *placement)
{
    SCOPED(switch_search, survey);
    uint32_t heaviest = 0, segment = MAX(search->request->segment, 1);
    size_t nodes = choose_freely(search, choice, placement, &heaviest);
    if (nodes <= 1)
        return nodes;
    survey = (struct switch_search){.search = search, .choice = choice, .placement = placement};
    if (!search->request->wants_many_nodes && nodes > segment)
        nodes = MIN(divide_up(nodes, segment) * segment, search->most);
    struct request whole = *search->request; /* one that is smaller than a segment is one */
    struct node_search within = *search;
    whole.segment = MIN(whole.segment, (uint32_t)nodes);
    within.request = &whole;
    survey.search = &within;

    set_bounds(&survey, nodes);
    sort_into_leaves(&survey, heaviest);
    if (try_domains(&survey, nodes, nodes))
        return true;
    sort_into_leaves(&survey, UNLIMITED);
    if (try_domains(&survey, nodes, nodes))
        return true;
    return whole.max_nodes ? try_fewer(&survey, nodes)
                           : nodes < search->most && try_domains(&survey, nodes, search->most);
}
