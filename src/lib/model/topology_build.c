#include "lib/model/topology_build.h"

#include "lib/model/link_scores.h"

/* What is worked out for each core on the way. */
struct zoning {
    const struct node *node;
    struct topology *topology;
    uint32_t cores;
    uint64_t near_gpus[NODE_MAX_CPUS], kept_for[NODE_MAX_CPUS];
    bool for_system[NODE_MAX_CPUS];
    VEC(struct zone) zones;
};

static void find_near_gpus(struct zoning *zoning)
{
    struct topology *topology = zoning->topology;
    for (uint32_t gpu = 0; gpu < topology->gpu_count; gpu++) {
        const uint64_t *near = topology->wiring.near_cores[gpu];
        uint32_t count = bits_count(near, CPU_WORDS);
        if (count && count < zoning->cores)
            topology->located |= BIT(gpu);
        for (uint32_t core = 0; core < zoning->cores; core++)
            if (!count || bits_has(near, core))
                zoning->near_gpus[core] |= BIT(gpu);
    }
}

/* Where whole sockets are handed out, nothing finer can be told apart. */
static void widen_to_sockets(struct zoning *zoning)
{
    uint32_t size = zoning->node->cores_per_socket;
    for (uint32_t first = 0; first < zoning->cores; first += size) {
        uint64_t near = 0;
        for (uint32_t core = first; core < first + size; core++)
            near |= zoning->near_gpus[core];
        for (uint32_t core = first; core < first + size; core++)
            zoning->near_gpus[core] = near;
    }
}

/* Each GPU keeps the last of its near cores. Those whose cores are unknown are spread evenly over the sockets. */
static void keep_cores(struct zoning *zoning)
{
    const struct node *node = zoning->node;
    for (size_t i = 0; i < node->spec_cpu_count; i++)
        zoning->for_system[node_core_of(node, node->spec_cpus[i])] = true;
    for (uint32_t gpu = node->gpu_count; gpu--;) {
        uint32_t missing = node->cores_kept_per_gpu;
        uint32_t end = zoning->cores;
        if (!(zoning->topology->located & BIT(gpu)) && node_has_sockets(node))
            end = (gpu * node->sockets / node->gpu_count + 1) * node->cores_per_socket;
        for (uint32_t core = end; missing && core--;) {
            if (zoning->near_gpus[core] & BIT(gpu) && !zoning->kept_for[core] && !zoning->for_system[core]) {
                zoning->kept_for[core] = BIT(gpu);
                zoning->topology->keeps_cores = true;
                missing--;
            }
        }
    }
}

/* Where the sockets are unknown, the cores near the same GPUs stand in for one. */
static uint32_t socket_of(struct zoning *zoning, uint32_t core)
{
    if (node_has_sockets(zoning->node))
        return core / zoning->node->cores_per_socket;
    VEC_EACH (zone, &zoning->zones)
        if (zone->near_gpus == zoning->near_gpus[core])
            return zone->socket;
    return MIN(zoning->topology->socket_count, MAX_SOCKETS - 1);
}

static struct zone *zone_of(struct zoning *zoning, uint32_t core, bool by_numa)
{
    struct zone wanted = {.near_gpus = zoning->near_gpus[core],
                          .kept_for = zoning->kept_for[core],
                          .socket = socket_of(zoning, core),
                          .numa = by_numa ? wiring_numa_of(zoning->node, &zoning->topology->wiring, core) : 0};
    VEC_EACH (zone, &zoning->zones)
        if (zone->near_gpus == wanted.near_gpus && zone->kept_for == wanted.kept_for && zone->socket == wanted.socket &&
            zone->numa == wanted.numa)
            return zone;
    zoning->topology->socket_count = MAX(zoning->topology->socket_count, wanted.socket + 1);
    VEC_PUSH(&zoning->zones, wanted);
    return &zoning->zones.items[zoning->zones.count - 1];
}

