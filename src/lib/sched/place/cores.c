#include "lib/sched/place/cores.h"

static void keep_whole_runs(struct cores *cores)
{
    uint32_t grain = cores->grain, words = cores->topology->words;
    if (grain < 64 && !(grain & (grain - 1))) {
        uint64_t starts = UINT64_MAX / first_bits(grain);
        for (uint32_t i = 0; i < words; i++) {
            for (uint32_t span = 1; span < grain; span *= 2)
                cores->usable[i] &= cores->usable[i] >> span;
            cores->usable[i] = (cores->usable[i] & starts) * first_bits(grain);
        }
        return;
    }
    for (uint32_t first = 0; first < words * 64; first += grain) {
        uint32_t end = MIN(first + grain, words * 64), found = 0;
        for (uint32_t cpu = first; cpu < end; cpu++)
            found += bits_has(cores->usable, cpu);
        for (uint32_t cpu = first; found < grain && cpu < end; cpu++)
            bits_drop(cores->usable, cpu);
    }
}

void cores_survey(struct cores *cores, const uint64_t *free)
{
    const struct topology *topology = cores->topology;
    for (uint32_t i = 0; i < topology->words; i++)
        cores->usable[i] = free[i];
    if (cores->grain > 1)
        keep_whole_runs(cores);
    for (uint32_t i = 0; i < topology->zone_count; i++)
        cores->free[i] = bits_in_common(cores->usable, topology->zones[i].cpus, topology->words);
}

static bool is_open(const struct zone *zone, uint64_t gpus)
{
    return !(zone->kept_for & ~gpus);
}

/* For each socket, what a job with these GPUs could get there. Returns the sum. */
static uint32_t count_by_socket(const struct cores *cores, uint64_t gpus, bool near_only, uint32_t *counts)
{
    const struct topology *topology = cores->topology;
    uint32_t total = 0;
    for (uint32_t socket = 0; socket < topology->socket_count; socket++)
        counts[socket] = 0;
    for (uint32_t i = 0; i < topology->zone_count; i++) {
        const struct zone *zone = &topology->zones[i];
        if (!is_open(zone, gpus) || (near_only && !(zone->near_gpus & gpus)))
            continue;
        uint32_t more = MIN(cores->free[i], cores->socket_cap - counts[zone->socket]);
        counts[zone->socket] += more;
        total += more;
    }
    return total;
}

uint32_t cores_available(const struct cores *cores, uint64_t gpus)
{
    uint32_t counts[MAX_SOCKETS] = {0};
    return count_by_socket(cores, gpus, false, counts);
}

static uint32_t count_unfed(const struct cores *cores, uint64_t gpus)
{
    const struct topology *topology = cores->topology;
    uint32_t unfed = 0, all = count_bits(gpus);
    for (uint64_t left = gpus; left;) {
        uint64_t group = gpus & topology->neighbours[lowest_bit(left)];
        uint32_t share = (uint32_t)divide_up((uint64_t)cores->need * count_bits(group), all);
        for (uint32_t i = 0; i < topology->zone_count; i++)
            if (topology->zones[i].near_gpus & group && is_open(&topology->zones[i], gpus))
                share -= MIN(share, cores->free[i]);
        unfed += share;
        left &= ~group;
    }
    return MIN(unfed, cores->need);
}

bool cores_judge(const struct cores *cores, uint64_t gpus, struct nearness *nearness)
{
    const struct topology *topology = cores->topology;
    uint32_t counts[MAX_SOCKETS], found = 0;
    nearness->far = cores->need - MIN(cores->need, count_by_socket(cores, gpus, true, counts));
    if (nearness->far && count_by_socket(cores, gpus, false, counts) < cores->need)
        return false;
    uint64_t sockets = topology_sockets(topology, gpus);
    EACH_BIT (socket, sockets)
        found += counts[socket];
    while (found < cores->need) {
        uint32_t roomiest = lowest_bit(~sockets);
        EACH_BIT (socket, first_bits(topology->socket_count) & ~sockets)
            if (counts[socket] > counts[roomiest])
                roomiest = (uint32_t)socket;
        found += counts[roomiest];
        sockets |= BIT(roomiest);
    }
    nearness->sockets = count_bits(sockets);
    nearness->unfed = count_unfed(cores, gpus);
    return true;
}

struct taking {
    struct cores *cores;
    uint64_t gpus, other_gpus;
    uint64_t *chosen;
    uint64_t sockets; /* that the job is on so far */
    uint32_t on_socket[MAX_SOCKETS];
    uint32_t limit, missing, crowding;
};

/* Which zones a round may take from. */
struct round {
    uint64_t near; /* those near one of these GPUs; 0 for all */
    bool kept_only;
};

static uint32_t room_in(const struct taking *taking, uint32_t index, struct round round)
{
    const struct zone *zone = &taking->cores->topology->zones[index];
    if (!is_open(zone, taking->gpus) || (round.near && !(zone->near_gpus & round.near)) ||
        (round.kept_only && !(zone->kept_for & round.near)))
        return 0;
    return MIN(taking->cores->free[index], taking->limit - MIN(taking->limit, taking->on_socket[zone->socket]));
}

/* The least that is enough, or else the most. */
static uint32_t misfit(uint32_t room, uint32_t wanted)
{
    return room >= wanted ? room - wanted : 2 * NODE_MAX_CPUS - room;
}

