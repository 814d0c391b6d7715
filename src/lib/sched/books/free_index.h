/* free_index: lists the few nodes that are worth showing to placement.
 *
 * Placement costs far more for each node than comparing a few counts does. The index has those counts for every node,
 * and the sets of usable nodes that have any CPU or any GPU free. A list leaves out the nodes that have too little, and
 * of idle nodes of one kind all but as many as the job could take.
 *
 * Assumes: a node with less than node_need_of() can take no part of the job; and of idle nodes of one kind, placement
 * prefers the lowest numbers.
 * Emptied by: nothing. The books call free_index_update() after each change to a node. */
#pragma once

#include "lib/sched/place/demand.h"
#include "lib/sched/place/node_kinds.h"
#include "lib/sched/place/portion.h"

/* What is free on a node, in brief. */
struct free_summary {
    uint64_t mem_mb;
    uint32_t kind;       /* nodes that differ in their sleep count as different kinds here */
    uint16_t gpus, cpus; /* the first counts those that are free in part too */
    uint16_t whole_gpus;
    uint32_t billionths, part_mb; /* the most that one GPU has */
    uint16_t all_cpus;            /* free or not */
    bool is_idle;                 /* nothing is held, booked, reserved or out of service there */
};

struct free_index;

/* `whole` has each node's pool when the node is empty. The kinds are borrowed. No node is usable at first. */
struct free_index *free_index_new(const struct node_kinds *kinds, const struct pool *whole, size_t node_count);
void free_index_free(struct free_index *index);
/* From then on a list has every usable node with a CPU that is free, or that the job might share. */
void free_index_be_naive(struct free_index *index);

void free_index_update(struct free_index *index, uint32_t node, const struct pool *free, bool is_usable, bool is_idle);
/* Every node is awake at first. */
void free_index_set_sleep(struct free_index *index, uint32_t node, enum node_sleep sleep);
/* For each node. */
const struct free_summary *free_index_summaries(const struct free_index *index);

/* Enough of the demand's nodes to place it as well as all would: on what is free now, or on the empty cluster. The list
 * ascends. The caller may shorten it, and it lasts until the next list is made. */
struct numbers *free_index_list_free(struct free_index *index, const struct demand *demand);
struct numbers *free_index_list_whole(struct free_index *index, const struct demand *demand);

/* Whether so many GPUs and CPUs of the node would meet the need. Memory is left out of account. */
static inline bool node_need_is_met(struct node_need need, const struct free_summary *node, uint32_t gpus,
                                    uint32_t cpus)
{
    return gpus >= need.gpus && cpus >= (need.all_cpus ? node->all_cpus : need.cpus);
}

/* Asserts that the index is as free_index_update() would leave it. */
void free_index_check(const struct free_index *index, uint32_t node, const struct pool *free, bool is_usable,
                      bool is_idle);
