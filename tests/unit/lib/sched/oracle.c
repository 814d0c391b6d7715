#include "oracle.h"

enum { DIRECT = PATH__TWO_HOPS + 1 };

static uint32_t size_of(uint64_t set)
{
    return (uint32_t)__builtin_popcountll(set);
}

static uint64_t socket_bit(const struct node *node, uint32_t cpu)
{
    return BIT(cpu / (node->cpus / node->sockets));
}

static uint64_t sockets_under(const struct oracle *oracle, uint64_t gpus)
{
    uint64_t sockets = 0;
    EACH_BIT (gpu, gpus)
        sockets |= oracle->sockets_of[gpu];
    return sockets;
}

/* The next larger number with as many bits. */
static uint64_t next_set(uint64_t set)
{
    uint64_t lowest = set & -set, carried = set + lowest;
    return carried | ((set ^ carried) >> 2) / lowest;
}

static struct merit judge_links(const struct oracle *oracle, uint64_t gpus)
{
    struct merit merit = {0};
    EACH_BIT (a, gpus) {
        EACH_BIT (b, gpus & (BIT(a) - 1)) {
            merit.links += oracle->node->topology->wiring.links[a][b];
            merit.nearness += oracle->nearness[a][b];
        }
    }
    return merit;
}

int merit_compare(struct merit a, struct merit b)
{
    const int orders[] = {COMPARE(b.links, a.links),     COMPARE(b.nearness, a.nearness), COMPARE(a.far, b.far),
                          COMPARE(a.sockets, b.sockets), COMPARE(a.unfed, b.unfed),       COMPARE(b.groups, a.groups)};
    for (size_t i = 0; i < COUNT(orders); i++)
        if (orders[i])
            return orders[i];
    return 0;
}

static void learn_cores(struct oracle *oracle, uint32_t gpu)
{
    const struct node *node = oracle->node;
    const uint64_t *cores = node->topology->wiring.near_cores[gpu];
    uint32_t count = bits_count(cores, CPU_WORDS), per_core = node->cpus / node->sockets / node->cores_per_socket;
    for (uint32_t cpu = 0; cpu < node->cpus; cpu++) {
        bool near = bits_has(cores, cpu / per_core);
        oracle->near[cpu] |= near || !count ? BIT(gpu) : 0;
        oracle->sockets_of[gpu] |= near && count * per_core < node->cpus ? socket_bit(node, cpu) : 0;
    }
    for (uint32_t other = gpu + 1; other--;) {
        bool same = true;
        for (uint32_t cpu = 0; cpu < node->cpus; cpu++)
            same &= !(oracle->near[cpu] & BIT(gpu)) == !(oracle->near[cpu] & BIT(other));
        oracle->kinds[gpu] = same ? other : oracle->kinds[gpu];
    }
}

static uint32_t nearness_of(const struct oracle *oracle, uint32_t a, uint32_t b)
{
    const struct wiring *wiring = &oracle->node->topology->wiring;
    bool all_alike = true;
    for (uint32_t x = 0; x < oracle->node->gpu_count; x++)
        for (uint32_t y = 0; y < x; y++)
            all_alike &= wiring->links[x][y] == wiring->links[a][b];
    if (wiring->links[a][b])
        return DIRECT +
               (!all_alike && oracle->sockets_of[a] & oracle->sockets_of[b] ? PATH__NUMA_NODE - PATH__SYSTEM : 0);
    if (wiring->paths[a][b] > PATH__SYSTEM)
        return wiring->paths[a][b];
    if (!(oracle->sockets_of[a] & oracle->sockets_of[b]))
        return PATH__SYSTEM;
    return !wiring->paths[a][b] && oracle->kinds[a] == oracle->kinds[b] ? PATH__NUMA_NODE : PATH__SOCKET;
}

static struct merit judge_as_group(const struct oracle *oracle, uint64_t gpus)
{
    struct merit merit = judge_links(oracle, gpus);
    uint64_t kinds = 0;
    EACH_BIT (gpu, gpus)
        kinds |= BIT(oracle->kinds[gpu]);
    merit.sockets = size_of(sockets_under(oracle, gpus));
    merit.unfed = size_of(kinds);
    return merit;
}

static void learn_groups(struct oracle *oracle, uint32_t size)
{
    static uint32_t most[1 << ORACLE_MAX_FOR_GROUPS];
    uint64_t end = BIT(oracle->node->gpu_count);
    struct merit best = judge_as_group(oracle, BIT(size) - 1);
    SCOPED(numbers, groups);
    for (uint64_t set = BIT(size) - 1; set < end; set = next_set(set)) {
        struct merit merit = judge_as_group(oracle, set);
        int order = merit_compare(merit, best);
        groups.count = order < 0 ? 0 : groups.count;
        if (order <= 0) {
            best = merit;
            VEC_PUSH(&groups, (uint32_t)set);
        }
    }
    for (uint32_t set = 1; set < end; set++) {
        most[set] = 0;
        VEC_EACH (group, &groups)
            if ((*group & set) == *group)
                most[set] = MAX(most[set], most[set ^ *group] + 1);
        oracle->groups[set] += size * most[set];
    }
}

