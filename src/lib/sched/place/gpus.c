#include "lib/sched/place/gpus.h"

enum { HALF = MAX_EXACT_GPUS / 2, MAX_OF_A_SIZE = 70 /* 4 of 8 */, MEMO_SIZE = 32, MAX_LOSS = 127 };

/* Among sets that are linked equally well, the lowest cost wins. A cost packs the rules into one number, the first rule
 * in the highest bits: far cores, sockets, unfed GPUs, groups lost, distance to a network card, and the set itself. */
enum { FAR_AT = 52, SOCKETS_AT = 45, UNFED_AT = 33, LOSS_AT = 26, NIC_AT = 16 };

#define UNFIT UINT64_MAX

/* The best set so far. */
struct set_walk {
    const struct gpu_search *search;
    uint64_t best, best_cost;
    uint32_t best_score;
    /* Sets with one tag are near the same cores, so the cost of those cores is remembered by tag. */
    uint32_t memo_tags[MEMO_SIZE];
    uint64_t memo_costs[MEMO_SIZE];
};

static bool keeps_socket_rule(const struct gpu_search *search, uint64_t set)
{
    const uint64_t *sockets_of = search->topology->sockets_of;
    EACH_BIT (gpu, set) {
        uint32_t beside = 0;
        EACH_BIT (other, set)
            beside += sockets_of[other] == sockets_of[gpu];
        if (count_bits(sockets_of[gpu]) == 1 && beside != search->per_socket)
            return false;
    }
    return true;
}

static uint64_t cost_of_cores(const struct gpu_search *search, uint64_t set)
{
    struct nearness nearness = {0};
    if (search->per_socket && !keeps_socket_rule(search, set))
        return UNFIT;
    if (search->cores && !cores_judge(search->cores, set, &nearness))
        return UNFIT;
    if (search->max_sockets &&
        (nearness.far || count_bits(topology_sockets(search->topology, set)) > search->max_sockets))
        return UNFIT;
    return (uint64_t)nearness.far << FAR_AT | (uint64_t)nearness.sockets << SOCKETS_AT |
           (uint64_t)nearness.unfed << UNFED_AT;
}

static inline uint64_t cost_of_rest(const struct gpu_search *search, uint64_t set, uint32_t loss)
{
    uint64_t distance = 0;
    if (search->near_nic)
        EACH_BIT (gpu, set)
            distance += PATH__TWO_HOPS - search->topology->wiring.nic_paths[gpu];
    return (uint64_t)loss << LOSS_AT | distance << NIC_AT;
}

/* How many more GPUs of named types the set needs. */
static inline uint32_t quotas_missing(const struct gpu_search *search, uint64_t set)
{
    uint32_t missing = 0;
    for (const struct gpu_quota *quota = search->quotas; quota < search->quotas + search->quota_count; quota++)
        missing += quota->count - MIN(quota->count, count_bits(set & quota->gpus));
    return missing;
}

static inline void offer(struct set_walk *walk, uint64_t set, uint32_t score, uint64_t cost)
{
    if (score < walk->best_score || (score == walk->best_score && cost >= walk->best_cost))
        return;
    walk->best = set;
    walk->best_score = score;
    walk->best_cost = cost;
}

/* ---- Every set: each is a subset of the lower half of the candidates with one of the upper half ---- */

struct subset {
    uint16_t gpus, tag;
    uint32_t sockets; /* the first 32 are enough for a bound */
};

struct half {
    struct subset by_size[HALF + 1][MAX_OF_A_SIZE];
    uint8_t counts[HALF + 1];
};

static void list_subsets(const struct topology *topology, uint64_t gpus, uint32_t largest, struct half *half)
{
    uint32_t seen = 0;
    memset(half->counts, 0, sizeof(half->counts));
    half->by_size[0][half->counts[0]++] = (struct subset){0};
    EACH_BIT (gpu, gpus) {
        for (uint32_t size = MIN(seen + 1, largest); size; size--) {
            for (uint32_t i = 0; i < half->counts[size - 1]; i++) {
                struct subset smaller = half->by_size[size - 1][i];
                half->by_size[size][half->counts[size]++] =
                    (struct subset){.gpus = (uint16_t)(smaller.gpus | BIT(gpu)),
                                    .tag = (uint16_t)(smaller.tag + topology->tags[gpu]),
                                    .sockets = smaller.sockets | (uint32_t)topology->sockets_of[gpu]};
            }
        }
        seen++;
    }
}

static void try_set(struct set_walk *walk, uint32_t set, uint32_t tag, uint32_t score, uint32_t loss)
{
    if (quotas_missing(walk->search, set))
        return;
    if (walk->memo_tags[tag % MEMO_SIZE] != tag) {
        walk->memo_tags[tag % MEMO_SIZE] = tag;
        walk->memo_costs[tag % MEMO_SIZE] = cost_of_cores(walk->search, set);
    }
    if (walk->memo_costs[tag % MEMO_SIZE] != UNFIT)
        offer(walk, set, score, walk->memo_costs[tag % MEMO_SIZE] | cost_of_rest(walk->search, set, loss) | set);
}

