/* The rules of docs/placement.md, applied by brute force. It uses a node's wiring and none of the scheduler's tables.
 */
#pragma once

#include "lib/model/topology.h"

enum { ORACLE_MAX_FOR_GROUPS = 12 };

struct oracle {
    const struct node *node;
    uint64_t near[NODE_MAX_CPUS]; /* for each CPU, the GPUs near it */
    uint64_t sockets_of[NODE_MAX_GPUS];
    uint32_t kinds[NODE_MAX_GPUS]; /* the lowest GPU that is near the very same cores */
    uint32_t nearness[NODE_MAX_GPUS][NODE_MAX_GPUS];
    uint32_t groups[1 << ORACLE_MAX_FOR_GROUPS];
};

struct vacancy {
    uint64_t gpus, mem_mb;
    bool cpus[NODE_MAX_CPUS];
};

struct wish {
    uint32_t gpus, cpus;
    uint64_t among, mem_mb;
    bool require_links, ignore_links, bound;
};

/* Compared in this order. */
struct merit {
    uint32_t links, nearness;     /* more is better */
    uint32_t far, sockets, unfed; /* less is better */
    uint32_t groups;              /* more is better */
};

void oracle_learn(struct oracle *oracle, const struct node *node);
void oracle_empty(const struct oracle *oracle, struct vacancy *vacancy);
struct merit oracle_judge(const struct oracle *oracle, const struct vacancy *vacancy, struct wish wish, uint64_t gpus);
/* False if the wish cannot be met. */
bool oracle_best(const struct oracle *oracle, const struct vacancy *vacancy, struct wish wish, struct merit *best);
/* Below 0 if the first is better. */
int merit_compare(struct merit a, struct merit b);
