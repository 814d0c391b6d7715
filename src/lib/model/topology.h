/* How a node's GPUs and cores are joined, and the tables by which they are chosen. Nodes that are alike share one.
 *
 * Every number here is logical: cores run socket by socket, and the threads of a core are neighbours. Only
 * wiring.os_cpu holds the operating system's. */
#pragma once

#include "lib/base/bits.h"
#include "lib/model/cluster.h"
#include "lib/model/hardware.pb-c.h"

enum {
    CPU_WORDS = NODE_MAX_CPUS / 64,
    MAX_EXACT_GPUS = 16,
    MAX_LINKS = 60, /* between two GPUs */
    MAX_SOCKETS = 64,
    MAX_ZONES = 256,
};

/* A set's score is the sum over its pairs. One direct link outweighs any sum of paths. */
#define LINK_SCORE (1U << 15)

/* What the config and the hardware say. Zeroed means that nothing is known. */
struct wiring {
    uint16_t os_cpu[NODE_MAX_CPUS]; /* for each thread, if `numbered` */
    uint16_t numa[NODE_MAX_CPUS];   /* for each core, if `has_numa` */
    bool numbered, has_numa;
    uint64_t near_cores[NODE_MAX_GPUS][CPU_WORDS];
    uint8_t links[NODE_MAX_GPUS][NODE_MAX_GPUS], paths[NODE_MAX_GPUS][NODE_MAX_GPUS], nic_paths[NODE_MAX_GPUS];
};

/* CPUs that are alike as far as placement goes. */
struct zone {
    uint64_t cpus[CPU_WORDS];
    uint64_t near_gpus; /* a GPU whose cores are unknown is near every zone */
    uint64_t kept_for;  /* the one GPU whose job may use it, or 0 */
    uint32_t socket, numa;
};

struct topology {
    struct wiring wiring;
    uint32_t gpu_count, socket_count, zone_count;
    uint32_t words; /* of a set of CPUs that are in use */
    struct zone *zones;
    bool keeps_cores;

    uint64_t located;                   /* the GPUs that are near some cores and not others */
    uint64_t sockets_of[NODE_MAX_GPUS]; /* none unless it is located */
    uint64_t neighbours[NODE_MAX_GPUS]; /* the GPUs near the very same cores, itself included */
    /* Two sets of GPUs whose tags have the same sum are served by the same cores. Only with the tables. */
    uint32_t tags[MAX_EXACT_GPUS];

    uint32_t pair_scores[NODE_MAX_GPUS][NODE_MAX_GPUS];
    uint64_t partners[NODE_MAX_GPUS]; /* those that score best with each */
    bool linked;                      /* some two GPUs have a direct link */
    bool has_pairs;                   /* and some two are linked less well than others */

    /* For each set of GPUs; NULL above MAX_EXACT_GPUS. A group is a set of 2, 4, 8 or 16 that no other of its size
     * betters in score or, after that, in closeness. */
    uint32_t *scores;
    uint8_t *whole_pairs;  /* how many groups of 2 can be made from it */
    uint8_t *whole_groups; /* the GPUs in groups, summed over the four sizes */
    uint32_t best_scores[MAX_EXACT_GPUS + 1];
};

uint32_t topology_score(const struct topology *topology, uint64_t gpus);
uint64_t topology_sockets(const struct topology *topology, uint64_t gpus);

/* Whether Sockets= tells anything. A node described by CPUs= alone has a socket for each. */
bool node_has_sockets(const struct node *node);
uint32_t node_core_of(const struct node *node, uint32_t cpu);
/* For a node that has no topology yet. */
uint32_t wiring_numa_of(const struct node *node, const struct wiring *wiring, uint32_t core);
uint32_t node_numa_of(const struct node *node, uint32_t core);