/* Less is better. First come zones that no free GPU is near, then the job's own sockets, then a socket that can take
 * all the rest, and in it the zone that leaves the most to each free GPU, or else that fits most snugly. */
static uint64_t cost_of(const struct taking *taking, uint32_t index, struct round round, uint32_t wanted)
{
    const struct topology *topology = taking->cores->topology;
    const struct zone *zone = &topology->zones[index];
    uint32_t rivals = count_bits(zone->near_gpus & taking->other_gpus), room = room_in(taking, index, round),
             beside = 0;
    for (uint32_t i = 0; i < topology->zone_count; i++)
        if (topology->zones[i].socket == zone->socket &&
            !(topology->zones[i].near_gpus & taking->other_gpus) == !rivals)
            beside += room_in(taking, i, round);
    uint64_t socket_fit = rivals && beside >= wanted ? 0 : misfit(beside, wanted);
    uint64_t zone_fit = rivals && room >= wanted ? NODE_MAX_CPUS - (room - wanted) / rivals : misfit(room, wanted);
    return (uint64_t)(rivals > 0) << 33 | (uint64_t) !(taking->sockets & BIT(zone->socket)) << 32 | socket_fit << 16 |
           zone_fit;
}

static void take_from(struct taking *taking, uint32_t index, uint32_t count)
{
    struct cores *cores = taking->cores;
    const struct zone *zone = &cores->topology->zones[index];
    cores->free[index] -= count;
    taking->missing -= count;
    taking->on_socket[zone->socket] += count;
    taking->sockets |= BIT(zone->socket);
    taking->crowding += zone->near_gpus & taking->other_gpus && !(zone->near_gpus & taking->gpus) ? count : 0;
    for (uint32_t i = 0; count; i++) {
        uint64_t there = cores->usable[i] & zone->cpus[i], left = there;
        for (; left && count; count--)
            left &= left - 1;
        taking->chosen[i] |= there & ~left;
        cores->usable[i] &= ~(there & ~left);
    }
}

/* Returns how many it could not get. */
static uint32_t take(struct taking *taking, struct round round, uint32_t wanted)
{
    while ((wanted = MIN(wanted, taking->missing))) {
        uint32_t best = 0, candidates = 0;
        for (uint32_t i = 0; i < taking->cores->topology->zone_count; i++)
            if (room_in(taking, i, round) &&
                (!candidates++ || cost_of(taking, i, round, wanted) < cost_of(taking, best, round, wanted)))
                best = i;
        if (!candidates)
            break;
        uint32_t count = MIN(wanted, room_in(taking, best, round));
        take_from(taking, best, count);
        wanted -= count;
    }
    return wanted;
}

/* The CPUs that go with the first `some` of the GPUs: those of whole tasks, if each GPU has any. */
static uint32_t share_of_first(const struct cores *cores, uint32_t some, uint32_t all)
{
    uint64_t runs = cores->need / cores->grain;
    return cores->grain * (uint32_t)(cores->tasks >= all
                                         ? divide_up(runs * divide_up((uint64_t)some * cores->tasks, all), cores->tasks)
                                         : divide_up(runs * some, all));
}

static void feed_each_gpu(struct taking *taking)
{
    const struct topology *topology = taking->cores->topology;
    uint32_t all = count_bits(taking->gpus), done = 0;
    for (uint64_t left = taking->gpus; left;) {
        uint64_t group = topology->keeps_cores ? left & -left : left & topology->neighbours[lowest_bit(left)];
        uint32_t share = left == group && !topology->keeps_cores
                             ? taking->missing
                             : share_of_first(taking->cores, done + count_bits(group), all) -
                                   share_of_first(taking->cores, done, all);
        /* Rounding up must not leave the GPUs that follow with nothing. */
        if (left != group && share >= taking->missing && share > taking->cores->grain)
            share = taking->missing - MIN(taking->missing, taking->cores->grain);
        if (topology->keeps_cores)
            share = take(taking, (struct round){.near = group, .kept_only = true}, share);
        if (group & topology->located)
            take(taking, (struct round){.near = group}, share);
        done += count_bits(group);
        left &= ~group;
    }
}

uint32_t cores_take(struct cores *cores, uint64_t gpus, uint64_t other_gpus, uint64_t *chosen)
{
    const struct topology *topology = cores->topology;
    struct taking taking = {.cores = cores,
                            .gpus = gpus,
                            .other_gpus = other_gpus & topology->located,
                            .chosen = chosen,
                            .sockets = topology_sockets(topology, gpus),
                            .limit = cores->socket_cap,
                            .missing = cores->need};
    feed_each_gpu(&taking);
    if (gpus & topology->located)
        take(&taking, (struct round){.near = gpus & topology->located}, taking.missing);
    if (cores->take_turns) {
        uint64_t tasks = cores->tasks > 1 ? divide_up(cores->tasks, topology->socket_count) : 1;
        uint64_t runs = divide_up(cores->need / cores->grain * tasks, MAX(cores->tasks, 1));
        taking.limit = (uint32_t)MIN(taking.limit, runs * cores->grain);
        take(&taking, (struct round){0}, taking.missing);
        taking.limit = cores->socket_cap;
    }
    take(&taking, (struct round){0}, taking.missing);
    return taking.crowding;
}
