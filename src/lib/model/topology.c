#include "lib/model/topology.h"

bool node_has_sockets(const struct node *node)
{
    return node->cores_per_socket > 1 && node->sockets <= MAX_SOCKETS;
}

uint32_t node_core_of(const struct node *node, uint32_t cpu)
{
    return cpu * (node->sockets * node->cores_per_socket) / node->cpus;
}

uint32_t wiring_numa_of(const struct node *node, const struct wiring *wiring, uint32_t core)
{
    if (wiring->has_numa)
        return wiring->numa[core];
    if (node_has_sockets(node))
        return core / node->cores_per_socket;
    return 0;
}

uint32_t node_numa_of(const struct node *node, uint32_t core)
{
    return wiring_numa_of(node, &node->topology->wiring, core);
}

uint64_t topology_sockets(const struct topology *topology, uint64_t gpus)
{
    uint64_t sockets = 0;
    EACH_BIT (gpu, gpus)
        sockets |= topology->sockets_of[gpu];
    return sockets;
}

uint32_t topology_score(const struct topology *topology, uint64_t gpus)
{
    if (topology->scores)
        return topology->scores[gpus];
    uint32_t score = 0;
    EACH_BIT (gpu, gpus)
        EACH_BIT (other, gpus & first_bits(gpu))
            score += topology->pair_scores[gpu][other];
    return score;
}
