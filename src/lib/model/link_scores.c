#include "lib/model/link_scores.h"

/* Of two sets with as many links, the one with more linked pairs is the better. */
enum { DIRECT = PATH__TWO_HOPS + 1, LINKED_ON_ONE_SOCKET = PATH__NUMA_NODE - PATH__SYSTEM };

/* The near cores tell what the path does not. */
static uint32_t path_between(const struct topology *topology, uint32_t a, uint32_t b)
{
    uint32_t path = topology->wiring.paths[a][b];
    if (path > PATH__SYSTEM || !(topology->sockets_of[a] & topology->sockets_of[b]))
        return MAX(path, PATH__SYSTEM);
    return path == PATH__UNKNOWN && topology->neighbours[a] & BIT(b) ? PATH__NUMA_NODE : PATH__SOCKET;
}

static void score_pairs(struct topology *topology)
{
    uint32_t least = UINT32_MAX;
    uint32_t most = 0;
    for (uint32_t a = 0; a < topology->gpu_count; a++) {
        for (uint32_t b = 0; b < a; b++) {
            uint32_t links = topology->wiring.links[a][b];
            topology->pair_scores[a][b] = topology->pair_scores[b][a] =
                links ? MIN(links, MAX_LINKS) * LINK_SCORE + DIRECT : path_between(topology, a, b);
            least = MIN(least, links);
            most = MAX(most, links);
        }
    }
    topology->linked = most > 0;
    topology->has_pairs = most && (least < most || topology->gpu_count == 2);
    /* On a switch, where all are linked alike, sockets are left to the choice of cores. */
    for (uint32_t a = 0; least < most && a < topology->gpu_count; a++)
        for (uint32_t b = 0; b < topology->gpu_count; b++)
            if (a != b && topology->wiring.links[a][b] && topology->sockets_of[a] & topology->sockets_of[b])
                topology->pair_scores[a][b] += LINKED_ON_ONE_SOCKET;
}

static void find_partners(struct topology *topology)
{
    for (uint32_t gpu = 0; gpu < topology->gpu_count; gpu++) {
        uint32_t best = 0;
        for (uint32_t other = 0; other < topology->gpu_count; other++) {
            uint32_t score = topology->pair_scores[gpu][other];
            if (score > best) {
                best = score;
                topology->partners[gpu] = 0;
            }
            if (score == best)
                topology->partners[gpu] |= BIT(other);
        }
    }
}

static void score_sets(struct topology *topology)
{
    for (uint32_t set = 1; set < BIT(topology->gpu_count); set++) {
        uint32_t rest = set & (set - 1);
        uint32_t score = topology->scores[rest];
        uint32_t size = count_bits(set);
        EACH_BIT (other, rest)
            score += topology->pair_scores[lowest_bit(set)][other];
        topology->scores[set] = score;
        topology->best_scores[size] = MAX(topology->best_scores[size], score);
    }
}

/* Sockets, and then sets of near cores. */
static uint32_t spread_of(const struct topology *topology, uint64_t gpus)
{
    uint32_t spread = count_bits(topology_sockets(topology, gpus)) * NODE_MAX_GPUS;
    for (uint64_t left = gpus; left; left &= ~topology->neighbours[lowest_bit(left)])
        spread++;
    return spread;
}

/* Lists each group of a size under its lowest GPU, and counts 1 for it. */
static void find_groups(const struct topology *topology, uint32_t size, struct numbers *by_lowest, uint8_t *counts)
{
    SCOPED(numbers, best);
    uint32_t least = UINT32_MAX;
    for (uint32_t set = 1; set < BIT(topology->gpu_count); set++) {
        if (topology->scores[set] == topology->best_scores[size] && count_bits(set) == size) {
            VEC_PUSH(&best, set);
            least = MIN(least, spread_of(topology, set));
        }
    }
    VEC_EACH (set, &best) {
        if (spread_of(topology, *set) == least) {
            VEC_PUSH(&by_lowest[lowest_bit(*set)], *set);
            counts[*set] = 1;
        }
    }
}

/* A set holds more groups than all its subsets only if they use it up, so only that case needs a search. */
static void count_groups(const struct topology *topology, uint32_t size, uint8_t *counts)
{
    struct numbers by_lowest[MAX_EXACT_GPUS] = {0};
    find_groups(topology, size, by_lowest, counts);
    for (uint32_t set = 1; set < BIT(topology->gpu_count); set++) {
        uint8_t most = counts[set];
        EACH_BIT (gpu, set)
            most = MAX(most, counts[set ^ BIT(gpu)]);
        const struct numbers *groups = &by_lowest[lowest_bit(set)];
        for (size_t i = 0; i < groups->count && count_bits(set) == (most + 1U) * size; i++)
            if (!(groups->items[i] & ~set) && counts[set ^ groups->items[i]] == most)
                most++;
        counts[set] = most;
    }
    for (size_t i = 0; i < COUNT(by_lowest); i++)
        numbers_done(&by_lowest[i]);
}

void topology_score_links(struct arena *arena, struct topology *topology)
{
    score_pairs(topology);
    find_partners(topology);
    if (topology->gpu_count > MAX_EXACT_GPUS)
        return;
    size_t sets = BIT(topology->gpu_count);
    topology->scores = ARENA_NEW(arena, uint32_t, sets);
    topology->whole_pairs = ARENA_NEW(arena, uint8_t, sets);
    topology->whole_groups = ARENA_NEW(arena, uint8_t, sets);
    score_sets(topology);
    for (uint32_t size = 2; size <= topology->gpu_count; size *= 2) {
        uint8_t *counts = xcalloc(sets, 1);
        count_groups(topology, size, counts);
        for (size_t set = 0; set < sets; set++)
            topology->whole_groups[set] += size * counts[set];
        if (size == 2)
            memcpy(topology->whole_pairs, counts, sets);
        free(counts);
    }
}