void oracle_learn(struct oracle *oracle, const struct node *node)
{
    memset(oracle, 0, sizeof(*oracle));
    oracle->node = node;
    for (uint32_t gpu = 0; gpu < node->gpu_count; gpu++)
        learn_cores(oracle, gpu);
    for (uint32_t a = 0; a < node->gpu_count; a++)
        for (uint32_t b = 0; b < a; b++)
            oracle->nearness[a][b] = nearness_of(oracle, a, b);
    for (uint32_t size = 2; size <= node->gpu_count && node->gpu_count <= ORACLE_MAX_FOR_GROUPS; size *= 2)
        learn_groups(oracle, size);
}

void oracle_empty(const struct oracle *oracle, struct vacancy *vacancy)
{
    *vacancy = (struct vacancy){first_bits(oracle->node->gpu_count), oracle->node->mem_mb};
    memset(vacancy->cpus, true, oracle->node->cpus);
}

/* The free CPUs on some sockets that are near one of some GPUs, or all of them if there are no GPUs. */
static uint32_t count_free(const struct oracle *oracle, const struct vacancy *vacancy, uint64_t sockets, uint64_t gpus)
{
    uint32_t count = 0;
    for (uint32_t cpu = 0; cpu < oracle->node->cpus; cpu++)
        count += vacancy->cpus[cpu] && (!gpus || oracle->near[cpu] & gpus) && sockets & socket_bit(oracle->node, cpu);
    return count;
}

static uint32_t count_unfed(const struct oracle *oracle, const struct vacancy *vacancy, struct wish wish, uint64_t gpus)
{
    uint64_t by_kind[NODE_MAX_GPUS] = {0};
    uint32_t unfed = 0;
    EACH_BIT (gpu, gpus)
        by_kind[oracle->kinds[gpu]] |= BIT(gpu);
    for (const uint64_t *kind = by_kind; kind < by_kind + NODE_MAX_GPUS; kind++) {
        uint32_t share = *kind ? (uint32_t)divide_up((uint64_t)wish.cpus * size_of(*kind), size_of(gpus)) : 0;
        unfed += share ? share - MIN(share, count_free(oracle, vacancy, UINT64_MAX, *kind)) : 0;
    }
    return MIN(unfed, wish.cpus);
}

struct merit oracle_judge(const struct oracle *oracle, const struct vacancy *vacancy, struct wish wish, uint64_t gpus)
{
    struct merit merit = judge_links(oracle, wish.ignore_links ? 0 : gpus);
    uint64_t own = sockets_under(oracle, gpus);
    merit.far = wish.cpus - MIN(wish.cpus, count_free(oracle, vacancy, UINT64_MAX, gpus));
    merit.sockets = UINT32_MAX;
    for (uint64_t sockets = 1; sockets < BIT(oracle->node->sockets); sockets++)
        if ((sockets & own) == own && size_of(sockets) < merit.sockets &&
            count_free(oracle, vacancy, sockets, merit.far ? 0 : gpus) >= wish.cpus)
            merit.sockets = size_of(sockets);
    merit.unfed = count_unfed(oracle, vacancy, wish, gpus);
    merit.groups = oracle->node->gpu_count <= ORACLE_MAX_FOR_GROUPS ? oracle->groups[vacancy->gpus & ~gpus] : 0;
    return merit;
}

/* What the job's rules come to on this node. */
struct bar {
    struct merit links;
    uint32_t sockets;
};

static bool links_reach(const struct oracle *oracle, uint64_t gpus, struct merit least)
{
    return merit_compare(judge_links(oracle, gpus), (struct merit){least.links, least.nearness}) <= 0;
}

static struct bar find_bar(const struct oracle *oracle, struct wish wish)
{
    uint64_t first = BIT(wish.gpus) - 1, end = BIT(oracle->node->gpu_count);
    bool links_matter = wish.require_links && wish.gpus > 1;
    struct bar bar = {{.links = links_matter}, UINT32_MAX};
    struct vacancy empty;
    oracle_empty(oracle, &empty);
    for (uint64_t set = first; links_matter && set < end; set = next_set(set))
        if (!(set & ~wish.among) && links_reach(oracle, set, bar.links))
            bar.links = judge_links(oracle, set);
    for (uint64_t set = first; wish.bound && set < end; set = next_set(set)) {
        uint32_t sockets = MAX(size_of(sockets_under(oracle, set)), 1);
        if (!(set & ~wish.among) && sockets < bar.sockets && links_reach(oracle, set, bar.links) &&
            count_free(oracle, &empty, UINT64_MAX, set) >= wish.cpus)
            bar.sockets = sockets;
    }
    return bar;
}

bool oracle_best(const struct oracle *oracle, const struct vacancy *vacancy, struct wish wish, struct merit *best)
{
    if (count_free(oracle, vacancy, UINT64_MAX, 0) < wish.cpus || vacancy->mem_mb < wish.mem_mb)
        return false;
    *best = wish.gpus ? (struct merit){0} : oracle_judge(oracle, vacancy, wish, 0);
    if (!wish.gpus)
        return true;
    struct bar bar = find_bar(oracle, wish);
    bool found = false;
    for (uint64_t set = BIT(wish.gpus) - 1; set < BIT(oracle->node->gpu_count); set = next_set(set)) {
        if (set & ~(vacancy->gpus & wish.among) || !links_reach(oracle, set, found ? *best : bar.links) ||
            size_of(sockets_under(oracle, set)) > bar.sockets)
            continue;
        struct merit merit = oracle_judge(oracle, vacancy, wish, set);
        if ((!wish.bound || !merit.far) && (!found || merit_compare(merit, *best) < 0)) {
            *best = merit;
            found = true;
        }
    }
    return found;
}