static void find_neighbours(struct topology *topology)
{
    uint32_t next_tag = 1;
    for (uint32_t gpu = 0; gpu < topology->gpu_count; gpu++) {
        uint64_t alike = first_bits(topology->gpu_count);
        for (const struct zone *zone = topology->zones; zone < topology->zones + topology->zone_count; zone++) {
            bool near = zone->near_gpus & BIT(gpu);
            alike &= near ? zone->near_gpus : ~zone->near_gpus;
            if (near && topology->located & BIT(gpu))
                topology->sockets_of[gpu] |= BIT(zone->socket);
        }
        topology->neighbours[gpu] = alike;
        if (topology->gpu_count > MAX_EXACT_GPUS)
            continue;
        /* The digits of a number, each counting one kind of GPU. */
        uint64_t kind = topology->keeps_cores ? BIT(gpu) : alike;
        if (lowest_bit(kind) == gpu) {
            topology->tags[gpu] = next_tag;
            next_tag *= count_bits(kind) + 1;
        } else {
            topology->tags[gpu] = topology->tags[lowest_bit(kind)];
        }
    }
}

static struct topology *build(struct cluster *cluster, const struct node *node, const struct wiring *wiring)
{
    bool by_socket = cluster->settings.cpu_unit == UNIT_SOCKET;
    struct topology *topology = ARENA_NEW(&cluster->arena, struct topology, 1);
    struct zoning *zoning = xcalloc(1, sizeof(*zoning));
    topology->wiring = *wiring;
    topology->gpu_count = node->gpu_count;
    topology->words = (uint32_t)divide_up(node->cpus, 64);
    zoning->node = node;
    zoning->topology = topology;
    zoning->cores = node->sockets * node->cores_per_socket;

    find_near_gpus(zoning);
    if (by_socket)
        widen_to_sockets(zoning);
    else
        keep_cores(zoning);
    for (uint32_t cpu = 0; cpu < node->cpus; cpu++)
        bits_add(zone_of(zoning, node_core_of(node, cpu), !by_socket)->cpus, cpu);
    topology->zone_count = (uint32_t)zoning->zones.count;
    topology->zones = arena_copy(&cluster->arena, zoning->zones.items, zoning->zones.count * sizeof(struct zone));
    VEC_FREE(&zoning->zones);
    free(zoning);
    if (topology->zone_count > MAX_ZONES)
        return NULL;
    find_neighbours(topology);
    topology_score_links(&cluster->arena, topology);
    return topology;
}

static void write_key(struct buf *key, const struct node *node, const struct wiring *wiring)
{
    uint32_t cores = node->sockets * node->cores_per_socket;
    const uint32_t counts[] = {node->sockets,    node->cores_per_socket, node->threads_per_core,
                               node->cpus,       node->gpu_count,        node->cores_kept_per_gpu,
                               wiring->numbered, wiring->has_numa,       (uint32_t)node->spec_cpu_count};
    buf_add(key, counts, sizeof(counts));
    if (node->spec_cpu_count)
        buf_add(key, node->spec_cpus, node->spec_cpu_count * sizeof(uint32_t));
    buf_add(key, wiring->os_cpu, wiring->numbered ? cores * node->threads_per_core * sizeof(uint16_t) : 0);
    buf_add(key, wiring->numa, wiring->has_numa ? cores * sizeof(uint16_t) : 0);
    buf_add(key, wiring->nic_paths, node->gpu_count);
    for (uint32_t gpu = 0; gpu < node->gpu_count; gpu++) {
        buf_add(key, wiring->near_cores[gpu], divide_up(cores, 64) * sizeof(uint64_t));
        buf_add(key, wiring->links[gpu], node->gpu_count);
        buf_add(key, wiring->paths[gpu], node->gpu_count);
    }
}

const struct topology *topology_get(struct cluster *cluster, const struct node *node, const struct wiring *wiring)
{
    SCOPED(buf, key);
    write_key(&key, node, wiring);
    struct topology *topology = map_get(&cluster->topologies, key.data, key.size);
    if (topology)
        return topology;
    topology = build(cluster, node, wiring);
    if (topology)
        map_put(&cluster->topologies, key.data, key.size, topology);
    return topology;
}