/* Judging the cores is the slow part, so a set is first given the cost that it would have were they perfect. */
static void try_pairings(struct set_walk *walk, struct subset upper, const struct subset *lowers, size_t count)
{
    const struct gpu_search *search = walk->search;
    const uint32_t *scores = search->topology->scores, score_mask = search->ignore_links ? 0 : UINT32_MAX;
    const uint8_t *groups = search->topology->whole_groups;
    uint32_t socket_mask = search->cores ? UINT32_MAX : 0, last_sockets = 0;
    uint64_t socket_cost = 0;
    for (const struct subset *lower = lowers; lower < lowers + count; lower++) {
        uint32_t set = upper.gpus | lower->gpus, score = scores[set] & score_mask;
        if (score < walk->best_score)
            continue;
        uint32_t sockets = (upper.sockets | lower->sockets) & socket_mask, loss = MAX_LOSS - groups[search->free ^ set];
        if (sockets != last_sockets)
            socket_cost = (uint64_t)count_bits(last_sockets = sockets) << SOCKETS_AT;
        if (score > walk->best_score || (socket_cost | (uint64_t)loss << LOSS_AT | set) < walk->best_cost)
            try_set(walk, set, upper.tag + lower->tag, score, loss);
    }
}

static void try_every_set(struct set_walk *walk)
{
    const struct gpu_search *search = walk->search;
    struct half lower, upper;
    uint64_t upper_gpus = search->among;
    for (uint32_t i = count_bits(search->among) / 2; i; i--)
        upper_gpus &= upper_gpus - 1;
    list_subsets(search->topology, search->among & ~upper_gpus, search->count, &lower);
    list_subsets(search->topology, upper_gpus, search->count, &upper);
    for (uint32_t size = search->count - MIN(search->count, HALF); size <= MIN(search->count, HALF); size++)
        for (uint32_t i = 0; i < upper.counts[size]; i++)
            try_pairings(walk, upper.by_size[size][i], lower.by_size[search->count - size],
                         lower.counts[search->count - size]);
}

/* ---- Too many GPUs for the tables: a set of three or more is grown from each ---- */

/* Each step adds the GPU that is best linked to those before it. 0 if they run out. */
static uint64_t grow(const struct gpu_search *search, uint32_t seed, uint64_t among)
{
    uint32_t gains[NODE_MAX_GPUS] = {0};
    uint64_t set = 0;
    gains[seed] = 1;
    for (uint32_t left = search->count; left--;) {
        int best = -1;
        EACH_BIT (gpu, among & ~set)
            if ((best < 0 || gains[gpu] > gains[best]) && quotas_missing(search, set | BIT(gpu)) <= left)
                best = (int)gpu;
        if (best < 0)
            return 0;
        set |= BIT(best);
        EACH_BIT (gpu, among & ~set)
            gains[gpu] += search->topology->pair_scores[best][gpu];
    }
    return set;
}

/* How many free GPUs the set parts from one that they are linked to as well as to any. */
static uint32_t partners_cut(const struct gpu_search *search, uint64_t set)
{
    uint32_t cut = 0;
    EACH_BIT (gpu, search->free & ~set)
        cut += (search->topology->partners[gpu] & set) != 0;
    return cut;
}

static void try_grown_set(struct set_walk *walk, uint64_t set)
{
    const struct gpu_search *search = walk->search;
    uint32_t score = search->ignore_links ? 0 : topology_score(search->topology, set);
    uint64_t cost = set && set != walk->best && score >= walk->best_score ? cost_of_cores(search, set) : UNFIT;
    if (cost != UNFIT)
        offer(walk, set, score, cost | cost_of_rest(search, set, partners_cut(search, set)));
}

/* One set more for each socket, since links may lead out of it where the job may not follow. */
static void try_grown_sets(struct set_walk *walk)
{
    const struct gpu_search *search = walk->search;
    const uint64_t *sockets_of = search->topology->sockets_of;
    uint64_t by_turns = 0;
    EACH_BIT (seed, search->among) {
        uint64_t beside = 0;
        EACH_BIT (gpu, search->among)
            beside |= sockets_of[gpu] == sockets_of[seed] ? BIT(gpu) : 0;
        try_grown_set(walk, grow(search, (uint32_t)seed, search->among));
        if (beside != search->among)
            try_grown_set(walk, grow(search, (uint32_t)seed, beside));
        if (count_bits(by_turns) < search->count && count_bits(beside) >= search->per_socket &&
            count_bits(by_turns & beside) < search->per_socket)
            by_turns |= BIT(seed);
    }
    if (count_bits(by_turns) == search->count && !quotas_missing(search, by_turns))
        try_grown_set(walk, by_turns);
}

static void try_ones_or_pairs(struct set_walk *walk)
{
    const struct gpu_search *search = walk->search;
    EACH_BIT (gpu, search->among)
        EACH_BIT (other, search->count == 1 ? BIT(gpu) : search->among & first_bits(gpu))
            if (!quotas_missing(search, BIT(gpu) | BIT(other)))
                try_grown_set(walk, BIT(gpu) | BIT(other));
}

static uint64_t choose_best(const struct gpu_search *search)
{
    struct set_walk walk = {.search = search, .best_score = search->least_score, .best_cost = UNFIT};
    if (!search->count || count_bits(search->among) < search->count)
        return 0;
    if (search->topology->scores)
        try_every_set(&walk);
    else if (search->count <= 2)
        try_ones_or_pairs(&walk);
    else
        try_grown_sets(&walk);
    return walk.best;
}

/* One CUDA process may see only one MIG slice, and slices have no links. */
static uint64_t choose_cards_first(const struct gpu_search *search)
{
    struct gpu_search narrowed = *search;
    uint64_t cards = search->among & ~search->mig_gpus;
    struct gpu_quota *quota = &narrowed.quotas[narrowed.quota_count++];
    for (uint32_t count = MIN(search->count, count_bits(cards)); count; count--) {
        *quota = (struct gpu_quota){.gpus = cards, .count = count};
        uint64_t gpus = choose_best(&narrowed);
        if (gpus)
            return gpus;
    }
    return choose_best(search);
}

uint64_t gpus_choose(const struct gpu_search *search)
{
    if (search->count > 1 && search->among & search->mig_gpus)
        return choose_cards_first(search);
    return choose_best(search);
}
